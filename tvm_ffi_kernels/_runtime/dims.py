"""Dims strings on the Python side, as in tfk/support/formula.h.

The compiler has already refused any malformed one. A size that is not an int is symbolic, and is
never compared.
"""

import contextlib
import functools
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

BATCH = "..."
ANY_DTYPE = "any"  # In a signature, that of a `void*`. The library's table has None.
NAME = re.compile(r"[A-Za-z_]\w*")

_COMPLEX_PAIRS = (("float32", "complex64"), ("float64", "complex128"))
_TOKEN = re.compile(r"\w+|//|.")
_OPERATORS = (("+", "-"), ("*", "/", "//"))  # The loosest first.

Formula = int | str | tuple[str, "Formula", "Formula"]


class Axis(NamedTuple):
    text: str
    names: frozenset[str] = frozenset()  # Empty for a literal, `_` and BATCH.
    name: str | None = None  # Of an axis that is one bare name, `_` or BATCH.
    literal: int | None = None  # The value of an axis with no names.
    formula: Formula = 0


class NoSizeError(Exception):
    """A formula has no value. The text is the end of an error message, and may be empty."""


class Value(NamedTuple):
    """`(scale * unknown + offset) / divisor`, or `dividend` over that if there is one."""

    offset: Any = 0
    unknown: str | None = None
    scale: Any = 0
    divisor: Any = 1
    dividend: Any = None


UNSOLVABLE = Value(unknown="?")  # It has several unknowns, or is not linear in its one.


def is_pointer(dims: str | None) -> bool:
    """Whether these are a kernel's pointer's dims, "*" or "*4": batch axes tied to no others."""
    return dims is not None and dims.startswith("*")


def pointer_takes(dims: str | None, declared: str | None, dtype: str) -> bool:
    """Whether it takes another dtype than its own, as PointerAlsoTakes in dispatch.h."""
    is_pair = dims == "*2" and (declared, dtype) in _COMPLEX_PAIRS
    return is_pair or (is_pointer(dims) and declared in (None, ANY_DTYPE))


@functools.cache
def parse_dims(dims: str) -> tuple[Axis, ...]:
    if is_pointer(dims):
        return (Axis(dims, name=BATCH),)
    return tuple(map(_parse_axis, dims.split()))


def _parse_axis(text: str) -> Axis:
    if text in (BATCH, "_"):
        return Axis(text, name=text)
    formula = _read(_TOKEN.findall(text)[::-1])
    names, literal = frozenset(NAME.findall(text)), None
    if not names:
        with contextlib.suppress(NoSizeError):
            literal = evaluate(formula, {}).offset
    return Axis(text, names, text if text in names else None, literal, formula)


def _read(tokens: list[str], level: int = 0) -> Formula:
    """Takes tokens from the end of the list."""
    if level < len(_OPERATORS):
        formula = _read(tokens, level + 1)
        while tokens and tokens[-1] in _OPERATORS[level]:
            formula = tokens.pop(), formula, _read(tokens, level + 1)
        return formula
    token = tokens.pop()
    if token != "(":
        return int(token) if token.isdigit() else token
    formula = _read(tokens)
    tokens.pop()
    return formula


def evaluate(formula: Formula, known: Mapping[str, Any]) -> Value:
    if isinstance(formula, int):
        return Value(formula)
    if isinstance(formula, tuple):
        return _apply(formula[0], evaluate(formula[1], known), evaluate(formula[2], known))
    if formula not in known:
        return Value(0, formula, 1)
    if is_negative(known[formula]):
        raise NoSizeError
    return Value(known[formula])


def solve(value: Value, size: Any) -> Any:
    """The only number that the unknown can be, if any number gives `value` that size."""
    if value.dividend is not None:
        size = _divide(value.dividend, size)
    return _divide(_checked(_checked(size * value.divisor) - value.offset), value.scale)


def is_negative(size: Any) -> bool:
    return isinstance(size, int) and size < 0


def _apply(operator: str, a: Value, b: Value) -> Value:
    divides = operator in ("/", "//")
    if divides and not (a.unknown or b.unknown):
        return Value(_divide(a.offset, b.offset, exactly=operator == "/"))
    if divides and not b.unknown and _is_zero(b.offset):
        raise NoSizeError("; that divides by zero")
    if operator not in ("+", "-") and any(not x.unknown and _is_zero(x.offset) for x in (a, b)):
        return Value(0)
    if operator == "//" or any(x is UNSOLVABLE or x.dividend is not None for x in (a, b)):
        return UNSOLVABLE
    if operator in ("+", "-"):
        return _add(a, b, 1 if operator == "+" else -1)
    if a.unknown and b.unknown:
        return UNSOLVABLE
    if divides and b.unknown:
        return b._replace(dividend=a.offset)
    if divides:
        return a._replace(divisor=_checked(a.divisor * b.offset))
    a, factor = (b, a.offset) if b.unknown else (a, b.offset)
    scale = _checked(a.scale * factor) if a.unknown else 0
    return a._replace(offset=_checked(a.offset * factor), scale=scale)


def _add(a: Value, b: Value, sign: int) -> Value:
    def add(x: Any, y: Any) -> Any:
        return _checked(_checked(x * b.divisor) + sign * _checked(y * a.divisor))

    if a.unknown and b.unknown and a.unknown != b.unknown:
        return UNSOLVABLE
    offset, scale = add(a.offset, b.offset), add(a.scale, b.scale)
    divisor = _checked(a.divisor * b.divisor)
    if _is_zero(scale):
        return Value(_divide(offset, divisor))
    return Value(offset, a.unknown or b.unknown, scale, divisor)


def _divide(a: Any, b: Any, exactly: bool = True) -> Any:
    if _is_zero(b):
        raise NoSizeError("; that divides by zero")
    if exactly and isinstance(a, int) and isinstance(b, int) and a % b:
        raise NoSizeError("; that leaves a remainder")
    return _checked(a // b)


def _is_zero(size: Any) -> bool:
    return isinstance(size, int) and size == 0


def _checked(number: Any) -> Any:
    if isinstance(number, int) and not -(2**63) <= number < 2**63:
        raise NoSizeError
    return number
