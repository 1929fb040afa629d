"""Runs pytest, with our conftest.py, on a made-up machine whose PATH has only fake programs."""

import functools
import shutil
import sys
import textwrap
from xml.etree import ElementTree

import pytest

from tests.helpers import ROOT
from tests.helpers.files import write, write_program
from tests.helpers.processes import attempt

PRELUDE = """
import os, subprocess, sys, pytest
from tests.optional_programs import HOST_COMPILERS, path_of
needs = pytest.mark.needs
def run(name): subprocess.run([name], check=True)
"""
ADD_CLANG = 'clang++ is optional: add @pytest.mark.needs("clang++")'


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    """Gives "passed", or the outcome and its text, for each test of a file. It runs only once."""

    @functools.cache
    def run(tests, *options, has=("clang++", "ccache", "nvcc"), **variables):
        folder = tmp_path_factory.mktemp("machine")
        for name in ("g++", *has):
            write_program(folder / "bin" / name, "")
        shutil.copy(ROOT / "tests/conftest.py", folder)
        write(folder / "test_it.py", PRELUDE + textwrap.dedent(tests))
        machine = {"PATH": folder / "bin", "PYTHONPATH": ROOT, "CI": "", "CXX": "", "CUDA_HOME": ""}
        command = [sys.executable, "-m", "pytest", "--junitxml=out.xml", "--basetemp=base"]
        attempt(*command, *options, cwd=folder, env=machine | variables)
        return {
            case.get("name"): "".join(f"{each.tag}: {each.text}" for each in case) or "passed"
            for case in ElementTree.parse(folder / "out.xml").iter("testcase")
        }

    return run


UNDECLARED = """
    def test_direct(): run("clang++")
    def test_swallowed(): subprocess.run(["clang++"])
    def test_grandchild(): subprocess.run(["/bin/sh", "-c", "clang++"])
    def test_by_path(): path_of("clang++")
    @pytest.fixture(scope="session")
    def built(): run("clang++")
    def test_fixture(built): pass
    def test_nvcc(): run(os.environ["CUDA_HOME"] + "/bin/nvcc")
    def test_innocent(): run("g++")
"""
whether_installed = pytest.mark.parametrize(
    "has", [(), ("clang++", "nvcc")], ids=["missing", "installed"]
)


@whether_installed
@pytest.mark.parametrize(
    "case", ["direct", "swallowed", "grandchild", "by_path", "fixture", "nvcc"]
)
def test_an_undeclared_program_fails_the_test_and_names_the_marker(outcomes, has, case):
    advice = "add @pytest.mark.nvcc to" if case == "nvcc" else ADD_CLANG
    assert advice in outcomes(UNDECLARED, has=has)[f"test_{case}"]


@whether_installed
def test_an_undeclared_program_does_not_fail_the_next_test(outcomes, has):
    assert outcomes(UNDECLARED, has=has)["test_innocent"] == "passed"


DECLARED = """
    @needs("clang++", "ccache")
    def test_both(): run(path_of("clang++")), run("ccache")
    @pytest.mark.nvcc
    def test_nvcc(): run("nvcc"); assert not os.environ.get("CUDA_HOME")
    @pytest.mark.gpu
    def test_gpu(): run("nvcc")
    @pytest.fixture(scope="module", params=HOST_COMPILERS)
    def compiler(request): return request.param
    @pytest.fixture(scope="module")
    def built(compiler): run(compiler)
    def test_each(built): pass
    @needs("ccache")
    def test_another(): run("clang++")
"""
whether_parallel = pytest.mark.parametrize("options", [(), ("-n1",)], ids=["alone", "xdist"])


@whether_parallel
@pytest.mark.parametrize("case", ["both", "nvcc", "gpu", "each[g++]", "each[clang++]"])
def test_a_declared_program_runs(outcomes, options, case):
    assert outcomes(DECLARED, *options)[f"test_{case}"] == "passed"


@whether_parallel
def test_a_declared_program_is_hidden_from_the_next_test(outcomes, options):
    assert ADD_CLANG in outcomes(DECLARED, *options)["test_another"]


def test_every_test_of_a_shared_fixture_must_declare_its_program(outcomes):
    tests = """
        @pytest.fixture(scope="module")
        def built(): run("clang++")
        @needs("clang++")
        def test_first(built): pass
        def test_forgetful(built): pass
    """
    assert ADD_CLANG in outcomes(tests)["test_first"]


def test_an_import_may_run_no_optional_program(outcomes):
    assert ADD_CLANG in outcomes('subprocess.run(["clang++"])')["test_it"]


def test_the_users_own_compiler_needs_no_marker(outcomes):
    found = outcomes('def test_it(): run("ccache"), run("clang++")', CXX="ccache clang++")
    assert found == {"test_it": "passed"}


SKIPS = """
    @needs("ccache")
    def test_missing(): pass
    def test_other(): pytest.importorskip("no_such_package")
    @pytest.mark.gpu
    def test_gpu(): pytest.skip("there is only one GPU")
    @needs("gfortran")
    def test_unlisted(): pass
"""


def test_a_missing_program_skips_with_its_name(outcomes):
    found = outcomes(SKIPS, has=())["test_missing"]
    assert found.startswith("skipped") and "needs ccache" in found


def test_an_unlisted_program_is_an_error(outcomes):
    assert outcomes(SKIPS, has=())["test_unlisted"].startswith("error: add gfortran to _PROGRAMS")


def test_in_ci_a_missing_program_is_an_error(outcomes):
    found = outcomes(SKIPS, has=(), CI="true")["test_missing"]
    assert found == "error: CI allows no skip. Skipped: needs ccache"


def test_in_ci_any_other_skip_fails(outcomes):
    assert outcomes(SKIPS, has=(), CI="true")["test_other"].startswith("failure: CI allows no skip")


def test_in_ci_a_gpu_test_may_skip(outcomes):
    assert outcomes(SKIPS, has=(), CI="true")["test_gpu"].startswith("skipped")


def test_in_ci_a_whole_file_may_not_skip(outcomes):
    found = outcomes('pytest.importorskip("no_such_package")', CI="true")
    assert found["test_it"].startswith("error: CI allows no skip")
