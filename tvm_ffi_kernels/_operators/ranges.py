"""Whether a number fits a scalar parameter's C++ type, as `Fits` in tfk/detail/codec.h decides.

A library gives that type as the parameter's dtype. Where it gives none, any number may fit.
"""

import math
import numbers
from collections.abc import Iterator, Mapping
from typing import Any

from .defaults import plain
from .kernel import Kernel

_FLOAT32_OVERFLOW = float.fromhex("0x1.ffffffp127")  # The first double that rounds to infinity.


def may_fit(kernel: Kernel, overload: int, given: Mapping[str, Any]) -> bool:
    """By the numbers that are known."""
    found = _numbers(kernel, overload, given)
    return all(_fits(number, dtype) for number, dtype in found if not _is_symbolic(number))


def fit(kernel: Kernel, overload: int, given: Mapping[str, Any]) -> bool:
    """By the symbolic ones too, for each of which a tracer adds a guard."""
    return all(_fits(number, dtype) for number, dtype in _numbers(kernel, overload, given))


def any_symbolic(kernel: Kernel, overload: int, given: Mapping[str, Any]) -> bool:
    return any(_is_symbolic(number) for number, _ in _numbers(kernel, overload, given))


def _numbers(kernel: Kernel, overload: int, given: Mapping[str, Any]) -> Iterator[tuple[Any, str]]:
    for name, dtype in kernel.number_types[overload].items():
        value = plain(given[name])
        for item in value if isinstance(value, list | tuple) else [value]:
            if isinstance(item, numbers.Real) or _is_symbolic(item):
                yield item, dtype


def _is_symbolic(number: Any) -> bool:
    return type(number).__name__ == "SymInt"  # torch's; jax takes no symbolic scalar.


def _fits(number: Any, dtype: str) -> bool:
    if dtype == "float32":
        return _is_symbolic(number) or not _FLOAT32_OVERFLOW <= abs(float(number)) < math.inf
    kind, _, bits = dtype.partition("int")
    if not bits:
        return True
    low = 0 if kind == "u" else -(2 ** (int(bits) - 1))
    if _is_symbolic(number) and bits == "64":  # It has no more bits than that.
        return kind != "u" or bool(number >= 0)
    return bool(low <= number < low + 2 ** int(bits))
