"""nvcc's flags and settings, as people have them."""

import re

import pytest

import tvm_ffi_kernels as tfk
from tests.helpers.files import write, write_program
from tests.helpers.projects import GXX, call, compile_c, dynamic_section, returning
from tvm_ffi_kernels._build import file_spec, obtain

pytestmark = pytest.mark.nvcc

CALLS_TWICE = """
extern __device__ float twice(float);
__global__ void kernel(float* x) { *x = twice(*x); }
"""


@pytest.mark.parametrize("flags", [["-rdc=true"], ["-dc", "-dlto"]])
def test_device_code_links_across_files(tmp_path, flags):
    sources = [
        write(tmp_path / "a.cu", "__device__ float twice(float x) { return 2 * x; }"),
        write(tmp_path / "b.cu", CALLS_TWICE + returning(1)),
    ]
    assert call(tfk.build("m", sources, extra_cuda_cflags=flags, cuda_archs="8.0")) == 1


def test_device_function_of_another_file_gets_a_hint(tmp_path):
    with pytest.raises(tfk.BuildError, match='pass extra_cuda_cflags="-rdc=true"'):
        tfk.build("m", write(tmp_path / "b.cu", CALLS_TWICE), cuda_archs="8.0")


def test_driver_links_with_no_driver_installed(tmp_path, run_python):
    source = write(tmp_path / "m.cu", returning("cuInit(0)", before="#include <cuda.h>"))
    library = tfk.build("m", source, extra_ldflags="-lcuda", cuda_archs="8.0")
    assert "[libcuda.so.1]" in dynamic_section(library)
    driver = compile_c(
        "int cuInit(int flags) { return 100; }", tmp_path / "driver/libcuda.so.1", "-shared"
    )
    script = f"import ctypes; print(ctypes.CDLL({library!r}).value())"
    assert run_python(script, env={"LD_LIBRARY_PATH": driver.parent}) == "100\n"


def test_library_from_a_pip_package_links_by_its_plain_name(tmp_path, monkeypatch):
    package, name = tmp_path / "site/nvidia/cudnn", "libcudnn_mock.so.9"
    compile_c(
        "int version(void) { return 9; }", package / "lib" / name, "-shared", f"-Wl,-soname,{name}"
    )
    write(package / "include/cudnn_mock.h", 'extern "C" int version();')
    monkeypatch.syspath_prepend(tmp_path / "site")
    source = write(tmp_path / "a/m.cu", returning("version()", before="#include <cudnn_mock.h>"))
    assert call(tfk.build("m", source, extra_ldflags="-lcudnn_mock", cuda_archs="8.0")) == 9


def test_settings_in_the_environment_are_honoured(tmp_path, monkeypatch):
    host = write_program(tmp_path / "bin/g++", f'exec {GXX} -DHOST=10 "$@"')
    monkeypatch.setenv("NVCC_CCBIN", str(host))
    monkeypatch.setenv("NVCC_APPEND_FLAGS", "-DMORE=2 -arch=sm_86")
    source = write(tmp_path / "m.cu", "__global__ void kernel() {}" + returning("HOST + MORE"))
    library = obtain(file_spec("m", source, None, None, None, {}))
    assert (call(library.path), library.cuda_archs) == (12, ("8.6+PTX",))


@pytest.mark.parametrize(
    ("flags", "archs"),
    [
        (["--gpu-architecture", "compute_80", "--gpu-code=sm_86,sm_89"], ("8.6", "8.9")),
        (["--generate-code", "arch=compute_90,code=[sm_90,compute_90]"], ("9.0+PTX",)),
        (["-optf", "options.txt"], ("9.0a",)),
    ],
)
def test_recorded_architectures_are_those_in_the_binary(tmp_path, monkeypatch, flags, archs):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "options.txt", "-gencode=arch=compute_90a,code=sm_90a")
    source = write(tmp_path / "m.cu", "__global__ void kernel() {}")
    library = obtain(file_spec("m", source, None, None, None, {"extra_cuda_cflags": flags}))
    assert library.cuda_archs == archs
    compiled = set(re.findall(r"for 'sm_(\w+)'", library.ptxas_report))
    assert compiled == {arch.removesuffix("+PTX").replace(".", "") for arch in archs}


def test_inherited_architecture_list_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_CUDA_ARCH_LIST", "3.5")
    with pytest.raises(tfk.BuildError, match=r"3\.5 \(from TORCH_CUDA_ARCH_LIST\)"):
        tfk.build("m", write(tmp_path / "m.cu", ""))
