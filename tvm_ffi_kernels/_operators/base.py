"""What the operators of both frameworks have in common."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any, Self

from .._core import OMITTED
from .._runtime.exports import Value
from .backward import Backward
from .kernel import Kernel

_PICKLE_VERSION = 1


class Operator:
    _framework: str
    _constant_types: tuple[type, ...] = (bool, int, str)
    _autocast: Any = None  # A torch dtype.

    def __init__(self, kernel: Kernel, backward: Backward | None, batched: bool) -> None:
        self._kernel = kernel
        self._backward = backward
        self._batched = batched
        self.__name__ = self.__qualname__ = kernel.name
        self.__doc__ = kernel.function.__doc__
        self.__signature__ = kernel.python_signature()
        self._keywords = frozenset(kernel.template_names)
        self._variants: dict[object, Self] = {}

    def _prepare(self) -> None:
        """Makes all that depends on `_kernel.keywords`."""
        raise NotImplementedError

    def _values_of(self, kwargs: Mapping[str, Any]) -> dict[str, Value]:
        """The template arguments among a call's keywords."""
        template = self._kernel.template
        assert template
        return {
            name: template.value_of(name, value)
            for name, value in sorted(kwargs.items())
            if name in self._keywords and value is not None and value is not OMITTED
        }

    def _take_keywords(self, kwargs: dict[str, Any]) -> Self:
        """Removes the template arguments from a call's keywords, and gives their variant."""
        key: list[object] = []
        given = {}
        for name in [*kwargs]:
            if name in self._keywords:
                value = given[name] = kwargs.pop(name)
                # `_values_of` takes longer than a call, so its answer for a constant is kept.
                key += [name, type(value), value] if type(value) in self._constant_types else [None]
        if None in key:
            return self._variant(self._values_of(given))
        try:
            return self._variants[*key]
        except KeyError:
            return self._variants.setdefault((*key,), self._variant(self._values_of(given)))

    def _variant(self, keywords: Mapping[str, Value]) -> Self:
        """The operator that serves the calls with these template arguments."""
        key = repr(keywords)
        if key not in self._variants:
            variant = object.__new__(type(self))
            vars(variant).update(vars(self), _kernel=self._kernel.with_keywords(keywords))
            variant._prepare()
            self._variants.setdefault(key, variant)
        return self._variants[key]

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
