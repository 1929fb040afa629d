"""Times calls, on a CPU's clock or a GPU's."""

import gc
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from statistics import median
from time import perf_counter
from typing import Any, NamedTuple, Protocol

from . import arrays

Call = Callable[[], object]

_WARM_UP_S = 0.025
_ROUNDS = 5
_ROUND_S = 0.02
_BATCH_S = 50e-6  # long enough that reading the clock is a small part of it
# For each round of a race: how far behind the leader a call may be, and its seconds if it is not.
# They are short, so that a slow spell of the machine meets all calls alike.
_HEATS = ((math.inf, 0.001), (8, 0.001), (2.5, 0.001), (1.6, 0.002), *[(1.2, 0.002)] * 8)
_FLUSH_BYTES = 256 << 20  # several times any GPU's last cache


class Clock(Protocol):
    description: str

    def samples(self, call: Call, reset: Call | None, seconds: float) -> list[float]:
        """The time of one call, measured at least once, and again for about `seconds`."""


def clock_for(arguments: tuple[Any, ...]) -> Clock:
    found = [each for each in arrays.leaves(arguments) if arrays.framework_of(each)]
    for array in found:
        if (gpu := arrays.gpu_of(array)) is not None:
            if arrays.framework_of(array) == "jax":
                return _JaxClock(gpu)
            return _TorchEvents(gpu) if arrays.framework_of(array) == "torch" else _CupyEvents(gpu)
    return _JaxClock(None) if "jax" in map(arrays.framework_of, found) else _WallClock()


def median_times(
    clock: Clock, calls: Sequence[Call], reset: Call | None, tick: Call = lambda: None
) -> list[float]:
    """The calls take turns, so that a change in the machine's load or clock rate meets them all."""
    times: list[list[float]] = [[] for _ in calls]
    with _collector_off():
        for call in calls:
            clock.samples(call, reset, _WARM_UP_S)
        for _ in range(_ROUNDS):
            for call, own in zip(calls, times, strict=True):
                own += clock.samples(call, reset, _ROUND_S)
                gc.collect(0)
                tick()
    return [median(own) for own in times]


class Raced(NamedTuple):
    """Compares as better if it is less. Only times from the same rounds are comparable."""

    rounds_missed: int
    least_seconds: float
    seconds: float  # the median


def race(clock: Clock, calls: Sequence[Call], reset: Call | None, tick: Call) -> list[Raced]:
    """Rough times of many calls, which have run before. Clear losers drop out early.

    A disturbance only adds time, so a call's best time decides that, and never its only one.
    """
    times: list[list[float]] = [[] for _ in calls]
    running, missed = list(range(len(calls))), [len(_HEATS)] * len(calls)
    with _collector_off():
        for margin, seconds in _HEATS:
            if times[0]:
                limit = margin * min(median(times[i]) for i in running)
                running = [i for i in running if len(times[i]) == 1 or min(times[i]) <= limit]
            for i in running:
                times[i] += clock.samples(calls[i], reset, seconds)
                missed[i] -= 1
                gc.collect(0)
                tick()
    return list(map(Raced, missed, map(min, times), map(median, times)))


@contextmanager
def _collector_off() -> Iterator[None]:
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            gc.enable()


class _WallClock:
    description = "CPU, wall clock"

    def samples(self, call: Call, reset: Call | None, seconds: float) -> list[float]:
        times, batch = [], 1
        deadline = perf_counter() + seconds
        while True:
            if reset:
                reset()
            repeats = range(batch)
            start = perf_counter()
            for _ in repeats:
                call()
            end = perf_counter()
            times.append((end - start) / batch)
            if end >= deadline:
                return times
            if not reset:
                batch = math.ceil(_BATCH_S / max(times[-1], 1e-8))


class _JaxClock(_WallClock):
    """jax returns before its work is done, and has no events."""

    def __init__(self, gpu: Any) -> None:
        self._gpu = gpu
        if gpu is not None:
            self.description = f"{gpu.device_kind}, wall clock, cold cache"

    def samples(self, call: Call, reset: Call | None, seconds: float) -> list[float]:
        jax = sys.modules["jax"]

        def reset_and_flush() -> None:
            if reset:
                reset()
            jax.numpy.zeros(_FLUSH_BYTES, "uint8", device=self._gpu).block_until_ready()

        before = reset if self._gpu is None else reset_and_flush
        return super().samples(lambda: jax.block_until_ready(call()), before, seconds)


class _Events:
    """Events on the framework's current stream, round each call.

    Overwriting a large buffer first empties the cache. It also keeps the GPU busy while Python
    makes the launch, so that the events time the kernel rather than the wait for it.
    """

    _QUEUED = 8  # calls between two waits for the GPU

    def __init__(self, name: str, device: Any, flush: Call, new_event: Callable[[], Any]) -> None:
        self.description = f"{name}, CUDA events, cold cache"
        self._device = device
        self._flush = flush
        self._new_event = new_event

    def _milliseconds(self, start: Any, end: Any) -> float:
        raise NotImplementedError

    def samples(self, call: Call, reset: Call | None, seconds: float) -> list[float]:
        times: list[float] = []
        deadline = perf_counter() + seconds
        with self._device:
            while not times or perf_counter() < deadline:
                count = self._QUEUED if times and times[-1] * self._QUEUED < seconds else 1
                pairs = [(self._new_event(), self._new_event()) for _ in range(count)]
                for start, end in pairs:
                    if reset:
                        reset()
                    self._flush()
                    start.record()
                    call()
                    end.record()
                pairs[-1][1].synchronize()
                times += [self._milliseconds(*pair) / 1000 for pair in pairs]
        return times


class _TorchEvents(_Events):
    def __init__(self, gpu: Any) -> None:
        torch = sys.modules["torch"]
        buffer = torch.empty(_FLUSH_BYTES, dtype=torch.uint8, device=gpu)
        super().__init__(
            torch.cuda.get_device_name(gpu),
            torch.cuda.device(gpu),
            buffer.zero_,
            lambda: torch.cuda.Event(enable_timing=True),
        )

    def _milliseconds(self, start: Any, end: Any) -> float:
        return float(start.elapsed_time(end))


class _CupyEvents(_Events):
    def __init__(self, gpu: Any) -> None:
        cupy = sys.modules["cupy"]
        with gpu:
            buffer = cupy.empty(_FLUSH_BYTES, "uint8")
        name = cupy.cuda.runtime.getDeviceProperties(gpu.id)["name"].decode()
        super().__init__(name, gpu, lambda: buffer.fill(0), cupy.cuda.Event)

    def _milliseconds(self, start: Any, end: Any) -> float:
        return float(sys.modules["cupy"].cuda.get_elapsed_time(start, end))
