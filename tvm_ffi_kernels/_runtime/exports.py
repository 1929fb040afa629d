"""What a library's table says of its functions."""

import sys
from collections.abc import Mapping, Sequence
from keyword import iskeyword
from typing import Any, NamedTuple

PLAIN, IN, OUT, IN_OUT = range(4)

Value = int | str
"""A template argument: a number or a bool, a dtype's name, or C++ for a type or an enumerator."""


class ExportedParameter(NamedTuple):
    type: str
    dims: str | None
    dtype: str | None
    device: str | None
    alignment: int
    access: int
    layout: int  # The higher, the more it takes.
    optional: bool
    inplace: bool


class Export(NamedTuple):
    """One implementation."""

    name: str
    doc: bytes | None
    names: str | None
    parameters: tuple[ExportedParameter, ...]
    result: str
    device: str
    cuda_archs: str | None
    first_default: int
    handle: object
    arguments: Mapping[str, Value] = {}  # of the template that it is an instance of
    sizes: Mapping[str, int] = {}  # the integers among those, which a dims string may name

    @classmethod
    def read(cls, fields: Sequence[Any]) -> "Export":
        export = cls(*fields)
        return export._replace(parameters=tuple(map(ExportedParameter._make, export.parameters)))

    @property
    def keywords(self) -> list[str | None]:
        """Each parameter's name in Python, where `lambda` is `lambda_`; None if unknown."""
        names = self.names.split(",") if self.names else []
        if len(names) != len(self.parameters):
            return [None] * len(self.parameters)
        spelled = [name + "_" if iskeyword(name) else name for name in names]
        return [
            sys.intern(name) if name.isidentifier() and spelled.count(name) == 1 else None
            for name in spelled
        ]

    @property
    def is_typed(self) -> bool:
        return any(each.access for each in self.parameters)

    @property
    def may_hide_a_size(self) -> bool:
        """Whether a dims string might name an integer parameter whose name the library lacks."""
        if self.names is not None:
            return False
        has_integer = any(each.type in ("int", "int | None") for each in self.parameters)
        return has_integer and any(map(str.isalpha, "".join(p.dims or "" for p in self.parameters)))


class Instance(NamedTuple):
    """An instance of a template, to be built. Wheels and pickles store these fields."""

    unit: int  # the position of the source that defines it
    function: str  # with its namespaces
    prototype: str  # tells it from that name's other templates
    device: str
    arguments: tuple[tuple[str, Value], ...]  # those that are not left to their defaults


def shared_keywords(implementations: Sequence[Export]) -> tuple[str | None, ...]:
    """The name of each position, where the implementations that name it all agree."""
    lists = [export.keywords for export in implementations]
    columns = [
        {names[i] for names in lists if i < len(names)} - {None}
        for i in range(max(map(len, lists)))
    ]
    agreed = [next(iter(column)) if len(column) == 1 else None for column in columns]
    return tuple(name if sum(name in each for each in columns) == 1 else None for name in agreed)
