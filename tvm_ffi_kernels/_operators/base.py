"""What the operators of both frameworks have in common."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, Self

from .backward import Backward
from .kernel import Kernel

_PICKLE_VERSION = 1


class Operator:
    _framework: str
    _autocast: Any = None  # A torch dtype.

    def __init__(self, kernel: Kernel, backward: Backward | None, batched: bool) -> None:
        self._kernel = kernel
        self._backward = backward
        self._batched = batched
        self.__name__ = self.__qualname__ = kernel.name
        self.__doc__ = kernel.function.__doc__
        self.__signature__ = kernel.python_signature()

    def __repr__(self) -> str:
        return f"<{self._framework} operator {self.__name__}{self.__signature__}>"

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        options = {
            "backward": self._backward and self._backward.function,
            "writes": [each.position for each in self._kernel.written],
            "batched": self._batched,
        }
        if self._autocast:  # Left out otherwise, so that earlier releases can open the pickle.
            options["autocast"] = self._autocast
        return restore, (_PICKLE_VERSION, self._framework, self._kernel.function, options)

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self


def restore(version: int, *state: Any) -> Any:
    """Pickles name this function, so it may not move."""
    if version != _PICKLE_VERSION:
        raise ValueError(
            f"this operator was pickled in format {version}, and this release reads format "
            f"{_PICKLE_VERSION}; upgrade tvm-ffi-kernels"
        )
    framework, function, options = state
    return import_module(f"tvm_ffi_kernels.{framework}").op(function, **options)
