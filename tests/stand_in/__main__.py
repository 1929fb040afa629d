"""Runs a command with the stand-ins in place of the CUDA runtime and driver."""

import os
import subprocess
import sys
import tempfile

from . import VARIABLE, build

with tempfile.TemporaryDirectory() as folder:
    paths = ":".join(build(folder))
    # torch opens its own libcudart by path, so a search path would not do.
    os.environ.update({"LD_PRELOAD": paths, VARIABLE: paths, "TRITON_LIBCUDA_PATH": folder})
    sys.exit(subprocess.call(sys.argv[1:]))
