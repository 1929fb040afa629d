"""Finds the compilers by looking at files: a cached load needs them too, and starts no process."""

import os
import sys
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from .._errors import ToolchainError, with_remedy

INSTALL_CUDA = 'pip install "tvm-ffi-kernels[cuda]"'
LAUNCHERS = ("ccache", "sccache", "distcc", "icecc")
_SYSTEM_TOOLKITS = ("/usr/local/cuda", "/opt/cuda")


class HostProgram(NamedTuple):
    command: tuple[str, ...]  # the words of $CXX, with programs made absolute
    files: tuple[str, ...]  # the real files behind them
    compiler: str  # with no launcher, as nvcc takes it
    flags: tuple[str, ...]  # the words after it


def find_host_compiler() -> HostProgram:
    command = _host_command()
    before_flags = takewhile(lambda word: not word.startswith("-"), command)
    named = [word for word in before_flags if os.path.isabs(word)]
    files = [os.path.realpath(word) for word in named]
    compiler = named[-1]
    if os.path.basename(files[-1]) in LAUNCHERS:
        # A launcher that is linked under a compiler's name runs the next one on PATH.
        behind = (os.path.realpath(path) for path in _on_path(os.path.basename(compiler)))
        files += [path for path in behind if path != files[-1]][:1]
        compiler = files[-1]
    return HostProgram(command, tuple(files), compiler, command[command.index(named[-1]) + 1 :])


def find_ninja() -> str:
    """Prefers the one that pip put beside this Python, whether or not that is on PATH."""
    beside_python = os.path.join(os.path.dirname(sys.executable), "ninja")
    if _is_program(beside_python):
        return beside_python
    # A folder on sys.path is <prefix>/lib/python3.x/site-packages, or the target of pip --target.
    for folder in sys.path:
        if os.path.isdir(os.path.join(folder, "ninja")):
            for relative in ("../../../bin", "bin", "ninja/data/bin"):
                if _is_program(path := os.path.abspath(os.path.join(folder, relative, "ninja"))):
                    return path
    if found := which("ninja"):
        return found
    remedy = f"run: {sys.executable} -m pip install ninja"
    raise with_remedy(ToolchainError, "ninja was not found", remedy)


def which(name: str) -> str | None:
    if "/" in name:
        return os.path.abspath(name) if _is_program(name) else None
    return next(_on_path(name), None)


def _is_program(path: str) -> bool:
    return os.access(path, os.X_OK) and not os.path.isdir(path)


def _on_path(name: str) -> Iterator[str]:
    # The environment's own programs count even if it is not activated.
    for folder in (*os.environ.get("PATH", os.defpath).split(":"), sys.prefix + "/bin"):
        if _is_program(path := f"{folder or '.'}/{name}"):
            yield os.path.abspath(path)


def _host_command() -> tuple[str, ...]:
    setting = os.environ.get("CXX", "").strip()
    if not setting:
        for name in ("c++", "g++", "clang++"):
            if path := which(name):
                return (path,)
        raise with_remedy(
            ToolchainError,
            "no C++ compiler was found: none of c++, g++ and clang++ is on PATH",
            "install one (apt install g++, dnf install gcc-c++ or conda install cxx-compiler), "
            "or set CXX",
        )
    if path := which(setting):
        return (path,)
    import shlex

    try:
        words = shlex.split(setting)
    except ValueError as error:
        raise ToolchainError(f"CXX is {setting!r}, which is not a command: {error}") from None
    for index, word in enumerate(words):
        if word.startswith("-") and index:
            break
        if path := which(word):
            words[index] = path
        elif "=" not in word or not index:  # as in `env NAME=value g++`
            raise ToolchainError(f"CXX is {setting!r}, but there is no program {word!r}")
    return tuple(words)


def find_nvcc() -> str:
    """The compiler, or a wrapper script."""
    for variable in ("CUDA_HOME", "CUDA_PATH"):
        if home := os.environ.get(variable):
            if not _is_program(path := os.path.join(home, "bin", "nvcc")):
                problem = f"{variable} is {home}, which has no bin/nvcc"
                remedy = "point it at a CUDA toolkit, or unset it to have one found"
                raise with_remedy(ToolchainError, problem, remedy)
            return _in_its_toolkit(path)
    for path in _nvcc_candidates():
        if _is_program(path):
            return _in_its_toolkit(path)
    remedy = f"run {INSTALL_CUDA}, or set CUDA_HOME to a CUDA toolkit"
    raise with_remedy(ToolchainError, "CUDA sources need nvcc, and none was found", remedy)


def _in_its_toolkit(nvcc: str) -> str:
    """Follows symlinks only until its profile is beside it. A toolkit may be all symlinks."""
    while True:
        folder = os.path.realpath(os.path.dirname(nvcc))
        nvcc = os.path.join(folder, os.path.basename(nvcc))
        if not os.path.islink(nvcc) or os.path.exists(nvcc + ".profile"):
            return nvcc
        nvcc = os.path.join(folder, os.readlink(nvcc))


def _nvcc_candidates() -> Iterator[str]:
    for folder in sys.path:
        if os.path.isdir(wheels := os.path.join(folder, "nvidia")):
            for name in sorted(os.listdir(wheels), reverse=True):
                # Other packages install nvcc's wheel for ptxas alone, without the rest.
                root = os.path.join(wheels, name)
                parts = ("nvvm/bin/cicc", "include/cuda_runtime.h")
                if name[2:].isdigit() and all(os.path.exists(f"{root}/{part}") for part in parts):
                    yield f"{root}/bin/nvcc"
    yield from _on_path("nvcc")
    for prefix in filter(None, (os.environ.get("CONDA_PREFIX"), *_SYSTEM_TOOLKITS)):
        yield f"{prefix}/bin/nvcc"
