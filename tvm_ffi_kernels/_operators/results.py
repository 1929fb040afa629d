"""The tensors that a kernel returns. Their type gives all but their sizes."""

import re
from typing import NamedTuple

from .._runtime.module import Export

_TENSOR = r"Tensor\[(\w+), (\d+), (\w+)\]"
_FORESEEABLE = re.compile(rf"None|{_TENSOR}|tuple\[{_TENSOR}(, {_TENSOR})*\]")


class Returned(NamedTuple):
    dtype: str
    rank: int
    device: str


def types_of(export: Export) -> list[Returned]:
    found = re.findall(_TENSOR, export.result)
    return [Returned(dtype, int(rank), device) for dtype, rank, device in found]


def names_of(export: Export) -> tuple[str, ...]:
    """The names by which a backward knows them. Raises TypeError for any other kind of result."""
    if not _FORESEEABLE.fullmatch(export.result):
        raise TypeError(
            f"op(): {export.name} returns {export.result}, which a tracer cannot foresee; write it "
            "to an Out parameter, or return only tensors from tfk::empty or tfk::zeros"
        )
    count = len(types_of(export))
    if export.result.startswith("tuple"):
        return tuple(f"result{i}" for i in range(count))
    return ("result",) * count
