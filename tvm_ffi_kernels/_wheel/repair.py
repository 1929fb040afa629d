"""auditwheel, which bundles the shared libraries that a wheel links and grants its tag."""

import os
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Collection, Sequence

from .._build import copy_into_place
from .._errors import BuildError

_FIXED_TIME = "1580601600"  # What hatchling gives its files, unless SOURCE_DATE_EPOCH is set.


def repair(
    wheel: str, library_folders: Sequence[str], excluded: Collection[str], out_dir: str
) -> str:
    """Returns the path of the manylinux wheel, which appears in `out_dir` whole or not at all."""
    search_path = [*library_folders, os.environ.get("AUDITWHEEL_LD_LIBRARY_PATH")]
    environment = {
        **os.environ,
        "SOURCE_DATE_EPOCH": os.environ.get("SOURCE_DATE_EPOCH") or _FIXED_TIME,
        "AUDITWHEEL_LD_LIBRARY_PATH": ":".join(filter(None, search_path)),
        # pip put patchelf beside this Python, whose environment may not be activated.
        "PATH": ":".join([sysconfig.get_path("scripts"), *os.get_exec_path()]),
        "PYTHONPATH": ":".join(sys.path),
    }
    with tempfile.TemporaryDirectory(prefix="tfk-repair-") as scratch:
        command = [sys.executable, "-P", "-m", "auditwheel", "repair", "-w", scratch, wheel]
        command += [f"--exclude={name}" for name in sorted(excluded)]
        # The modes of the files that it makes end up in the wheel.
        run = subprocess.run(command, env=environment, umask=0o022, capture_output=True)
        if run.returncode != 0:
            reason = os.fsdecode(run.stderr).strip().rpartition("\n")[2]
            raise BuildError(f"auditwheel cannot make a manylinux wheel of this: {reason}")
        (name,) = os.listdir(scratch)
        target = os.path.abspath(os.path.join(out_dir, name))
        copy_into_place(f"{scratch}/{name}", target)
    return target
