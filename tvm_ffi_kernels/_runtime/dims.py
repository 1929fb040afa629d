"""Dims strings on the Python side. The compiler has already refused any malformed one."""

import re
from typing import NamedTuple

_AFFINE = re.compile(r"(?:(\d+)\*)?([A-Za-z_]\w*)(?:\*(\d+))?([+-]\d+)?")

BATCH = "..."


class Axis(NamedTuple):
    """A size of `scale * name + offset`. A literal has no name; `_` and BATCH are names too."""

    name: str | None
    scale: int = 1
    offset: int = 0


def parse_dims(dims: str) -> tuple[Axis, ...]:
    return tuple(map(_parse_axis, dims.split()))


def _parse_axis(text: str) -> Axis:
    match = _AFFINE.fullmatch(text)
    if match is None:
        return Axis(BATCH) if text == BATCH else Axis(None, offset=int(text))
    before, name, after, offset = match.groups()
    return Axis(name, int(before or after or 1), int(offset or 0))
