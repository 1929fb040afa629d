"""Runs independent commands through ninja, and kills them all on an interruption."""

import os
import select
import shlex
import signal
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from .._errors import BuildError, ToolchainError
from .._machine.programs import find_ninja

_FINISHED = b"\x1etfk-step "  # ninja prints this and the step's number as each one ends
_TICK_MS = 200


class Outcome(NamedTuple):
    command: str
    succeeded: bool
    output: str


@contextmanager
def start(
    commands: Sequence[Sequence[str]],
    *,
    folder: str,
    name: str,
    jobs: int,
    environment: Mapping[str, str],
) -> Iterator[Callable[[Callable[[int], None]], list[Outcome | None]]]:
    """Gives a function that waits for the outcomes. Leaving without a call to it stops them.

    Its argument is told how many have finished. A command that was not started, as another had
    failed, has None for an outcome.
    """
    lines = [shlex.join(command) for command in commands]
    with open(f"{folder}/{name}.ninja", "wb") as file:
        for step, line in enumerate(lines):
            text = (
                f"rule r{step}\n command = exec {line.replace('$', '$$')}\n description = {step}\n"
            )
            file.write(_encode(f"{text}build step{step}: r{step}\n"))
    ninja = find_ninja()
    environment = {**environment, "NINJA_STATUS": _FINISHED.decode()}
    reader, writer = os.pipe()
    process, has_ended = 0, False

    def wait(tick: Callable[[int], None]) -> list[Outcome | None]:
        nonlocal has_ended
        output = _read_to_end(reader, process, tick)
        has_ended = True
        return _outcomes(lines, output)

    try:
        try:
            # Importing subprocess would take longer than ninja does to start.
            process = os.posix_spawn(
                ninja,
                [ninja, "-C", folder, "-f", f"{name}.ninja", f"-j{jobs}"],
                environment,
                file_actions=[(os.POSIX_SPAWN_DUP2, writer, 1), (os.POSIX_SPAWN_DUP2, writer, 2)],
                setsigdef=[signal.SIGPIPE, signal.SIGTERM],
            )
        except OSError as error:
            raise ToolchainError(f"{ninja} cannot be run: {error.strerror}") from None
        finally:
            os.close(writer)
        yield wait
    finally:
        if process and not has_ended:
            _stop(process)
        os.close(reader)


def _encode(text: str) -> bytes:
    # Under an ASCII locale, paths come out the same in UTF-8, and other text survives too.
    encoding = sys.getfilesystemencoding()
    return text.encode("utf-8" if encoding == "ascii" else encoding, "surrogateescape")


def _read_to_end(reader: int, process: int, tick: Callable[[int], None]) -> bytes:
    poller = select.poll()
    poller.register(reader, select.POLLIN)
    output, has_ended = bytearray(), False
    while True:
        tick(output.count(_FINISHED))
        if poller.poll(0 if has_ended else _TICK_MS):
            if not (chunk := os.read(reader, 1 << 16)):
                break
            output += chunk
        elif has_ended:
            break
        else:  # a child that another thread forked may hold the pipe open
            has_ended = _reap(process, os.WNOHANG)
    if not has_ended:
        _reap(process, 0)
    return bytes(output)


def _reap(process: int, options: int) -> bool:
    try:
        return os.waitpid(process, options)[0] != 0
    except ChildProcessError:  # the application ignores SIGCHLD, or has reaped it
        return True


def _stop(process: int) -> None:
    """Kills ninja and the process group that it made for each command.

    All that they write is in the work folder, so none needs a chance to clean up.
    """
    if _reap(process, os.WNOHANG):
        return
    os.kill(process, signal.SIGSTOP)  # so that it starts no more
    with suppress(ChildProcessError):
        os.waitid(os.P_PID, process, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
    for child in filter(str.isdecimal, os.listdir("/proc")):
        with suppress(OSError, IndexError), open(f"/proc/{child}/stat", "rb") as status:
            if int(status.read().rpartition(b")")[2].split()[1]) == process:
                os.killpg(int(child), signal.SIGKILL)
    with suppress(ProcessLookupError):
        os.kill(process, signal.SIGKILL)
    _reap(process, 0)


def _outcomes(commands: Sequence[str], output: bytes) -> list[Outcome | None]:
    body, _, last_words = output.rpartition(b"ninja: build stopped: ")
    if last_words.startswith(b"interrupted"):
        raise BuildError("the build was interrupted by a signal")
    outcomes: list[Outcome | None] = [None] * len(commands)
    for report in (body or output).split(_FINISHED)[1:]:
        step, _, text = report.partition(b"\n")
        failed = text.startswith(b"FAILED: ")
        if failed:  # ninja repeats the command
            text = text.split(b"\n", 2)[2]
        outcomes[int(step)] = Outcome(commands[int(step)], not failed, os.fsdecode(text))
    if None in outcomes and all(outcome.succeeded for outcome in outcomes if outcome):
        said = os.fsdecode(output).rstrip().rpartition("\n")[2]
        said = said if said.startswith("ninja: ") and "Entering" not in said else "it was killed"
        raise ToolchainError(f"ninja stopped before the build was done: {said}")
    return outcomes
