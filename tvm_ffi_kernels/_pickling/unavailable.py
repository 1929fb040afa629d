"""What a pickle gives on a machine that can neither run nor rebuild its library.

The error waits for the first use. Raised while unpickling, it would kill a pool's worker, hang
its caller, and stop a scheduler that only has to pass the function on.
"""

from collections.abc import Mapping
from typing import Any, NoReturn

from .._runtime.module import Module, restore_specialized


class UnavailableModule(Module):
    def __init__(self, name: str, functions: list[str], kind: type[Exception], reason: str) -> None:
        super().__init__(name, reason)
        self.__all__ = functions
        for function in functions:
            setattr(self, function, UnavailableFunction(self, function, kind))


class UnavailableFunction:
    def __init__(self, module: Module, name: str, kind: type[Exception]) -> None:
        self.__name__ = self.__qualname__ = name
        self._module = module
        self._kind = kind
        self._fixed: Mapping[str, Any] = {}

    def with_fixed(self, fixed: Mapping[str, Any]) -> "UnavailableFunction":
        specialized = UnavailableFunction(self._module, self.__name__, self._kind)
        specialized._fixed = fixed
        return specialized

    def __call__(self, *args: object, **kwargs: object) -> NoReturn:
        raise self._kind(f"{self.__name__}(): {self._module.__doc__}")

    @property
    def signatures(self) -> NoReturn:
        self()

    _exports = signatures
    specialize = __call__

    def __reduce__(self) -> tuple[Any, ...]:
        if self._fixed:
            return restore_specialized, (getattr(self._module, self.__name__), self._fixed)
        return getattr, (self._module, self.__name__)

    def __repr__(self) -> str:
        return f"<kernel {self.__name__}, which cannot run here>"
