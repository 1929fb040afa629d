"""Many instances that are built at once, to be tried. The module does not keep them."""

import copy
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from typing import Any

from ..._errors import BuildError, ToolchainError
from ..._machine.jobs import job_limit
from ..._ui.progress import redirected
from ..exports import Instance
from .family import Family
from .selection import Option

# Most of a small compile is spent before the first instance, but one error fails all of a unit's.
_MOST_IN_A_UNIT = 12
_BYTES_PER_JOB = 1 << 30
_TICK_S = 0.1

Report = Callable[[int, int], None]
"""Takes how many instances are done, and of how many."""


class TrialFamily(Family):
    """Starts with what `family` has built, and adds nothing to it."""

    def __init__(self, family: Family) -> None:
        vars(self).update(vars(family), _built=dict(family._built))
        self._errors: dict[Instance, Exception] = {}
        self.is_hindered = False  # Another machine might build what this one could not.

    def build(self, option: Option, is_capturing: bool = False) -> None:
        if option.instance in self._errors:
            raise copy.copy(self._errors[option.instance])  # A traceback holds the call's tensors.
        self.is_hindered |= bool(option.instance) and self._instances is None
        super().build(option, is_capturing)

    def build_all(self, options: Iterable[Option], may_share_units: bool, report: Report) -> None:
        """In parallel. `build` then raises the error of each that failed."""
        wanted = (each.instance for each in options if each.instance)
        instances = [each for each in dict.fromkeys(wanted) if each not in self._errors]
        if not instances or self._instances is None:
            return
        jobs, done, is_over = job_limit(_BYTES_PER_JOB), 0, threading.Event()

        def stop_if_over(_: object) -> None:
            if is_over.is_set():
                raise KeyboardInterrupt

        def load(batch: Sequence[Instance]) -> Any:
            with redirected(stop_if_over):
                return self._instances.load_apart(batch)

        pool = ThreadPoolExecutor(jobs, "tfk-build")
        try:
            batches = _batches(instances, jobs, _MOST_IN_A_UNIT if may_share_units else 1)
            running = {pool.submit(load, batch): batch for batch in batches}
            while running:
                for future in wait(running, _TICK_S, FIRST_COMPLETED).done:
                    batch = running.pop(future)
                    try:
                        self._add(batch, future.result())
                    except (BuildError, ToolchainError) as error:
                        if middle := len(batch) // 2:
                            halves = batch[:middle], batch[middle:]
                            running |= {pool.submit(load, half): half for half in halves}
                            continue
                        self._note_error(batch[0], error)
                    done += len(batch)
                report(done, len(instances))
        finally:
            is_over.set()
            pool.shutdown(cancel_futures=True)

    def _add(self, batch: Sequence[Instance], module: Any) -> None:
        # A library that is built from one source alone numbers it 0.
        held = {each.held._replace(unit=0): each for each in module.__tfk__.held}
        for instance in batch:
            self._built[instance] = held.get(instance._replace(unit=0))

    def _note_error(self, instance: Instance, error: Exception) -> None:
        self.is_hindered |= isinstance(error, ToolchainError)
        self._errors[instance] = BuildError(f"{self._subject(instance)} cannot be built: {error}")
        vars(self._errors[instance]).update(vars(error))


def _batches(instances: Sequence[Instance], jobs: int, most: int) -> Iterator[Sequence[Instance]]:
    """As many for each job. Neighbours cost about the same, so they go to different batches."""
    by_unit = defaultdict(list)
    for each in instances:
        by_unit[each.unit].append(each)
    for group in by_unit.values():
        count = min(len(group), -(-len(group) // (jobs * most)) * jobs)
        yield from (group[start::count] for start in range(count))
