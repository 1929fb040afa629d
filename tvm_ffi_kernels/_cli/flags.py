"""Print the compiler flags for a build of your own.

examples:
  g++ -O3 ops.cc $(tfk flags) -o ops.so
  nvcc -O3 -c ops.cu $(tfk flags --cuda --cflags)
  cmake -B build -Dtvm_ffi_kernels_DIR="$(tfk flags --cmake-dir)"
"""

import argparse
import json
import shlex

from .. import _package


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cuda", action="store_true", help="for nvcc, and for linking its objects")
    only = parser.add_mutually_exclusive_group().add_argument
    only("--cflags", action="store_true", help="only the flags that compile")
    only("--ldflags", action="store_true", help="only the flags that link")
    only("--include-dir", action="store_true", help="the folder of the headers")
    only("--cmake-dir", action="store_true", help="the folder of the CMake package")
    only("--json", action="store_true", help="all four, as JSON")


def run(arguments: argparse.Namespace) -> None:
    cflags, ldflags = _package.compile_flags(arguments.cuda), _package.link_flags(arguments.cuda)
    folders = {"include_dir": _package.include_dir(), "cmake_dir": _package.cmake_dir()}
    if arguments.json:
        print(json.dumps({"cflags": cflags, "ldflags": ldflags, **folders}, indent=2))
    elif arguments.include_dir or arguments.cmake_dir:
        print(folders["include_dir" if arguments.include_dir else "cmake_dir"])
    else:
        chosen = cflags if arguments.cflags else ldflags if arguments.ldflags else cflags + ldflags
        print(shlex.join(chosen))
