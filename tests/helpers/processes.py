"""Child processes and threads.

Every `env` is laid over this process's environment, and a variable that is None is unset.
"""

import os
import subprocess
import sys
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def python(script):
    """The command that runs a script."""
    return [sys.executable, "-c", textwrap.dedent(script)]


def start(*command, env=None, **options):
    merged = {**os.environ, **(env or {})}
    return subprocess.Popen(
        list(map(str, command)),
        env={name: str(value) for name, value in merged.items() if value is not None},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
        **options,
    )


def _wait(process, input=None):
    with process:
        try:
            output, errors = process.communicate(input, timeout=1200)
        finally:
            process.kill()
    return subprocess.CompletedProcess(process.args, process.returncode, output, errors)


def _output(done):
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def finish(process):
    """What a started process printed. It must succeed."""
    return _output(_wait(process))


def attempt(*command, input=None, **options):
    """The status and both outputs of a command that may fail."""
    return _wait(start(*command, stdin=subprocess.PIPE, **options), input)


def run(*command, **options):
    """What a command printed. It must succeed."""
    return _output(attempt(*command, **options))


def with_mounts(commands):
    """A prefix that runs a program after `commands`, whose mounts only it will see."""
    unshare = ["unshare", "--map-root-user", "--mount"]
    return [*unshare, "sh", "-ec", f'{commands}\nexec "$@"', "sh"]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def on_new_thread(work, *arguments):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work, *arguments).result()
