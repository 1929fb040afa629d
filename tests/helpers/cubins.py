"""An image to embed, and a module that launches it."""

import tvm_ffi_kernels as tfk
from tests.helpers import ROOT
from tests.helpers.processes import run
from tvm_ffi_kernels._machine.programs import find_nvcc

LAUNCHER = ROOT / "tests/over_stand_in/cubins.cc"
FUNCTIONS = ["copy", "copy_with_shared", "copy_from_bytes", "copy_in_clusters", "embedded"]
KERNEL = "_Z4CopyPKfPfl"
_SOURCE = """
__global__ void Copy(const float* x, float* y, long n) {
  long i = blockIdx.x * 256L + threadIdx.x;
  if (i < n) y[i] = x[i];
}"""


def compiled(folder, kind, arch):
    """`kind` is "cubin" or "ptx"."""
    (folder / "copy.cu").write_text(_SOURCE)
    run(find_nvcc(), f"-{kind}", f"-arch={arch}", "copy.cu", "-o", "image", cwd=folder)
    return (folder / "image").read_bytes()


def load(image, api="runtime"):
    return tfk.load(
        "cubins",
        LAUNCHER,
        FUNCTIONS,
        embed_cubin={"copy": image},
        defines={"TVM_FFI_CUBIN_LAUNCHER_USE_DRIVER_API": api == "driver"},
        extra_cflags=["-O0", "-DTFK_HEADER_WARNINGS", "-Wall", "-Wextra", "-Werror"],
        extra_ldflags=["-lcuda"] * (api == "driver"),
    )
