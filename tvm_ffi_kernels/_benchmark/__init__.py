"""Checks kernels against a reference, then times them. The rest needs numpy, so it loads late."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from .report import Report

Size = TypeVar("Size")


def benchmark(
    fn: Callable[..., Any] | Mapping[str, Callable[..., Any]],
    reference: Callable[..., Any] | None = None,
    make_args: Callable[[Size], Any] | None = None,
    sizes: Iterable[Size] | None = None,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    flops: Callable[[Size], float] | None = None,
    bytes: Callable[[Size], int] | None = None,
) -> Report:
    """At each size, checks that `fn` gives what `reference` gives, and then times both.

    Args:
        fn: A kernel or any other callable, or several by name.
        reference: Returns the same results, or writes them into the same arguments. It may
            return None in place of one that is not to be checked. With none, nothing is checked.
        make_args: Given a size, returns the arguments of both, as a tuple. A kernel's `Out`
            parameters are left out.
        sizes: Numbers, shapes, or whatever else `make_args` takes.
        rtol, atol: An element passes within `atol + rtol * abs(expected)`. Left out, `rtol` suits
            the result's dtype, and `atol` is `rtol` times the result's median magnitude.
        flops: Given a size, returns the floating-point operations of one call.
        bytes: Likewise, the bytes that one call moves. Left out, the arrays give them.

    Returns:
        A report, which has `rows`, prints as a table, and has `plot()`.

    Raises:
        AssertionError: The results differ, or a kernel left part of an output unwritten.
    """
    kernels = _by_name(fn)
    optional = {"reference": reference, "flops": flops, "bytes": bytes}
    for name, value in {"make_args": make_args, **optional}.items():
        if not callable(value) and not (name in optional and value is None):
            advice = "; with no reference, pass None in its place" * (sizes is None)
            kind = type(value).__name__
            raise TypeError(f"benchmark(): {name} must be callable, got {kind}{advice}")
    assert make_args
    check_tolerances("benchmark", rtol, atol)
    if not isinstance(sizes, Iterable):
        raise TypeError(f"benchmark(): sizes must be a list, such as [{sizes or 1024!r}]")
    if not (sizes := list(sizes)):
        raise ValueError("benchmark(): sizes is empty")

    from .check import Trial
    from .report import Report, Row
    from .timing import clock_for, median_times

    rows, clocks = [], []
    for size in sizes:
        made = make_args(size)
        arguments = tuple(made) if isinstance(made, tuple | list) else (made,)
        trials: list[Trial] = []
        for name, kernel in kernels.items():
            trial = trials[0].with_kernel(kernel) if trials else Trial(kernel, reference, arguments)
            if reference is None:
                trial.survey(rtol, atol)
            elif fault := trial.check(rtol, atol):
                raise AssertionError(f"{name} at size {size}: {fault}")
            trials.append(trial)
        clock = clock_for(arguments)
        calls = [each.kernel for each in trials] + [trials[0].reference] * (reference is not None)
        times = median_times(clock, calls, Trial.reset_for(trials))
        theirs = None if reference is None else times.pop()
        for name, trial, seconds in zip(kernels, trials, times, strict=True):
            trial.put_back()
            moved = bytes(size) if bytes else trial.bytes_moved
            rows.append(Row(size, seconds, theirs, moved, name, flops(size) if flops else None))
        clocks.append(clock.description)
    reference_name = None if reference is None else _name_of(reference, "reference")
    return Report(", ".join(kernels), reference_name, "; ".join(dict.fromkeys(clocks)), (*rows,))


def check_tolerances(function: str, rtol: float | None, atol: float | None) -> None:
    for name, tolerance in (("rtol", rtol), ("atol", atol)):
        if tolerance is not None and not tolerance >= 0:
            raise ValueError(f"{function}(): {name} must be zero or more, got {tolerance}")


def _by_name(fn: Any) -> dict[str, Callable[..., Any]]:
    if callable(fn):
        return {_name_of(fn, "kernel"): fn}
    if not isinstance(fn, Mapping):
        kind = type(fn).__name__
        raise TypeError(f"benchmark(): fn must be callable, or a dict of several, got {kind}")
    if not fn:
        raise ValueError("benchmark(): fn is an empty dict")
    for name, kernel in fn.items():
        if not callable(kernel):
            kind = type(kernel).__name__
            raise TypeError(f"benchmark(): fn[{name!r}] must be callable, got {kind}")
    return {str(name): kernel for name, kernel in fn.items()}


def _name_of(function: object, fallback: str) -> str:
    name = str(getattr(function, "__name__", ""))
    return name if name.isidentifier() else fallback
