import os
import re
import sys
from pathlib import Path

import pytest

from tests.helpers.files import unpack
from tests.helpers.processes import run

PROJECTS_TESTS = ["test_scale_matches_numpy", "test_another_dtype_is_refused"]


@pytest.fixture(params=[False, pytest.param(True, marks=pytest.mark.nvcc)], ids=["cpu", "cuda"])
def cuda(request):
    return request.param


@pytest.fixture
def wheel(cli, once, cuda):
    """Of a new project, as it is."""

    def fill(folder):
        assert cli("new", folder / "My-Kernels", *["--cuda"] * cuda).status == 0
        options = ["--wheel", "--no-isolation", "--skip-dependency-check"]
        run(sys.executable, "-m", "build", *options, folder / "My-Kernels")

    (path,) = once(f"new-{cuda}", fill).glob("My-Kernels/dist/my_kernels-0.1.0-*.whl")
    return path


def test_the_project_builds_as_it_is(cli, wheel, cuda):
    (module,) = cli("inspect", wheel, "--json").json["modules"]
    assert (module["name"], module["functions"][0]["name"]) == ("my_kernels.ops", "scale")
    assert module["cuda_archs"] == (["8.0", "9.0+PTX"] if cuda else [])
    tests = re.findall(r"def (test_\w+)", (wheel.parents[1] / "tests/test_ops.py").read_text())
    assert tests == PROJECTS_TESTS + ["test_scale_on_a_gpu"] * cuda


@pytest.mark.parametrize("name", PROJECTS_TESTS)
def test_the_project_passes_its_own_test(wheel, tmp_path, name):
    path = os.pathsep.join([str(unpack(wheel, tmp_path / "site")), *sys.path])
    command = [sys.executable, "-m", "pytest", "--disable-plugin-autoload", "-k", name]
    assert "1 passed" in run(*command, cwd=wheel.parents[1], env={"PYTHONPATH": path})


def test_nothing_is_overwritten(cli):
    assert "is not empty" in cli("new", ".", "--name", "kernels").cause
    assert "ops.cc: Not a directory" in cli("new", "ops.cc").cause
    assert os.listdir() == ["ops.cc"]


@pytest.mark.parametrize("name", ["2fast", "my kernels", "café", "class", 'a"b', "ends-", "math"])
def test_a_name_that_cannot_be_installed_or_imported_is_refused(cli, name):
    assert "--name" in cli("new", name).cause
    assert not Path(name).exists()
    assert cli("new", name, "--name", "fine").status == 0
