"""JIT-compile C++ and CUDA kernels and call them on any DLPack tensor."""

from ._errors import BuildError, ToolchainError

__all__ = ["BuildError", "ToolchainError"]
