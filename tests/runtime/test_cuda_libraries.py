"""Which copy of a CUDA library a kernel loads. Each is a small fake that knows its own release."""

import os
import pickle
import shutil
import sys

import pytest

import tvm_ffi_kernels as tfk
from tests.helpers.projects import compile_c
from tvm_ffi_kernels._runtime import cuda_libraries

RUNTIME = "libcudart.so.99"
PIP = "nvidia/cu99/lib"


def library(path, source, *flags, versioned=True):
    link = f"-Wl,-soname,{path.name}" + ",--default-symver" * versioned
    return compile_c(source, path, "-shared", link, *flags)


def release(path, number, stem="cuda", **options):
    """Each release adds a function."""
    functions = (f"int {stem}Since{n}(void) {{ return {number}; }}" for n in range(1, number + 1))
    return library(path, "\n".join(functions), **options)


def kernel(function, *linked):
    source = f'extern "C" int {function}();\nint value() {{ return {function}(); }}'
    flags = ["-Wl,--no-as-needed", *linked]
    return tfk.build_inline("m", source, functions="value", extra_ldflags=flags)


@pytest.fixture
def value_of(run_python):
    """Calls a kernel in a new process, which has the test's folder on sys.path."""

    def value_of(path, before="", after=""):
        load = "print(tfk.load_module(sys.argv[1]).value())"
        script = ["import ctypes, sys, tvm_ffi_kernels as tfk", before, load, after]
        return int(run_python("\n".join(script), path))

    return value_of


@pytest.mark.parametrize("folder", [PIP, "nvidia/cuda_runtime/lib", "torch/lib", "conda/lib"])
def test_a_framework_still_loads_after_a_kernel_from_an_older_toolkit(tmp_path, value_of, folder):
    built = kernel("cudaSince1", release(tmp_path / "toolkit" / RUNTIME, 1))
    newer = release(tmp_path / folder / RUNTIME, 2)
    source = "int cudaSince2(void); int start(void) { return cudaSince2(); }"
    library(tmp_path / "framework.so", source, newer, f"-Wl,-rpath,{newer.parent}")
    assert value_of(built, "sys.prefix = 'conda'", "ctypes.CDLL('./framework.so')") == 2


@pytest.mark.parametrize(("name", "stem"), [(RUNTIME, "cuda"), ("libnccl.so.99", "nccl")])
def test_a_kernel_keeps_its_own_copy_only_if_it_needs_to(tmp_path, value_of, name, stem):
    options = {"stem": stem, "versioned": stem != "nccl"}
    own = release(tmp_path / "toolkit" / name, 2, **options)
    release(tmp_path / PIP / name, 1, **options)
    assert [value_of(kernel(f"{stem}Since{n}", own)) for n in (1, 2)] == [1, 2]


@pytest.mark.parametrize("name", ["libhelper.so", "libcudss.so.99"])
@pytest.mark.parametrize("needs", [2, 3])
def test_a_library_between_the_kernel_and_cuda_counts_too(tmp_path, value_of, needs, name):
    own = release(tmp_path / "toolkit" / RUNTIME, 3)
    release(tmp_path / PIP / RUNTIME, 2)
    source = f"int cudaSince{needs}(void); int helper(void) {{ return cudaSince{needs}(); }}"
    helper = library(tmp_path / "lib" / name, source, own, "-Wl,-rpath,$ORIGIN/../toolkit")
    assert value_of(kernel("helper", helper)) == needs


def test_releases_are_not_mixed(tmp_path, value_of):
    stems = ("cublas", "cublasLt")
    own = [release(tmp_path / f"toolkit/lib{stem}.so.99", 2, stem) for stem in stems]
    for stem in stems:
        release(tmp_path / PIP / f"lib{stem}.so.99", 1, stem)
    after = "assert ctypes.CDLL('libcublasLt.so.99').cublasLtSince1() == 2"
    assert value_of(kernel("cublasSince2", *own), after=after) == 2


def test_a_copy_that_is_loaded_gets_no_second(tmp_path, value_of):
    own = release(tmp_path / "toolkit" / RUNTIME, 1)
    release(tmp_path / PIP / RUNTIME, 2)
    after = f"assert {PIP!r} not in open('/proc/self/maps').read()"
    assert value_of(kernel("cudaSince1", own), f"ctypes.CDLL({str(own)!r})", after) == 1


def test_a_damaged_copy_is_passed_over(tmp_path, value_of):
    os.truncate(release(tmp_path / PIP / RUNTIME, 2), 2000)
    assert value_of(kernel("cudaSince1", release(tmp_path / "toolkit" / RUNTIME, 1))) == 1


def test_other_libraries_of_the_environment_are_left_alone(tmp_path, value_of):
    release(tmp_path / "torch/lib/libcurl.so.99", 2, "curl")
    assert value_of(kernel("curlSince1", release(tmp_path / "own/libcurl.so.99", 1, "curl"))) == 1


def test_nvrtc_comes_with_its_builtins(tmp_path, value_of):
    release(tmp_path / PIP / "libnvrtc.so.99", 2, "nvrtc")
    release(tmp_path / PIP / "libnvrtc-builtins.so.99.2", 1)
    built = kernel("nvrtcSince1", release(tmp_path / "toolkit/libnvrtc.so.99", 1, "nvrtc"))
    assert value_of(built, after="ctypes.CDLL('libnvrtc-builtins.so.99.2')") == 2


@pytest.mark.parametrize(("needs", "gets"), [(1, 1), (2, 3)])
def test_a_pickle_takes_the_workers_toolkit_if_pips_copy_will_not_do(
    tmp_path, run_python, needs, gets
):
    own = release(tmp_path / "sender" / f"libcudart.so.9{needs}", 2)
    sent = pickle.dumps(tfk.load_module(kernel(f"cudaSince{needs}", own)))
    (tmp_path / "sent").write_bytes(sent)
    shutil.rmtree(own.parent)
    release(tmp_path / PIP / own.name, 1)
    release(tmp_path / "toolkit/lib64" / own.name, 3)
    script = 'import pickle; print(pickle.load(open("sent", "rb")).value())'
    assert int(run_python(script, env={"CUDA_HOME": str(tmp_path / "toolkit")})) == gets


def test_a_cpu_library_searches_nothing(monkeypatch):
    built = tfk.build_inline("m", "int value() { return 1; }", functions="value")
    monkeypatch.setattr(sys, "path", None)
    monkeypatch.setattr(cuda_libraries, "_is_loaded", None)
    assert tfk.load_module(built).value() == 1
