"""AddOne, built on first use and called on each framework that is installed. Needs only numpy."""

import ctypes
import os
import time
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

import tvm_ffi_kernels as tfk

HERE = Path(__file__).parent
VALUES = [0.0, 1.0, 2.0, 3.0]

# A bare kernel, which builds with no nvcc. add_one.cu is a faster one, with a launcher of its own.
KERNEL = r"""
using namespace tfk::cuda;

/// Adds one to each element.
[[tfk::launch((x.size(0) + 255) / 256, 256)]]
__global__ void add_one(In<float, "..."> x, Out<float, "...", tfk::inplace> y) {
  int64_t i = blockIdx.x * int64_t{256} + threadIdx.x;
  if (i < x.size(0)) y(i) = x(i) + 1;
}
"""

# Copies to and from the GPU, so that with nvcc the demo needs no GPU framework.
TRANSFERS = r"""
#include <tvm/ffi/extra/cuda/base.h>

static void Copy(void* to, const void* from, int64_t count) {
  TVM_FFI_CHECK_CUDA_ERROR(cudaMemcpy(to, from, count * sizeof(float), cudaMemcpyDefault));
}
void upload(tfk::cpu::In<float, "n"> x, tfk::cuda::Out<float, "n"> y) {
  Copy(y.data(), x.data(), x.numel());
}
void download(tfk::cuda::In<float, "n"> x, tfk::cpu::Out<float, "n"> y) {
  Copy(y.data(), x.data(), x.numel());
}
"""


def has_gpu() -> bool:
    try:
        return bool(ctypes.CDLL("libcuda.so.1").cuInit(0) == 0)
    except OSError:
        return False


def installed(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        print(f"{name} is not installed")
        return None


def load(title: str, cuda_source: str | None = None, simulate: bool = False) -> Any:
    start = time.perf_counter()
    cpp_source = (HERE / "add_one.cc").read_text()
    module = tfk.load_inline("demo", cpp_source, cuda_source, "add_one", simulate=simulate)
    print(f"{title} ready in {time.perf_counter() - start:.2f} s: {module.add_one}")
    return module.add_one


def show(title: str, result: Any) -> None:
    print(f"{title}: {VALUES} -> {result.tolist()}")
    if result.tolist() != [value + 1 for value in VALUES]:
        raise SystemExit("that result is wrong")


def on_cpu() -> None:
    add_one = load("C++")
    show("numpy on cpu", add_one(np.array(VALUES, np.float32)))
    if torch := installed("torch"):
        show("torch on cpu", add_one(torch.tensor(VALUES)))
    if jax := installed("jax"):
        show("jax on cpu", add_one(jax.numpy.array(VALUES, device=jax.devices("cpu")[0])))


def on_gpu(add_one: Any) -> None:
    try:
        copies = tfk.load_inline("copies", cuda_sources=TRANSFERS, functions=["upload", "download"])
    except tfk.ToolchainError:
        print("There is no nvcc, so only a framework's tensors can be put on the GPU.")
    else:
        result = add_one(copies.upload(np.array(VALUES, np.float32)))
        show("tfk.Tensor on cuda", copies.download(result, np.empty(len(VALUES), np.float32)))
    if (torch := installed("torch")) and torch.cuda.is_available():
        show("torch on cuda", add_one(torch.tensor(VALUES, device="cuda")))
    if cupy := installed("cupy"):
        show("cupy on cuda", add_one(cupy.array(VALUES, np.float32)))
    if (jax := installed("jax")) and jax.default_backend() == "gpu":
        show("jax on cuda", add_one(jax.numpy.array(VALUES)))


if __name__ == "__main__":
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Leave the others some memory.
    on_cpu()
    both = None
    try:
        both = load("C++ and CUDA", KERNEL)  # One function, which runs where its tensors are.
    except tfk.ToolchainError as error:
        print(f"CUDA cannot be built for a GPU: {error}")
    if both and has_gpu():
        on_gpu(both)
    else:
        print("No GPU can run the CUDA kernel, so the simulator runs it on the CPU, with checks.")
        simulated = load("Simulated CUDA", KERNEL, simulate=True)
        show("numpy in the simulator", simulated(np.array(VALUES, np.float32)))
