"""The tensors that a kernel returns. Their type gives all but their sizes."""

import re
from typing import NamedTuple

from .. import _core
from .._runtime.exports import Export
from .._runtime.templates import template_of

_TENSOR = r"Tensor\[(\w+), (\d+), (\w+)\]"
_FORESEEABLE = re.compile(rf"None|{_TENSOR}|tuple\[{_TENSOR}(, {_TENSOR})*\]")


class Returned(NamedTuple):
    dtype: str
    rank: int
    device: str


def types_of(export: Export) -> list[Returned]:
    found = re.findall(_TENSOR, export.result)
    return [Returned(dtype, int(rank), device) for dtype, rank, device in found]


def names_of(function: _core.Function) -> tuple[str, ...]:
    """The names by which a backward knows them. Raises TypeError for any other kind of result."""
    known = [each for each in function._exports if not _is_unseen(function, each)]
    names, *others = set(map(_names_of, known)) or [("result",)]
    if others:
        raise TypeError(
            f"op(): the implementations of {function.__name__} return different things; export "
            "each form under a name of its own"
        )
    return names


def are_unseen(function: _core.Function) -> bool:
    """Whether only an instance that is yet to be built can show what it returns."""
    return any(_is_unseen(function, each) for each in function._exports)


def _is_unseen(function: _core.Function, export: Export) -> bool:
    template = template_of(function)
    return export.result == "Any" and template is not None and template.is_open


def _names_of(export: Export) -> tuple[str, ...]:
    if not _FORESEEABLE.fullmatch(export.result):
        raise TypeError(
            f"op(): {export.name} returns {export.result}, which a tracer cannot foresee; write it "
            "to an Out parameter, or return only tensors from tfk::empty or tfk::zeros"
        )
    count = len(types_of(export))
    if export.result.startswith("tuple"):
        return tuple(f"result{i}" for i in range(count))
    return ("result",) * count
