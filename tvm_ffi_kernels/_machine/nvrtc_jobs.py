"""Hands compiles to NVRTC, which runs in worker processes that are kept for the next compile.

It cannot run in this one: while it parses, it takes over SIGINT and SIGTERM, and answers them with
exit(4). Ctrl-C would end a notebook's kernel.
"""

import atexit
import marshal
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

from .._errors import ToolchainError, with_remedy
from . import arch
from .nvrtc import INSTALL_NVRTC, Installation

_SCRIPT = os.path.join(os.path.dirname(os.path.abspath(__file__)), "nvrtc_worker.py")
_TICK_MILLISECONDS = 100
_IDLE_SECONDS = 120  # Then a worker ends. It is given work only in the first half of that time.


class Result(NamedTuple):
    succeeded: bool
    log: str  # Given --ptxas-options=-v, it has ptxas's report as nvcc prints it.
    cubin: bytes = b""  # empty for a compute_ architecture
    ptx: bytes = b""  # without a final NUL
    lowered_names: tuple[str, ...] = ()  # the symbol of each name expression


class _Worker:
    def __init__(self, installation: Installation) -> None:
        self.installation = installation
        self.idle_since = time.monotonic()
        arguments = [installation.builtins, installation.library, str(_IDLE_SECONDS)]
        try:
            self.process = subprocess.Popen(
                [sys.executable, "-I", "-S", _SCRIPT, *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                process_group=0,  # out of reach of the terminal's Ctrl-C
            )
        except OSError as error:
            raise ToolchainError(f"{sys.executable} cannot be run: {error.strerror}") from None
        assert self.process.stdin and self.process.stdout
        self._requests, self._answers = self.process.stdin, self.process.stdout
        _workers.add(self)

    def send(self, request: dict[str, Any] | None) -> None:
        try:
            self._requests.write(marshal.dumps(request))
            self._requests.flush()
        except BrokenPipeError:
            pass  # Its answer says why.
        except BaseException:
            self.end()
            raise

    def receive(self, tick: Callable[[], object] | None = None) -> Any:
        try:
            (poll := select.poll()).register(self._answers, select.POLLIN)
            while not poll.poll(_TICK_MILLISECONDS):
                if tick:
                    tick()
            answer = marshal.load(self._answers)
        except EOFError:
            status = self.process.wait()
            self.end()
            cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            problem = f"{self.installation.library} stopped: {cause}"
            raise with_remedy(ToolchainError, problem, 'try cuda_compiler="nvcc"') from None
        except BaseException:
            self.end()
            raise
        if isinstance(answer, str):
            self.end()
            problem = f"{self.installation.library} does not work: {answer}"
            raise with_remedy(ToolchainError, problem, f"reinstall it, or run {INSTALL_NVRTC}")
        self.idle_since = time.monotonic()
        _idle.append(self)
        return answer

    def end(self) -> None:
        self.process.kill()
        self.process.wait()
        self._answers.close()
        with suppress(BrokenPipeError):
            self._requests.close()
        _workers.discard(self)


_workers: set[_Worker] = set()
_idle: list[_Worker] = []


class Job:
    """A compile that is under way. Wait for it, or cancel it."""

    def __init__(self, worker: _Worker) -> None:
        self._worker = worker
        self._result: Result | None = None

    def wait(self, tick: Callable[[], object] | None = None) -> Result:
        """An exception, from Ctrl-C or from `tick`, ends the compile."""
        if self._result is None:
            self._result = Result(**self._worker.receive(tick))
        return self._result

    def cancel(self) -> None:
        """Does nothing once `wait` has returned."""
        if self._result is None and self._worker not in _idle:
            self._worker.end()


def start(
    installation: Installation,
    text: bytes,
    label: str,
    options: Sequence[str],
    name_expressions: Sequence[str] = (),
) -> Job:
    """`label` is the text's name in messages."""
    if installation.version >= (12, 9):
        options = [*options, "--no-cache"]  # The cache is the driver's, which it would start.
    try:
        folder = os.getcwd()
    except FileNotFoundError:
        folder = "/"
    request = {
        "folder": folder,
        "text": text.replace(b"\0", b" "),  # It would stop at a NUL, where compilers read on.
        "label": os.fsencode(label),
        "options": [os.fsencode(each) for each in options],
        "expressions": [os.fsencode(each) for each in name_expressions],
    }
    (worker := _take(installation)).send(request)
    return Job(worker)


def warm_up(installation: Installation) -> None:
    """Has NVRTC loaded while the caller prepares its text."""
    _idle.append(_take(installation))


@cache
def known_archs(installation: Installation) -> tuple[str, ...]:
    """The architectures that it can build for, oldest first."""
    (worker := _take(installation)).send(None)
    return arch.parse(worker.receive())


def _take(installation: Installation) -> _Worker:
    with suppress(IndexError):
        while worker := _idle.pop():
            is_recent = time.monotonic() - worker.idle_since < _IDLE_SECONDS / 2
            if is_recent and worker.installation == installation and worker.process.poll() is None:
                return worker
            worker.end()
    return _Worker(installation)


@atexit.register
def _end_workers() -> None:
    for worker in list(_workers):
        worker.end()


def _disown_workers() -> None:
    # They are not this process's children, so `poll` takes them for ended, and none is killed.
    for worker in _workers:
        worker.process.poll()
    while _idle:
        _idle.pop().end()
    _workers.clear()


os.register_at_fork(after_in_child=_disown_workers)
