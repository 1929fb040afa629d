"""A line that says what slow work is doing, in a terminal or a notebook, and then goes away."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from time import monotonic
from typing import Any, NamedTuple

_QUIET_S = 1.0
_REFRESH_S = 0.15
_STAGES = {
    "waiting": "waiting for another process",
    "reading": "reading the sources",
    "precompiling": "compiling",
    "launcher": "compiling",
}
_terminal_line = threading.Lock()  # builds in several threads would overwrite each other's
_thread = threading.local()


class Progress(NamedTuple):
    stage: str  # one of _STAGES, or a word to show, such as "linking"
    done: int  # steps of this stage
    total: int


@contextmanager
def redirected(report: Callable[[Progress], None]) -> Iterator[None]:
    """This thread's builds are part of a larger task, and report to that. It may raise."""
    before, _thread.report = getattr(_thread, "report", None), report
    try:
        yield
    finally:
        _thread.report = before


@contextmanager
def shown(
    name: str, verb: str = "Building", steps: str = "files"
) -> Iterator[Callable[[Progress], None] | None]:
    """Gives the function to which the work reports, or None if nobody is watching."""
    if outer := getattr(_thread, "report", None):
        yield outer
        return
    line = _NotebookLine() if _in_notebook() else _TerminalLine() if _on_terminal() else None
    if line is None:
        yield None
        return
    start = monotonic()
    due = start + _QUIET_S

    def report(progress: Progress) -> None:
        nonlocal due
        if (now := monotonic()) >= due:
            due = now + _REFRESH_S
            stage, done, total = progress
            count = f", {done} of {total} {steps} done" if total > 1 else ""
            line.show(f"{verb} {name}: {_STAGES.get(stage, stage)}{count} ({now - start:.1f} s)")

    try:
        yield report
    finally:
        line.erase()


def _in_notebook() -> bool:
    # A forked worker inherits the shell, but must not use its sockets.
    shell = "IPython" in sys.modules and sys.modules["IPython"].get_ipython()
    workers = sys.modules.get("multiprocessing")
    return hasattr(shell, "kernel") and not (workers and workers.parent_process())


def _on_terminal() -> bool:
    with suppress(AttributeError, OSError, ValueError):  # stderr may be None, closed or no file
        # A background job would write over the prompt.
        is_foreground = os.tcgetpgrp(sys.stderr.fileno()) == os.getpgrp()
        return is_foreground and os.environ.get("TERM") != "dumb"
    return False


class _TerminalLine:
    def __init__(self) -> None:
        self._is_ours = False

    def show(self, text: str) -> None:
        self._is_ours = self._is_ours or _terminal_line.acquire(blocking=False)
        if self._is_ours:
            self._write(text)

    def erase(self) -> None:
        if self._is_ours:
            self._write("")
            _terminal_line.release()

    @staticmethod
    def _write(text: str) -> None:
        """Leaves the cursor at the margin, so that other output replaces the line."""
        with suppress(OSError):  # a terminal that has gone must not fail the build
            width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
            print(f"\r{text[: width - 1]}\x1b[K\r", end="", file=sys.stderr, flush=True)


class _NotebookLine:
    def __init__(self) -> None:
        self._handle: Any = None

    def show(self, text: str) -> None:
        if self._handle is None:
            display = sys.modules["IPython.display"].display
            self._handle = display({"text/plain": text}, raw=True, display_id=True)
        else:
            self._handle.update({"text/plain": text}, raw=True)

    def erase(self) -> None:
        if self._handle is not None:
            self._handle.update({"text/plain": ""}, raw=True)
