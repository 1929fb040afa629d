"""The exceptions of the build side."""


class BuildError(RuntimeError):
    """The sources did not compile or link, or do not hold the functions asked for."""

    __module__ = "tvm_ffi_kernels"


class ToolchainError(RuntimeError):
    """A compiler, toolkit or folder that a build needs is missing or unfit."""

    __module__ = "tvm_ffi_kernels"


class CompilerWarning(UserWarning):
    """A compiler's warning about the user's code."""
