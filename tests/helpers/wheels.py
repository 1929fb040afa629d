"""Projects, environments and wheels, as their users handle them."""

import os
import shutil
import sys
import textwrap
from contextlib import chdir

from tests.helpers import ROOT
from tests.helpers.files import write_all
from tests.helpers.processes import run
from tvm_ffi_kernels import backend

PYPROJECT = """\
[build-system]
requires = ["tvm-ffi-kernels[wheel]"]
build-backend = "tvm_ffi_kernels.backend"

[project]
name = "my-kernels"
version = "0.1.0"

"""
TABLE = '[tool.tvm-ffi-kernels.modules."my_kernels.ops"]\n'


def run_outside(*command, env=None, **options):
    """The checkout is not on the command's path, unless its Python puts it there."""
    return run(*command, env={"PYTHONPATH": None, **(env or {})}, **options)


def write_project(folder, table, files):
    return write_all(
        folder, {"pyproject.toml": PYPROJECT + TABLE + textwrap.dedent(table), **files}
    )


def call_hook(name, folder, out_dir):
    with chdir(folder):
        return out_dir / getattr(backend, name)(str(out_dir))


def run_with(site, script, env=None):
    """Runs a script with this Python, with `site` as one more site-packages folder."""
    start = f"import site; site.addsitedir({str(site)!r})\n"
    return run(sys.executable, "-B", "-c", start + textwrap.dedent(script), cwd="/", env=env)


def copy_checkout(folder):
    """What a clone would hold, with the edits that are not committed yet."""
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listed.split("\0")[:-1]:
        if os.path.lexists(ROOT / name):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, folder / name, follow_symlinks=False)
    return folder


class Environment:
    """A virtual environment that holds only what is installed into it."""

    def __init__(self, folder, python=sys.executable):
        self.folder = folder
        self.python = folder / "bin" / "python"
        if not folder.exists():
            run_outside(python, "-m", "venv", "--without-pip", folder)

    def pip(self, *arguments, **options):
        environment = {"PIP_COMPILE": "false", **options.pop("env", {})}  # It doubles the time.
        command = [sys.executable, "-m", "pip", "--python", self.python, *arguments]
        return run_outside(*command, env=environment, **options)

    def run(self, script):
        return run_outside(self.python, "-c", textwrap.dedent(script), cwd="/")

    def run_bare(self, script):
        """With no program on PATH, and no folder that could be made for a cache."""
        nowhere = f"{os.devnull}/nowhere"
        variables = [f"{name}={nowhere}" for name in ("PATH", "HOME", "TMPDIR")]
        return run_outside(
            "env", "-i", *variables, self.python, "-B", "-c", textwrap.dedent(script), cwd="/"
        )
