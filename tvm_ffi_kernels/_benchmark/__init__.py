"""Checks a kernel against a reference, then times both. The rest needs numpy, so it loads late."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from .report import Report

Size = TypeVar("Size")


def benchmark(
    fn: Callable[..., Any],
    reference: Callable[..., Any],
    make_args: Callable[[Size], Any],
    sizes: Iterable[Size],
    *,
    rtol: float | None = None,
    atol: float | None = None,
) -> Report:
    """At each size, checks that `fn` gives what `reference` gives, and then times both.

    Args:
        fn: A kernel, or any other callable.
        reference: Returns the same results, or writes them into the same arguments. It may
            return None in place of one that is not to be checked.
        make_args: Given a size, returns the arguments of both, as a tuple. A kernel's `Out`
            parameters are left out.
        sizes: Numbers, shapes, or whatever else `make_args` takes.
        rtol, atol: An element passes within `atol + rtol * abs(expected)`. Left out, `rtol` suits
            the result's dtype, and `atol` is `rtol` times the result's median magnitude.

    Returns:
        A report, which has `rows`, prints as a table, and has `plot()`.

    Raises:
        AssertionError: The results differ, or the kernel left part of an output unwritten.
    """
    for name, value in (("fn", fn), ("reference", reference), ("make_args", make_args)):
        if not callable(value):
            raise TypeError(f"benchmark(): {name} must be callable, got {type(value).__name__}")
    for name, tolerance in (("rtol", rtol), ("atol", atol)):
        if tolerance is not None and not tolerance >= 0:
            raise ValueError(f"benchmark(): {name} must be zero or more, got {tolerance}")
    if not isinstance(sizes, Iterable):
        raise TypeError(f"benchmark(): sizes must be a list, such as [{sizes!r}]")
    if not (sizes := list(sizes)):
        raise ValueError("benchmark(): sizes is empty")

    from .check import Trial
    from .report import Report, Row
    from .timing import clock_for, median_times

    name, rows, clocks = _name_of(fn, "kernel"), [], []
    for size in sizes:
        made = make_args(size)
        trial = Trial(fn, reference, tuple(made) if isinstance(made, tuple | list) else (made,))
        if fault := trial.check(rtol, atol):
            raise AssertionError(f"{name} at size {size}: {fault}")
        clock = clock_for(trial.arguments)
        seconds, reference_seconds = median_times(clock, trial.calls, trial.reset)
        trial.put_back()
        rows.append(Row(size, seconds, reference_seconds, trial.bytes_moved))
        clocks.append(clock.description)
    return Report(
        name, _name_of(reference, "reference"), "; ".join(dict.fromkeys(clocks)), (*rows,)
    )


def _name_of(function: object, fallback: str) -> str:
    name = str(getattr(function, "__name__", ""))
    return name if name.isidentifier() else fallback
