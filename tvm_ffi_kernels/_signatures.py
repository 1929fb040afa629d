"""The records in a function's `signatures`. Pickles name these classes, so they may not move."""

from dataclasses import dataclass
from typing import Any, Literal

from ._values import DType

Access = Literal["in", "out", "inout"]
Layout = Literal["contiguous", "rows", "strided"]


@dataclass(frozen=True)
class Parameter:
    """One parameter. `access`, `dtype`, `dims`, `layout` and `device` are None for a plain one."""

    name: str | None
    type: str
    access: Access | None
    dtype: DType | None
    dims: str | None
    layout: Layout | None
    device: str | None
    alignment: int | None
    optional: bool
    inplace: bool
    default: Any  # inspect.Parameter.empty if there is none.


@dataclass(frozen=True)
class Signature:
    """One implementation: what it takes, and where it runs and so puts its results."""

    parameters: tuple[Parameter, ...]
    result: str  # The function's own, without its outputs.
    device: str
    cuda_archs: tuple[str, ...]


class _Verbatim(str):
    """Shown in a signature as it is, with no quotes."""

    __repr__ = str.__str__
