import os
import sys
from pathlib import Path

import pytest

from tests.helpers.files import unpack
from tests.helpers.processes import run


@pytest.mark.parametrize("cuda", [False, pytest.param(True, marks=pytest.mark.nvcc)])
def test_the_project_builds_as_it_is_and_passes_its_tests(cli, cuda):
    assert cli("new", "My-Kernels", *["--cuda"] * cuda).status == 0
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--skip-dependency-check"]
    run(*build, "My-Kernels")
    (wheel,) = Path("My-Kernels/dist").glob("my_kernels-0.1.0-*.whl")

    (module,) = cli("inspect", wheel, "--json").json["modules"]
    assert (module["name"], module["functions"][0]["name"]) == ("my_kernels.ops", "scale")
    assert module["cuda_archs"] == (["8.0", "9.0+PTX"] if cuda else [])

    unpack(wheel, "site")
    path = os.pathsep.join([os.path.abspath("site"), *sys.path])
    tests = [sys.executable, "-m", "pytest", "--disable-plugin-autoload", "-k", "not gpu"]
    run(*tests, cwd="My-Kernels", env={"PYTHONPATH": path})


def test_nothing_is_overwritten(cli):
    assert "is not empty" in cli("new", ".", "--name", "kernels").cause
    assert "ops.cc: Not a directory" in cli("new", "ops.cc").cause
    assert os.listdir() == ["ops.cc"]


@pytest.mark.parametrize("name", ["2fast", "my kernels", "café", "class", 'a"b', "ends-", "math"])
def test_a_name_that_cannot_be_installed_or_imported_is_refused(cli, name):
    assert "--name" in cli("new", name).cause
    assert not Path(name).exists()
    assert cli("new", name, "--name", "fine").status == 0
