"""Times contenders side by side."""

from __future__ import annotations

import statistics
import timeit
from collections.abc import Mapping
from typing import Any

# A case's title, and seconds by contender, ours first.
Row = tuple[str, dict[str, float]]

_ROUNDS = 21
_ROUND_SECONDS = 0.01


def per_call(contenders: Mapping[str, tuple[str, dict[str, Any]]]) -> dict[str, float]:
    """The median seconds that each statement takes, given its namespace.

    The contenders take turns in short rounds, so a slow spell of the machine hits them alike.
    """
    timers = {name: timeit.Timer(code, globals=names) for name, (code, names) in contenders.items()}
    counts = {name: _calls_per_round(timer) for name, timer in timers.items()}
    samples: dict[str, list[float]] = {name: [] for name in timers}
    for _ in range(_ROUNDS):
        for name, timer in timers.items():
            samples[name].append(timer.timeit(counts[name]) / counts[name])
    return {name: statistics.median(seconds) for name, seconds in samples.items()}


def _calls_per_round(timer: timeit.Timer) -> int:
    timer.timeit(1)  # A first call may compile, import or fault pages in.
    count = 1
    while timer.timeit(count) < _ROUND_SECONDS:
        count *= 2
    return count
