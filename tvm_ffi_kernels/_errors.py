"""The package's exceptions and warnings."""

from typing import TypeVar

_Error = TypeVar("_Error", bound=Exception)


class BuildError(RuntimeError):
    """The sources did not compile or link, or do not hold the functions asked for."""

    __module__ = "tvm_ffi_kernels"
    diagnostic = ""  # the compiler's own words, without their place


class ToolchainError(RuntimeError):
    """A compiler, toolkit or folder that a build needs is missing or unfit."""

    __module__ = "tvm_ffi_kernels"


class SimulationError(RuntimeError):
    """A simulated kernel did what would be wrong, or would be refused, on a GPU."""

    __module__ = "tvm_ffi_kernels"


class CompilerWarning(UserWarning):
    """A compiler's warning about the user's code."""


class Refusal(Exception):
    """What is wrong with a value, worded to follow its name, which is added on the way out."""

    def __init__(self, kind: type[Exception], reason: str) -> None:
        super().__init__(kind, reason)
        self.kind = kind
        self.reason = reason


def with_remedy(kind: type[_Error], problem: str, remedy: str) -> _Error:
    """An error that ends with the way out, and keeps the two apart for `tfk doctor`."""
    error = kind(f"{problem}; {remedy}")
    vars(error).update(problem=problem, remedy=remedy)
    return error


def problem_and_remedy(error: Exception) -> tuple[str, str | None]:
    return vars(error).get("problem", str(error)), vars(error).get("remedy")
