"""Arguments that the caller left out.

C++ evaluates a default at each call, so a scalar that was left out stays `OMITTED` until the kernel
runs. Only a default that gives an output's shape, or that a backward takes, is needed sooner.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

from .. import _core
from .kernel import Argument, Kernel


@dataclass(frozen=True)
class Assumed:
    """The value that a default had when a graph was traced. It is checked when the graph runs."""

    value: Any


def evaluate(kernel: Kernel, overload: int, argument: Argument) -> Any:
    """What C++ gives for the default now."""
    export = kernel.function._exports[overload]
    value: Any = NotImplemented
    if argument.position >= export.first_default:
        value = _core.default_of(export.handle, argument.position)
    if value is NotImplemented:
        raise TypeError(
            f"{kernel.name}(): an output's shape or the backward needs {argument.name}, but its "
            f"default cannot be evaluated before the call; pass {argument.name}"
        )
    return list(value) if isinstance(value, (list, tuple)) else value


def shared(kernel: Kernel, argument: Argument) -> Any:
    """The default for a tracer that cannot tell which overload will run."""
    values = [evaluate(kernel, i, argument) for i in range(len(kernel.signatures))]
    if len(set(map(repr, values))) > 1:
        raise TypeError(
            f"{kernel.name}(): an output's shape needs {argument.name}, but its overloads have "
            f"different defaults, {' and '.join(map(repr, values))}; pass {argument.name}"
        )
    return values[0]


def varying(kernel: Kernel) -> list[Argument]:
    """The scalars whose defaults may differ from one call to the next, as a seed's does.

    Compilers merge calls that have equal arguments, which calls that leave one out only seem to.
    """
    positions = _varying_positions(kernel.function)
    return [each for each in kernel.inputs if each.role == "scalar" and each.position in positions]


@cache
def _varying_positions(function: _core.Function) -> set[int]:
    positions = set()
    for export in function._exports:
        for i in range(export.first_default, len(export.parameters)):
            first, second = (_core.default_of(export.handle, i) for _ in range(2))
            if first is NotImplemented or repr(first) != repr(second):
                positions.add(i)
    return positions


def changed(kernel: Kernel, argument: Argument) -> ValueError:
    """csrc/python/xla_call.cc words this in the same way."""
    return ValueError(
        f"{kernel.name}(): the default of {argument.name} has changed since the call was traced, "
        f"and an output's shape or the backward depends on it; pass {argument.name}"
    )


def plain(value: Any) -> Any:
    return value.value if isinstance(value, Assumed) else value
