"""JIT-compile C++ and CUDA kernels and call them on any DLPack tensor."""

from ._benchmark import benchmark
from ._code import code
from ._core import Tensor, from_dlpack
from ._errors import BuildError, CompilerWarning, SimulationError, ToolchainError
from ._loader import build, build_inline, load, load_inline
from ._notebook import load_ipython_extension
from ._package import __version__ as __version__
from ._package import cmake_dir, compile_flags, include_dir, link_flags
from ._pickling import reduce_module as _reduce_module
from ._runtime.module import Module as _Module
from ._runtime.module import load_module
from ._runtime.streams import use_stream
from ._tuning import autotune
from ._wheel import build_wheel

# Pickling needs the build side, which a module itself knows nothing of.
_Module.__reduce__ = _reduce_module  # type: ignore[assignment, method-assign]

__all__ = [
    "BuildError",
    "CompilerWarning",
    "SimulationError",
    "Tensor",
    "ToolchainError",
    "autotune",
    "benchmark",
    "build",
    "build_inline",
    "build_wheel",
    "cmake_dir",
    "code",
    "compile_flags",
    "from_dlpack",
    "include_dir",
    "link_flags",
    "load",
    "load_inline",
    "load_ipython_extension",
    "load_module",
    "use_stream",
]
