"""Projects, environments and wheels, as their users handle them."""

import os
import shutil
import subprocess
import sys
import textwrap
import zipfile
from contextlib import chdir
from pathlib import Path

from tvm_ffi_kernels import backend

CHECKOUT = Path(__file__).resolve().parents[2]
PYPROJECT = """\
[build-system]
requires = ["tvm-ffi-kernels[wheel]"]
build-backend = "tvm_ffi_kernels.backend"

[project]
name = "my-kernels"
version = "0.1.0"

"""
TABLE = '[tool.tvm-ffi-kernels.modules."my_kernels.ops"]\n'


def run(*command, cwd=None, env=None, umask=-1):
    """What a command printed. The checkout is not on its path, unless its Python puts it there."""
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env={**inherited, **{name: str(value) for name, value in (env or {}).items()}},
        umask=umask,
        capture_output=True,
        text=True,
        timeout=1200,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def project(folder, table, files):
    return write(folder, {"pyproject.toml": PYPROJECT + TABLE + textwrap.dedent(table), **files})


def call_hook(name, folder, out_dir):
    with chdir(folder):
        return out_dir / getattr(backend, name)(str(out_dir))


def unpack(wheel, folder):
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
    return folder


def names_in(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return sorted(name for name in archive.namelist() if not name.endswith("/"))


def run_with(site, script, env=None):
    """Runs a script with this Python, with `site` as one more site-packages folder."""
    start = f"import site; site.addsitedir({str(site)!r})\n"
    return run(sys.executable, "-B", "-c", start + textwrap.dedent(script), cwd="/", env=env)


def copy_checkout(folder):
    """What a clone would hold, with the edits that are not committed yet."""
    listed = run(
        "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=CHECKOUT
    )
    for name in listed.split("\0")[:-1]:
        if os.path.lexists(CHECKOUT / name):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(CHECKOUT / name, folder / name, follow_symlinks=False)
    return folder


class Environment:
    """A virtual environment that holds only what is installed into it."""

    def __init__(self, folder, python=sys.executable):
        self.folder = folder
        self.python = folder / "bin" / "python"
        if not folder.exists():
            run(python, "-m", "venv", "--without-pip", folder)

    def pip(self, *arguments, **options):
        environment = {"PIP_COMPILE": "false", **options.pop("env", {})}  # It doubles the time.
        command = [sys.executable, "-m", "pip", "--python", self.python, *arguments]
        return run(*command, env=environment, **options)

    def run(self, script):
        return run(self.python, "-c", textwrap.dedent(script), cwd="/")

    def run_bare(self, script):
        """With no program on PATH, and no folder that could be made for a cache."""
        nowhere = f"{os.devnull}/nowhere"
        variables = [f"{name}={nowhere}" for name in ("PATH", "HOME", "TMPDIR")]
        return run(
            "env", "-i", *variables, self.python, "-B", "-c", textwrap.dedent(script), cwd="/"
        )
