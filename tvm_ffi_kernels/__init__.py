"""JIT-compile C++ and CUDA kernels and call them on any DLPack tensor."""

from ._core import Tensor, from_dlpack
from ._errors import BuildError, ToolchainError
from ._loader import build, build_inline, load, load_inline
from ._module import load_module
from ._streams import use_stream

__version__ = "0.1.0"

__all__ = [
    "BuildError",
    "Tensor",
    "ToolchainError",
    "build",
    "build_inline",
    "from_dlpack",
    "load",
    "load_inline",
    "load_module",
    "use_stream",
]
