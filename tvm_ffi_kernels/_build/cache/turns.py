"""One process at a time does a piece of work, and the others wait for what it leaves."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from ..._ui.progress import Progress
from .entries import Cache, modified
from .inputs import read

_LONG_WAIT_S = 5
_STALLED_S = 30  # a holder that has shown no sign of life for this long is stopped or stuck


@contextmanager
def turn(
    cache: Cache, name: str, task: str, progress: Callable[[Progress], None] | None
) -> Iterator[Callable[[Progress], None]]:
    """Waits while another holds `name`. Gives the function that reports progress.

    `task` is for messages, such as "building ops".
    """
    sign = f"{cache.scratch}/{name}.builder"  # says who holds it; its mtime is a heartbeat
    locks = cache.locks()
    start = last_change = time.monotonic()
    heartbeat, has_spoken = 0.0, False

    def report(state: Progress) -> None:
        with suppress(OSError):
            os.utime(sign)
        if progress:
            progress(state)

    while not (is_ours := locks.claim(name)):
        now = time.monotonic()
        if (latest := modified(sign)) != heartbeat:
            heartbeat, last_change = latest, now
        if now - last_change > _STALLED_S:
            log(f"{_holder(sign)} has stalled in {task}; {task.split()[0]} it here")
            break
        if now - start > _LONG_WAIT_S and not has_spoken:
            log(f"waiting for {_holder(sign)}, which is {task}")
            has_spoken = True
        if progress:
            progress(Progress("waiting", 0, 1))
        time.sleep(min(0.01 + (now - start) / 50, 0.2))
    try:
        with suppress(OSError), open(sign, "wb") as file:
            file.write(os.fsencode(f"process {os.getpid()} on {os.uname().nodename}"))
        yield report
    finally:
        if is_ours:
            with suppress(OSError):
                os.unlink(sign)
            locks.release(name)


def _holder(sign: str) -> str:
    with suppress(OSError):
        return os.fsdecode(read(sign)) or "another process"
    return "another process"


def log(message: str) -> None:
    import logging

    logging.getLogger("tvm_ffi_kernels").warning("%s", message)
