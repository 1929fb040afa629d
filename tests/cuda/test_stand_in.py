"""Real nvcc output against stand-ins for the CUDA libraries, and against no driver at all."""

import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

FOLDER = Path(__file__).with_name("stand_in")
pytestmark = pytest.mark.nvcc


@pytest.mark.parametrize("checks", sorted(path.name for path in FOLDER.glob("check_*.py")))
def test_with_stand_ins(checks, tmp_path):
    if checks == "check_cupy.py" and not find_spec("cupy"):
        pytest.skip("cupy is not installed")
    # Without the conftest.py above, the child keeps this run's cache.
    options = [f"--confcutdir={FOLDER}", f"--basetemp={tmp_path}/base", "-pno:cacheprovider", "-q"]
    command = [sys.executable, "-m", "pytest", *options, FOLDER / checks]
    done = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr


def test_cpu_functions_run_with_no_gpu_and_cuda_ones_say_why_not(run_python):
    output = run_python(
        """
        import sys
        sys.path.insert(0, sys.argv[1])
        import library, numpy, producers

        mod, Tensor = library.load(), producers.framework(0)
        print(mod.copy(numpy.ones(2, "float32")), mod.host_only(1))
        for call in lambda: mod.copy(Tensor(), Tensor()), mod.of_nothing, lambda: mod.make(1):
            try:
                call()
            except RuntimeError as error:
                print(str(error).splitlines()[0])
        print(mod.host_only(2))
        """,
        FOLDER,
        env={"CUDA_VISIBLE_DEVICES": ""},
    ).splitlines()
    assert (output[0], output[4]) == ("[1. 1.] 2", "3")
    assert output[1].startswith("copy(): cannot switch to the tensors' device: ")
    assert output[2].startswith("of_nothing(): launch failed: ")
    assert re.match("the CUDA driver is needed|CUDA could not start", output[3])
