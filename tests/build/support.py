"""Tiny projects, and a compiler that tells us what it was asked to do.

Most tests build plain C and call it through ctypes: that takes a tenth of a second.
"""

import ctypes
import os
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

import tvm_ffi_kernels as tfk

VISIBLE = '__attribute__((visibility("default")))'
GXX = shutil.which("g++")


def returning(expression, name="value", before=""):
    """A function that C and C++ compile alike."""
    return (
        f'{before}\n#ifdef __cplusplus\nextern "C"\n#endif\n'
        f"{VISIBLE} int {name}(void) {{ return {expression}; }}\n"
    )


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def write_program(path, script):
    write(path, f"#!/bin/sh\n{script}\n").chmod(0o755)
    return path


def rewrite_in_secret(path, text):
    """Changes the content, and neither the size nor the mtime."""
    before = path.stat()
    path.write_text(text)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size


def call(library, name="value"):
    return getattr(ctypes.CDLL(str(library)), name)()


def value_of(sources, **options):
    return call(tfk.build("m", sources, **options))


class Project:
    """A source that returns what its header defines."""

    def __init__(self, folder, value=1):
        self.folder = folder
        self.header = write(folder / "value.h", f"#define VALUE {value}\n")
        self.source = write(folder / "m.c", returning("VALUE", before='#include "value.h"'))
        self.script = (
            "import ctypes, tvm_ffi_kernels as tfk\n"
            f"print(ctypes.CDLL(tfk.build('m', {str(self.source)!a})).value())\n"
        )

    def set(self, value):
        rewrite_in_secret(self.header, f"#define VALUE {value}\n")

    def value(self, **options):
        return value_of(self.source, **options)


class Spy:
    """g++ behind a script that logs each stage and can run a shell command round it."""

    def __init__(self, folder):
        self.folder = folder
        self.path = write_program(
            folder / "spy",
            f"cd_={shlex.quote(str(folder))}\n"
            'case " $* " in *" -E "*) stage=read;; *" -c "*) stage=compile;; *) stage=link;; esac\n'
            'echo $stage >> "$cd_/stages"; printf "%s\\n" "$@" >> "$cd_/arguments"\n'
            'if [ -f "$cd_/before_$stage" ]; then . "$cd_/before_$stage"; fi\n'
            f'{GXX} "$@" || exit\n'
            'if [ -f "$cd_/after_$stage" ]; then . "$cd_/after_$stage"; fi',
        )

    def hook(self, when, script, once=True):
        path = self.folder / when
        write(path, (f"rm {shlex.quote(str(path))}\n" if once else "") + script + "\n")

    def take(self, log="stages"):
        """What was logged since the last call."""
        path = self.folder / log
        lines = path.read_text().splitlines() if path.exists() else []
        path.unlink(missing_ok=True)
        return lines

    def hold(self, when):
        """Makes a stage stop once, until `release`. `held` waits for that."""
        self.hook(when, 'echo $$ > "$cd_/pid.new"; mv "$cd_/pid.new" "$cd_/pid"\n' + self.WAIT)

    WAIT = 'while [ -d "$cd_" ] && [ ! -f "$cd_/go" ]; do sleep 0.05; done'

    def held(self):
        wait_until((self.folder / "pid").exists)
        return int((self.folder / "pid").read_text())

    def release(self):
        (self.folder / "go").touch()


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


def start(script, prefix=(), **environment):
    """A new Python process. A variable that is None is unset."""
    merged = {**os.environ, **environment}
    return subprocess.Popen(
        [*prefix, sys.executable, "-c", script],
        env={name: str(value) for name, value in merged.items() if value is not None},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
    )


def finish(process):
    output, errors = process.communicate(timeout=600)
    assert process.returncode == 0, errors
    return output.strip()


def run(script, prefix=(), **environment):
    return finish(start(script, prefix, **environment))


def with_mounts(commands):
    """A prefix that runs a program after `commands`, whose mounts only it will see."""
    unshare = ["unshare", "--map-root-user", "--mount"]
    return [*unshare, "sh", "-ec", f'{commands}\nexec "$@"', "sh"]


def shared_library(source, output, *flags):
    output.parent.mkdir(parents=True, exist_ok=True)
    command = [GXX, "-x", "c", "-shared", "-fPIC", "-", "-o", output, *flags]
    subprocess.run(command, input=source.encode(), check=True)
    return output


def object_file(source, output):
    output.parent.mkdir(parents=True, exist_ok=True)
    command = [GXX, "-x", "c", "-c", "-fPIC", "-", "-o", output]
    subprocess.run(command, input=source.encode(), check=True)
    return output


def dynamic_section(library):
    return subprocess.run(["readelf", "-d", library], capture_output=True, text=True).stdout
