"""The package's exceptions and warnings."""


class BuildError(RuntimeError):
    """The sources did not compile or link, or do not hold the functions asked for."""

    __module__ = "tvm_ffi_kernels"


class ToolchainError(RuntimeError):
    """A compiler, toolkit or folder that a build needs is missing or unfit."""

    __module__ = "tvm_ffi_kernels"


class CompilerWarning(UserWarning):
    """A compiler's warning about the user's code."""


class Refusal(Exception):
    """What is wrong with a value, worded to follow its name, which is added on the way out."""

    def __init__(self, kind: type[Exception], reason: str) -> None:
        super().__init__(kind, reason)
        self.kind = kind
        self.reason = reason
