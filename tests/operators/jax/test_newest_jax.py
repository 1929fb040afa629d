"""jax 0.11 needs Python 3.12, so it gets an environment of its own."""

import shutil
import subprocess

import pytest

from tests.optional_programs import path_of

from ..support import HERE


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-3000:]


@pytest.mark.network
@pytest.mark.needs("python3.12")
def test_the_jax_tests_pass_with_jax_0_11(tmp_path):
    root, source = HERE.parents[1], tmp_path / "source"
    leftovers = shutil.ignore_patterns(".*", "build", "*.egg-info", "*.so", "*.a", "__pycache__")
    shutil.copytree(root, source, symlinks=True, ignore=leftovers)
    run(path_of("python3.12"), "-m", "venv", "environment", cwd=tmp_path)
    python = tmp_path / "environment" / "bin" / "python"
    run(
        python, "-m", "pip", "install", "jax==0.11.*", "pytest", "hypothesis", "-e", ".", cwd=source
    )
    tests = [f"tests/operators/jax/test_{name}.py" for name in ("operator", "xla_abi")]
    run(python, "-m", "pytest", "-q", "--basetemp", tmp_path / "inner", *tests, cwd=source)
