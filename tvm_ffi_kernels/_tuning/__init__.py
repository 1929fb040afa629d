"""Tuned functions. Each part imports only those above it, and none is imported until it is used.

    warning     warnings that name the caller's line
    space       the choices
    calls       a call, as the native side describes it
    candidates  from a choice to the function that runs it
    keys        which calls share a winner
    results     what a search found, and the files that keep it
    stores      where a function's results are looked for
    ranking     the order in which a call tries the candidates
    report      what `tune` returns; `plot` draws it
    copies      the arguments on which trials run
    reference   how the user's reference is called
    search      builds, checks and times the candidates
    tuner       what the native function, the operators and pickles ask

csrc/python/tuned.h keeps each answer, so Python runs once for each kind of call.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, cast

from .. import _core
from .._benchmark import check_tolerances

if TYPE_CHECKING:
    from .report import Report

    class TunedFunction(_core.Function):  # type: ignore[misc]
        def tune(self, *args: Any, **kwargs: Any) -> Report: ...


def autotune(
    fn: _core.Function,
    space: Mapping[str, Iterable[Any]] | Iterable[Mapping[str, Any]],
    *,
    key: str | Iterable[str] | None = None,
    where: Callable[..., object] | None = None,
    reference: Callable[..., Any] | None = None,
    results: str | os.PathLike[str] | None = None,
    rtol: float | None = None,
    atol: float | None = None,
) -> TunedFunction:
    """A function that runs the fastest candidate. The first call of each key checks and times all.

    Args:
        fn: A kernel.
        space: The values to try for each template argument or scalar parameter, or a list of
            choices, each a dict.
        key: The sizes and scalars whose exact values tell calls apart. Left out: every named size,
            rounded. The device's model, the dtypes and the other template arguments always count.
        where: Takes some of a choice's names as keywords, and says whether to try it.
        reference: Gives the right results, as for `benchmark`. A candidate that differs is dropped.
            Left out, the candidates must agree with each other.
        results: A JSON file that keeps the winners, beside the cache. It can be committed.
        rtol, atol: As for `benchmark`.

    Returns:
        A kernel. Its `tune(*args)` tunes now, changes no argument, and returns a report.
    """
    from .space import Space
    from .stores import code_digest
    from .tuner import Settings, Tuner

    if not isinstance(fn, _core.Function):
        advice = "; tune the kernel, and give that to op()" * hasattr(fn, "_kernel")
        raise TypeError(f"autotune(): fn must be a kernel, got {type(fn).__name__}{advice}")
    if fn._tuner:
        raise TypeError(f"autotune(): {fn.__name__} is tuned already; put all names in one space")
    for name, value in (("where", where), ("reference", reference)):
        if value is not None and not callable(value):
            raise TypeError(f"autotune(): {name} must be callable, got {type(value).__name__}")
    if not isinstance(results, str | os.PathLike | None):
        raise TypeError(f"autotune(): results must be a path, got {type(results).__name__}")
    if not isinstance(key, Iterable | None):
        raise TypeError(f"autotune(): key must be a list of names, got {type(key).__name__}")
    check_tolerances("autotune", rtol, atol)
    settings = Settings(
        code_digest(fn._module),
        None if key is None else (key,) if isinstance(key, str) else tuple(key),
        None if rtol is None else float(rtol),
        None if atol is None else float(atol),
        reference,
        None if results is None else os.path.abspath(os.path.expanduser(results)),
    )
    return cast("TunedFunction", Tuner(fn, Space(fn, space, where), settings).function)


def restore(version: int, function: Any, *state: Any) -> Any:
    """Pickles name this function, so it may not move."""
    if not isinstance(function, _core.Function):  # It cannot run here, but may be sent on.
        stranded = function.with_fixed(function._fixed)
        stranded.tune = function
        stranded.__reduce__ = lambda: (restore, (version, function, *state))
        return stranded
    from .tuner import Tuner

    return Tuner.restored(version, function, *state).function
