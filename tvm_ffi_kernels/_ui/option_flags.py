"""The loader's options as flags, for `tfk build` and `%%kernel`."""

import argparse
import shlex
from collections.abc import Sequence
from typing import Any

_PASSED_ON = {
    "--extra-cflags": "arguments for the C and C++ compiler, such as '-O2 -Wall'",
    "--extra-cuda-cflags": "arguments for the CUDA compiler, spelled as for nvcc",
    "--extra-ldflags": "arguments for the linker",
}


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("build options").add_argument
    add("-D", "--defines", action="append", metavar="NAME[=VALUE]", help="define a macro")
    add("-I", "--extra-include-paths", action="append", metavar="FOLDER", help="search for headers")
    for flag, meaning in _PASSED_ON.items():
        add(flag, action="extend", type=shlex.split, metavar="FLAGS", help=meaning)
    add("--cuda-archs", metavar="LIST", help="such as 8.0,9.0+PTX (default: the visible GPUs')")
    add("--cuda-compiler", choices=("nvcc", "nvrtc"), help="default: NVRTC where it can")
    add(
        "--simulate",
        action="store_true",
        help="run CUDA on the CPU; --simulate=unchecked is faster",
    )
    add(
        "--simulate=unchecked",
        dest="simulate",
        action="store_const",
        const="unchecked",
        help=argparse.SUPPRESS,
    )
    add("--openmp", action="store_true", help="compile and link with OpenMP")
    add("--debug", action="store_true", help="bounds checks, debug information and -O0")
    add("--build-directory", metavar="FOLDER", help="a folder to use as the cache")
    add("-v", "--verbose", action="store_true", help="print the commands that run")


def respelled(words: Sequence[str]) -> list[str]:
    """Lets a flag have underscores, as in Python, and lets `--extra-cflags -O2` have its value."""
    result: list[str] = []
    for word in words:
        if result and result[-1] in _PASSED_ON:
            result[-1] += "=" + word
        else:
            flag, equals, value = word.partition("=")
            result.append(flag.replace("_", "-") + equals + value if word[:2] == "--" else word)
    return result


def options_of(arguments: argparse.Namespace) -> dict[str, Any]:
    """The loader's keywords, for the flags that were given."""
    add_options(parser := argparse.ArgumentParser())
    given = vars(arguments)
    return {name: given[name] for name in vars(parser.parse_args([])) if given[name]}
