"""`pip install ".[cuda]"` and a host compiler are enough. This downloads the toolkit."""

import os
import shutil
from pathlib import Path

import pytest

from tests.helpers.processes import run, with_mounts
from tests.helpers.projects import GXX, dynamic_section
from tests.helpers.wheels import Environment, copy_checkout

pytestmark = pytest.mark.network

SCRIPT = r'''
import ctypes, shutil, tvm_ffi_kernels as tfk
assert shutil.which("nvcc") is None
try:
    ctypes.CDLL("libcudart.so.13")
    raise SystemExit("the system's libcudart is still in sight")
except OSError:
    pass
module = tfk.load_inline("m", functions="version", extra_ldflags=["-lcudart"], cuda_sources="""
#include <cuda/std/cstdint>
#include <cuda_fp16.h>
__global__ void kernel(__half* x) { x[threadIdx.x] = __float2half(1); }
int version(bool launch) {
  if (launch) kernel<<<1, 1>>>(nullptr);
  return CUDART_VERSION;
}""")
assert module.version(False) >= 13000
print(module.__file__)
print(*{line.split()[-1] for line in open("/proc/self/maps") if "libcudart" in line}, sep="\n")
'''


@pytest.mark.needs("unshare")
def test_cuda_extra_builds_with_the_system_toolkit_hidden(tmp_path):
    toolkits = {os.path.realpath(p) for p in (*Path("/usr/local").glob("cuda*"), "/opt/cuda")}
    hide = [f"mount -t tmpfs tmpfs {folder}" for folder in toolkits if os.path.isdir(folder)]
    prefix = with_mounts("\n".join(hide))

    environment = Environment(tmp_path / "venv")
    environment.pip("install", f"{copy_checkout(tmp_path / 'checkout')}[cuda]")

    (tools := tmp_path / "bin").mkdir()
    (tools / "g++").symlink_to(GXX)
    for name in ("as", "ld"):
        (tools / name).symlink_to(shutil.which(name))
    clean = ["env", "-i", f"PATH={tools}", f"TFK_CACHE_DIR={tmp_path}/cache"]
    library, loaded = run(*prefix, *clean, environment.python, "-I", "-c", SCRIPT).splitlines()
    (cudart,) = (tmp_path / "venv/lib").glob("*/site-packages/nvidia/cu13/lib/libcudart.so.13")
    assert loaded == str(cudart)
    assert "[libcudart.so.13]" in (linked := dynamic_section(library))
    assert f"[{cudart.parent}]" in linked
