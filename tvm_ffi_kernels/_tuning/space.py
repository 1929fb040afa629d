"""The candidates of a tuned function."""

import inspect
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import product
from typing import Any, NamedTuple

from .. import _core
from .._runtime.exports import ExportedParameter, Value, shared_keywords
from .._runtime.templates import template_of


class Choice(NamedTuple):
    place: int  # in its space
    given: dict[str, Any]  # as the user wrote it
    plain: dict[str, Any]  # as JSON has it
    keywords: dict[str, Value]  # its template arguments
    scalars: dict[int, Any]  # by position; OMITTED for one that only other choices give

    def __str__(self) -> str:
        return ", ".join(f"{name}={value}" for name, value in self.plain.items()) or "the defaults"


class Space:
    """Raises TypeError or ValueError for one that the function cannot have."""

    def __init__(
        self, function: _core.Function, space: object, where: Callable[..., object] | None = None
    ) -> None:
        self._function, self._template = function, template_of(function)
        listed = list(_listed(space))
        self.names = tuple(dict.fromkeys(name for each in listed for name in each))
        if not self.names:
            raise ValueError("autotune(): space is empty")
        keywords = self._template.keywords if self._template else ()
        scalars = scalar_positions(function)
        for name in self.names:
            if name not in keywords and name not in scalars:
                raise TypeError(
                    f"autotune(): space has {name!r}, which is no open template parameter or "
                    f"scalar of {function.__name__}; it has "
                    f"{', '.join([*keywords, *scalars]) or 'none'}"
                )
        self.positions = {name: scalars[name] for name in self.names if name in scalars}
        self._by_text: dict[str, Choice] = {}
        for given in filter(_accepting(where, self.names), listed):
            choice = self._choice(given)
            self._by_text.setdefault(_text(choice.plain), choice)
        self.choices = list(self._by_text.values())
        if not self.choices:
            raise ValueError(f"autotune(): where accepts none of the {len(listed)} choices")

    def find(self, plain: Mapping[str, Any]) -> Choice | None:
        return self._by_text.get(_text(plain))

    def _choice(self, given: dict[str, Any]) -> Choice:
        plain = {
            name: self._template.value_of(name, value)
            if self._template and name not in self.positions
            else _plain_scalar(name, value)
            for name, value in given.items()
        }
        keywords = {name: value for name, value in plain.items() if name not in self.positions}
        scalars = {at: plain.get(name, _core.OMITTED) for name, at in self.positions.items()}
        return Choice(len(self._by_text), given, plain, keywords, scalars)


def is_tensor(parameter: ExportedParameter) -> bool:
    return bool(parameter.access) or "Tensor" in parameter.type


def scalar_positions(function: _core.Function) -> dict[str, int]:
    exports = function._exports
    tensors = {i for each in exports for i, p in enumerate(each.parameters) if is_tensor(p)}
    names = shared_keywords(exports) if exports else ()
    return {name: i for i, name in enumerate(names) if name and i not in tensors}


def without_numpy(value: Any) -> Any:
    """A numpy scalar as Python's."""
    is_numpy = type(value).__module__ == "numpy" and getattr(value, "ndim", None) == 0
    return value.item() if is_numpy else value


def _listed(space: object) -> Iterator[dict[str, Any]]:
    if isinstance(space, Mapping):
        columns = [_values(name, values) for name, values in space.items()]
        yield from (dict(zip(space, row, strict=True)) for row in product(*columns))
        return
    for each in space if isinstance(space, Iterable) and not isinstance(space, str) else [space]:
        if not isinstance(each, Mapping):
            raise TypeError(
                f'autotune(): space must be a dict such as {{"BLOCK": [128, 256]}}, or a list of '
                f'dicts such as {{"BLOCK": 128}}; got {each!r:.60}'
            )
        yield dict(each)


def _values(name: str, values: object) -> list[Any]:
    if isinstance(values, str | type) or not isinstance(values, Iterable):
        raise TypeError(f"autotune(): space[{name!r}] must be a list, such as [{values!r:.60}]")
    # A set's order differs from one process to the next.
    listed = sorted(values, key=repr) if isinstance(values, set | frozenset) else list(values)
    if not listed:
        raise ValueError(f"autotune(): space[{name!r}] is empty")
    return listed


def _accepting(
    where: Callable[..., object] | None, names: tuple[str, ...]
) -> Callable[[dict[str, Any]], object]:
    if where is None:
        return lambda _: True
    parameters = inspect.signature(where).parameters
    takes_all = any(each.kind == each.VAR_KEYWORD for each in parameters.values())
    for name, each in parameters.items():
        if name not in names and each.default is each.empty and each.kind != each.VAR_KEYWORD:
            raise TypeError(f"autotune(): where takes {name}, but space has {', '.join(names)}")
    return lambda given: where(**{n: v for n, v in given.items() if takes_all or n in parameters})


def _plain_scalar(name: str, value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain_scalar(name, item) for item in value]
    value = without_numpy(value)
    for kind in (bool, int, float, str):
        if isinstance(value, kind):
            return kind(value)
    if value is not None:
        raise TypeError(
            f"autotune(): {name} must be a number, a str or a list of them, got {value!r:.60}"
        )
    return None


def _text(plain: Mapping[str, Any]) -> str:
    return json.dumps(plain, sort_keys=True)
