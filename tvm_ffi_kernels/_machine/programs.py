"""Finds the compilers by looking at files: a cached load needs them too, and starts no process."""

import os
import sys
from collections.abc import Iterator
from typing import NamedTuple

from .._errors import ToolchainError, with_remedy

INSTALL_CUDA = 'pip install "tvm-ffi-kernels[cuda]"'
LAUNCHERS = ("ccache", "sccache", "distcc", "icecc")
_SYSTEM_TOOLKITS = ("/usr/local/cuda", "/opt/cuda")

# Variables through which a compiler takes options. Those that name the user's own folders are
# part of the key; these describe the installation.
_HOST_VARIABLES = (
    "CCC_OVERRIDE_OPTIONS",
    "COMPILER_PATH",
    "GCC_EXEC_PREFIX",
    "LD_RUN_PATH",
    "LIBRARY_PATH",
    "NIX_CFLAGS_COMPILE",
    "NIX_LDFLAGS",
    "SOURCE_DATE_EPOCH",
)
_NVCC_VARIABLES = (
    "CUDAFE_FLAGS",
    "INCLUDES",
    "NVCC_APPEND_FLAGS",
    "NVCC_PREPEND_FLAGS",
    "PTXAS_FLAGS",
    "SYSTEM_INCLUDES",
)


class Toolchain(NamedTuple):
    cxx: tuple[str, ...]  # the words of $CXX, with programs made absolute
    programs: tuple[str, ...]  # the real files behind them
    nvcc: str | None  # a real path: the compiler or a wrapper script

    @property
    def cuda_root(self) -> str | None:
        """The toolkit's folder, unless a wrapper script hides it."""
        if self.nvcc and os.path.exists(self.nvcc + ".profile"):
            return os.path.dirname(os.path.dirname(self.nvcc))
        return None

    def identity(self, with_nvcc: bool) -> list[str]:
        """Which compilers these are. Their content is checked with a build's other inputs."""
        identity = [path for path in self.programs if os.path.basename(path) not in LAUNCHERS]
        identity += [word for word in self.cxx if not os.path.isabs(word)]
        if with_nvcc and self.nvcc:
            identity.append("nvcc" if self.cuda_root else self.nvcc)
        names = _HOST_VARIABLES + (_NVCC_VARIABLES if with_nvcc else ())
        return identity + [f"{name}={os.environ[name]}" for name in names if os.environ.get(name)]


def find_toolchain(with_nvcc: bool) -> Toolchain:
    cxx = _host_compiler()
    programs = [os.path.realpath(word) for word in cxx if os.path.isabs(word)]
    if os.path.basename(programs[-1]) in LAUNCHERS:
        # A launcher that is linked under a compiler's name runs the next one on PATH.
        name = os.path.basename(next(word for word in reversed(cxx) if os.path.isabs(word)))
        behind = (os.path.realpath(path) for path in _on_path(name))
        programs += [path for path in behind if path != programs[-1]][:1]
    return Toolchain(cxx, tuple(programs), _nvcc() if with_nvcc else None)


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
    for folder in (*os.get_exec_path(), sys.prefix + "/bin"):
        if _is_program(path := f"{folder or '.'}/{name}"):
            yield os.path.abspath(path)


def _host_compiler() -> tuple[str, ...]:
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


def _nvcc() -> str:
    for variable in ("CUDA_HOME", "CUDA_PATH"):
        if home := os.environ.get(variable):
            if not _is_program(path := os.path.join(home, "bin", "nvcc")):
                problem = f"{variable} is {home}, which has no bin/nvcc"
                remedy = "point it at a CUDA toolkit, or unset it to have one found"
                raise with_remedy(ToolchainError, problem, remedy)
            return os.path.realpath(path)
    for path in _nvcc_candidates():
        if _is_program(path):
            return os.path.realpath(path)
    remedy = f"run {INSTALL_CUDA}, or set CUDA_HOME to a CUDA toolkit"
    raise with_remedy(ToolchainError, "CUDA sources need nvcc, and none was found", remedy)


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
