"""Libraries built without our loader, and a host with no Python."""

import re
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

import tvm_ffi_kernels as tfk
from tests.helpers import EXAMPLES
from tests.helpers.processes import run
from tests.optional_programs import HOST_COMPILERS
from tvm_ffi_kernels import cmake_dir, compile_flags, include_dir, link_flags
from tvm_ffi_kernels._machine.programs import find_nvcc

PROJECT = EXAMPLES / "cmake_project"
CMAKE = [sys.executable, "-m", "cmake"]


def check_add_one(path):
    add_one = tfk.load_module(path).add_one
    assert add_one(np.zeros(2, "f")).tolist() == [1, 1]
    with pytest.raises(TypeError, match="float64"):
        add_one(np.zeros(2))


def launches_are_seen(path):
    """Whether the launch stubs call our wrapper, by which a failed launch is noticed."""
    return "<__wrap___cudaPushCallConfiguration>\n" in run("objdump", "-d", path)


def build_with_cmake(folder, *options):
    run(*CMAKE, "-S", PROJECT, "-B", folder, f"-Dtvm_ffi_kernels_DIR={cmake_dir()}", *options)
    run(*CMAKE, "--build", folder)
    return folder / "my_kernels.so"


def test_the_c_host_calls_add_one_and_reads_an_error(tmp_path):
    library = tfk.build("add_one", EXAMPLES / "add_one.cc", "add_one")
    source, host = EXAMPLES / "c_host/host.c", tmp_path / "host"
    strict = ["-DTFK_HEADER_WARNINGS", "-std=c11", "-Wall", "-Wextra", "-Werror"]
    run("cc", *strict, source, f"-I{include_dir()}", "-ldl", "-o", host)
    output = run("env", "-i", host, library)
    assert output.startswith("2 3 4 5\nTypeError: add_one(): x is int32")
    assert f"```text\n{output}```" in source.with_name("README.md").read_text()
    assert "python" not in run("ldd", host, library).replace(library, "").replace(str(host), "")


def test_a_host_of_one_s_own_is_served_as_documented(library, tmp_path):
    source, host = Path(__file__).with_name("bare_host.c"), tmp_path / "host"
    run("cc", "-Wall", "-Werror", source, f"-I{include_dir()}", library, "-o", host)
    assert run(host).splitlines() == [
        "no host, own output: 3 4, index 0",
        "no host, no output: 3 4, index 70",
        "host, own output: 3 4, index 7",
        "host, no output: 3 4, index 70",
        "raised KeyError: from C",
        "kept KeyError: from C",
    ]


@pytest.mark.parametrize("compiler", HOST_COMPILERS)
def test_the_flags_build_a_library(tmp_path, compiler):
    run(compiler, "-Werror", *compile_flags(), "-c", PROJECT / "ops.cc", "-o", tmp_path / "ops.o")
    run(compiler, "-Werror", tmp_path / "ops.o", *link_flags(), "-o", tmp_path / "ops.so")
    check_add_one(tmp_path / "ops.so")


@pytest.mark.nvcc
def test_the_cuda_flags_build_a_library(tmp_path):
    nvcc, path = find_nvcc(), tmp_path / "ops.so"
    flags = [*compile_flags(cuda=True), *link_flags(cuda=True), "-cudart=shared"]
    run(nvcc, PROJECT / "ops.cu", *flags, "-o", path)
    assert tfk.load_module(path).add_one_cuda.signatures[0].device == "cuda"
    assert launches_are_seen(path)


def test_cmake_builds_a_library(tmp_path):
    check_add_one(build_with_cmake(tmp_path / "my build"))


@pytest.mark.nvcc
def test_cmake_builds_a_cuda_library(tmp_path):
    nvcc = find_nvcc()
    options = ["-DWITH_CUDA=ON", f"-DCMAKE_CUDA_COMPILER={nvcc}", "-DCMAKE_CUDA_ARCHITECTURES=80"]
    path = build_with_cmake(tmp_path, *options)
    check_add_one(path)
    assert launches_are_seen(path)


def test_cmake_and_python_give_the_same_linker_options():
    config = Path(cmake_dir(), "tvm_ffi_kernels-config.cmake").read_text()
    flags = link_flags(cuda=True)
    assert re.findall(r"LINKER:([^>]+)>", config) == [
        flag for previous, flag in pairwise(flags) if previous == "-Xlinker"
    ]


@pytest.mark.parametrize(
    ("wanted", "is_found"),
    [("", True), ("0.0.1", True), ("999", False), ("0...999", True), ("0...<0.1", False)],
)
def test_cmake_knows_our_version(tmp_path, wanted, is_found):
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.19)\nproject(p NONE)\n"
        + f"find_package(tvm_ffi_kernels {wanted} CONFIG QUIET)\n" * 2
        + 'message(STATUS "found <${tvm_ffi_kernels_VERSION}>")\n'
    )
    site = Path(tfk.__file__).parents[1]
    output = run(*CMAKE, "-S", tmp_path, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={site}")
    assert f"found <{tfk.__version__ * is_found}>" in output
