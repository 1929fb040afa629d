import json
import os
import re
import sys
from pathlib import Path

import pytest

from tests.helpers.files import unpack
from tests.helpers.processes import run
from tvm_ffi_kernels._installed.project import read_project

PROJECTS_TESTS = ["test_scale_matches_numpy", "test_another_dtype_is_refused"]


@pytest.fixture(params=[False, True], ids=["cpu", "cuda"])
def cuda(request, monkeypatch):
    monkeypatch.setenv("CUDA_HOME", "/no/nvcc/here")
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


def test_the_editors_commands_need_no_nvcc(cli, monkeypatch):
    monkeypatch.setenv("CUDA_HOME", "/no/nvcc/here")
    assert cli("new", "project", "--cuda").status == 0
    monkeypatch.chdir("project")
    source = Path("ops.cu").read_text().replace("256", "THREADS")
    Path("ops.cu").write_text(f"#include <cuda_fp16.h>\n{source}")
    flags = ["--compile-commands", "--extra-cuda-cflags", "--use_fast_math -DTHREADS=64"]
    assert cli("build", "ops.cc", "ops.cu", "-f", "scale", *flags).status == 0
    cpu, gpu = json.loads(Path("compile_commands.json").read_text())
    for each in cpu, gpu:
        run(*each["arguments"], "-fsyntax-only", "-Werror")


def test_a_projects_table_can_choose_the_cuda_compiler(cli):
    assert cli("new", "project", "--cuda").status == 0
    with open("project/pyproject.toml", "a") as file:
        file.write('cuda_compiler = "nvcc"\n')
    assert read_project("project")["project.ops"].spec().cuda_compiler == "nvcc"


def test_nothing_is_overwritten(cli):
    assert "is not empty" in cli("new", ".", "--name", "kernels").cause
    assert "ops.cc: Not a directory" in cli("new", "ops.cc").cause
    assert os.listdir() == ["ops.cc"]


@pytest.mark.parametrize("name", ["2fast", "my kernels", "café", "class", 'a"b', "ends-", "math"])
def test_a_name_that_cannot_be_installed_or_imported_is_refused(cli, name):
    assert "--name" in cli("new", name).cause
    assert not Path(name).exists()
    assert cli("new", name, "--name", "fine").status == 0
