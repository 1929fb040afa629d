"""The arguments that pybind11 converts and our own rules refuse, such as a tensor for a number.

A call to a torch extension comes here only after it has been refused.
"""

import ast
import operator
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import torch

from ... import _core


def converted(
    function: _core.Function, values: tuple[object, ...], keywords: tuple[str, ...] | None
) -> list[object] | None:
    """The last of `values` are those of `keywords`. Gives None if nothing would change."""
    keywords = keywords or ()
    count = len(values) - len(keywords)
    if not function._exports or count > len((export := function._exports[0]).parameters):
        return None
    types = [ast.parse(each.type, mode="eval").body for each in export.parameters]
    by_name = dict(zip(export.keywords, types, strict=True))
    given = list(map(_converted, values, [*types[:count], *map(by_name.get, keywords)]))
    return None if all(map(operator.is_, given, values)) else given


def _converted(value: Any, to: ast.expr | None) -> object:
    """Gives the same object if it needs no conversion, or has none."""
    with suppress(TypeError, ValueError, RuntimeError, OverflowError):
        match to:
            case ast.BinOp(left=wanted) if value is not None:  # `wanted | None`
                return _converted(value, wanted)
            case ast.Name("bool") if value is None or hasattr(value, "__bool__"):
                return bool(value)
            case ast.Name("int") if hasattr(value, "__int__") and not isinstance(value, float):
                return int(value)
            case ast.Name("float") if hasattr(value, "__float__"):
                # A Scalar shows as a float, and must still tell an integer from one.
                number = value.item() if hasattr(value, "item") else value
                return number if isinstance(number, int) else float(number)
            case ast.Subscript(slice=ast.Tuple(elts=types)) if _is_sequence(value):
                return _items(value, types)
            case ast.Subscript(slice=item) if _is_sequence(value):
                return _items(value, [item] * len(value))
    return value


def _is_sequence(value: object) -> bool:
    is_other = isinstance(value, str | bytes | Mapping | torch.Tensor)
    return hasattr(value, "__getitem__") and not is_other


def _items(sequence: Any, types: list[ast.expr]) -> object:
    items = [_converted(item, to) for item, to in zip(sequence, types, strict=True)]
    is_same = isinstance(sequence, list | tuple) and all(map(operator.is_, items, sequence))
    return sequence if is_same else items
