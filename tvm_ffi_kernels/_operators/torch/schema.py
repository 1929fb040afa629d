"""A kernel's parameters in the language of torch.library."""

import math
from typing import Any

from ..kernel import Argument, Kernel

_TYPES = {"int": "SymInt", "dtype": "ScalarType", "device": "Device"}


def schema_of(kernel: Kernel) -> str:
    """Like `(Tensor x, Tensor(a1!) state, float eps=1e-06) -> Tensor`."""
    parameters = [f"{_type_of(each)} {each.name}" for each in kernel.inputs]
    for i, default in enumerate(reversed(kernel.defaults), 1):
        if (literal := _literal(default)) is None:
            break  # The operator object fills in the rest.
        parameters[-i] += f"={literal}"
    results = "Tensor" if len(kernel.made) == 1 else f"({', '.join('Tensor' for _ in kernel.made)})"
    return f"({', '.join(parameters)}) -> {results}"


def _type_of(argument: Argument) -> str:
    item = argument.type.removesuffix(" | None").removeprefix("list[").removesuffix("]")
    alias = f"(a{argument.position}!)" * (argument.role == "written")
    return _TYPES.get(item, item) + alias + "[]" * argument.is_list + "?" * argument.optional


def _literal(value: Any) -> str | None:
    is_number = isinstance(value, int | float) and math.isfinite(value) and abs(value) < 2**63
    return repr(value) if value is None or is_number else None
