import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.helpers.processes import attempt, python
from tvm_ffi_kernels._ui import progress

BUILD = """
import fcntl, os, sys, termios
if os.isatty(2):
    fcntl.ioctl(2, termios.TIOCSCTTY, 0)
import tvm_ffi_kernels as tfk
from tvm_ffi_kernels._ui import progress
progress._QUIET_S = 0
tfk.load_inline("slow", "void f() {}", functions="f", build_directory=sys.argv[1])
"""


def on_a_terminal(folder):
    ours, theirs = pty.openpty()
    command, environment = [sys.executable, "-c", BUILD, folder], {**os.environ, "TERM": "xterm"}
    child = subprocess.Popen(command, stderr=theirs, env=environment, start_new_session=True)
    os.close(theirs)
    output = b""
    with suppress(OSError):  # how a terminal says that its other end is closed
        while chunk := os.read(ours, 4096):
            output += chunk
    os.close(ours)
    assert child.wait() == 0, output
    return output.decode()


def test_a_terminal_gets_a_line_that_is_erased_and_nothing_when_cached(tmp_path):
    output = on_a_terminal(tmp_path)
    assert output.startswith("\rBuilding slow: ") and output.endswith("\r\x1b[K\r")
    assert "\n" not in output
    assert on_a_terminal(tmp_path) == ""


def test_a_pipe_gets_nothing(tmp_path):
    done = attempt(*python(BUILD), tmp_path)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


def test_the_first_second_is_silent_and_a_failure_erases_the_line(monkeypatch):
    written, times = [], iter([10, 10.9, 11.2, 11.21, 13])
    monkeypatch.setattr(progress, "_on_terminal", lambda: True)
    monkeypatch.setattr(progress, "monotonic", lambda: next(times))
    monkeypatch.setattr(progress._TerminalLine, "_write", staticmethod(written.append))
    with pytest.raises(KeyError), progress.shown("ops") as report:
        for state in [("reading", 0, 1), *[("compiling", 1, 3)] * 2, ("linking", 0, 1)]:
            report(state)
        raise KeyError
    assert written == [
        "Building ops: compiling, 1 of 3 files done (1.2 s)",
        "Building ops: linking (3.0 s)",
        "",
    ]
