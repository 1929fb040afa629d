"""Asking for the GPUs, of a stand-in driver. No GPU takes part."""

import pytest

from tests.helpers.projects import compile_c

# GPUS holds two digits for each GPU. Only the driver heeds CUDA_VISIBLE_DEVICES.
STAND_IN = r"""
#include <stdlib.h>
#include <string.h>
int started;
static int digit(long gpu, int which) { return getenv("GPUS")[2 * gpu + which] - '0'; }
static char* visible(void) { return getenv("CUDA_VISIBLE_DEVICES"); }
int cuInit(unsigned flags) { started = 1; return 0; }
int cuDriverGetVersion(int* version) { return *version = 13000, 0; }
int cuDeviceGetName(char* name, int size, int gpu) { return 0; }
int cuDeviceGetCount(int* n) { *n = visible() ? 1 : strlen(getenv("GPUS")) / 2; return 0; }
int cuDeviceGetAttribute(int* value, int attribute, int gpu) {
  *value = digit(visible() ? atoi(visible()) : gpu, attribute - 75);
  return 0;
}
int nvmlInit_v2(void) { return getenv("NVML_FAILS") != 0; }
int nvmlShutdown(void) { return 0; }
int nvmlDeviceGetCount_v2(unsigned* n) { *n = strlen(getenv("GPUS")) / 2; return 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned gpu, long* handle) { *handle = gpu + 1; return 0; }
int nvmlDeviceGetCudaComputeCapability(long handle, int* major, int* minor) {
  *major = digit(handle - 1, 0), *minor = digit(handle - 1, 1);
  return 0;
}
"""
QUERY = """
import ctypes, sys
from tvm_ffi_kernels._machine.devices import gpu_archs
archs = gpu_archs()
assert ctypes.c_int.in_dll(ctypes.CDLL("libcuda.so.1"), "started").value == 0
print(*archs, "by a child" if "subprocess" in sys.modules else "here")
"""


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    folder = tmp_path_factory.mktemp("driver")
    for name in ("libcuda.so.1", "libnvidia-ml.so.1"):
        compile_c(STAND_IN, folder / name, "-shared")
    return folder


@pytest.mark.parametrize(
    ("gpus", "visible", "nvml_fails", "answer"),
    [
        ("9090", None, None, "9.0 here"),
        ("9090", "1", None, "9.0 here"),
        ("9086", None, None, "8.6 9.0 here"),
        ("9086", "1", None, "8.6 by a child"),
        ("9086", None, "1", "8.6 9.0 by a child"),
        ("9086", "", None, "here"),
    ],
)
def test_visible_gpus_are_found_without_starting_cuda_here(
    driver, gpus, visible, nvml_fails, answer, run_python
):
    settings = {"GPUS": gpus, "CUDA_VISIBLE_DEVICES": visible, "NVML_FAILS": nvml_fails}
    assert run_python(QUERY, env={"LD_LIBRARY_PATH": driver, **settings}) == f"{answer}\n"
