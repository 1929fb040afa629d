"""The wording of a call's errors. The native side comes here only when a call fails."""

import builtins
import os

from .._errors import Refusal


def blame_argument(error: BaseException, function: str, name: str, value: object) -> BaseException:
    if not isinstance(error, Exception) or isinstance(error, MemoryError):
        return error
    from .producers import explain

    if isinstance(error, Refusal):
        return error.kind(f"{function}(): {name} {explain(value) or error.reason}")
    reason = explain(value) or f"cannot be passed: {_first_line(error)}"
    kind = ValueError if isinstance(error, UnicodeError) else BufferError
    blamed = kind(f"{function}(): {name} {reason}")
    blamed.__cause__ = error
    return blamed


def refuse_call(error: BaseException, function: str, name: str, value: object) -> BaseException:
    """As `blame_argument`, for a call whose kernel has not started."""
    blamed = blame_argument(error, function, name, value)
    vars(blamed)["_tfk_not_started"] = True
    return blamed


def may_retry(error: BaseException) -> bool:
    """A kernel can throw any kind of error itself, after it has written its arguments."""
    return "_tfk_not_started" in vars(error)


def blame_callable(
    error: BaseException, callable_: object, name: str, value: object
) -> BaseException:
    """For an argument of a Python callable, or its result, that cannot cross."""
    function = getattr(callable_, "__name__", type(callable_).__name__)
    return blame_argument(error, function, name, value)


def leave_callable(error: BaseException) -> tuple[bytes, bytes]:
    """The kind and the message that C++ sees of a callable's exception."""
    vars(error).pop("_tfk_not_started", None)  # The kernel that it reaches has started.
    kind, message = type(error).__name__, str(error).replace("\0", "\\0")
    return kind.encode(errors="replace"), message.encode(errors="replace")


def blame_result(error: BaseException, function: str) -> BaseException:
    """A framework's own error, such as its out-of-memory one, keeps its type."""
    if isinstance(error, Refusal):
        return error.kind(f"{function}(): the result {error.reason}")
    error.add_note(f"while making the result of {function}()")
    return error


def keyword_error(
    function: str,
    keyword: str,
    keywords: tuple[str | None, ...] | None,
    template_keywords: tuple[str, ...] | None,
) -> TypeError:
    names = [name for name in (*(keywords or ()), *(template_keywords or ())) if name]
    if keyword in names:
        return TypeError(f"{function}(): {keyword} was given twice")
    known = f"it has {', '.join(names)}" if names else "pass its arguments by position"
    return TypeError(f"{function}(): there is no parameter {keyword}; {known}")


def kernel_error(kind: bytes, message: bytes, file: bytes | None, line: int) -> BaseException:
    name, text = kind.decode(errors="replace"), message.decode(errors="replace")
    if name == "SimulationError" and file is not None and not line:  # The file is the library.
        from .findings import simulation_error

        return simulation_error(text, os.fsdecode(file))
    if file is not None:
        text += f" ({os.fsdecode(file)}:{line})"
    found = getattr(builtins, name, None)
    # Not SystemExit and its like, which would end the program instead of failing the call.
    if isinstance(found, type) and issubclass(found, Exception):
        try:
            return found(text)
        except TypeError:
            pass  # UnicodeDecodeError and a few others are not made from a message.
    return RuntimeError(text if name == "InternalError" else f"{name}: {text}")


def _first_line(error: Exception) -> str:
    """torch appends a page of C++ frames."""
    return str(error).strip().partition("\n")[0] or type(error).__name__
