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

# Copies to and from the GPU, so that the demo can use one with no GPU framework installed.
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


def load(*files: str) -> Any:
    start = time.perf_counter()
    module = tfk.load("demo", [HERE / file for file in files], functions="add_one")
    print(f"{' and '.join(files)} ready in {time.perf_counter() - start:.2f} s: {module.add_one}")
    return module.add_one


def show(title: str, result: Any) -> None:
    print(f"{title}: {VALUES} -> {result.tolist()}")
    if result.tolist() != [value + 1 for value in VALUES]:
        raise SystemExit("that result is wrong")


def on_cpu() -> None:
    add_one = load("add_one.cc")
    show("numpy on cpu", add_one(np.array(VALUES, np.float32)))
    if torch := installed("torch"):
        show("torch on cpu", add_one(torch.tensor(VALUES)))
    if jax := installed("jax"):
        show("jax on cpu", add_one(jax.numpy.array(VALUES, device=jax.devices("cpu")[0])))


def on_gpu() -> None:
    add_one = load("add_one.cc", "add_one.cu")  # One function, which runs where its tensors are.
    transfers = tfk.load_inline("copies", cuda_sources=TRANSFERS, functions=["upload", "download"])
    result = add_one(transfers.upload(np.array(VALUES, np.float32)))
    show("tfk.Tensor on cuda", transfers.download(result, np.empty(len(VALUES), np.float32)))
    if (torch := installed("torch")) and torch.cuda.is_available():
        show("torch on cuda", add_one(torch.tensor(VALUES, device="cuda")))
    if cupy := installed("cupy"):
        show("cupy on cuda", add_one(cupy.array(VALUES, np.float32)))
    if (jax := installed("jax")) and jax.default_backend() == "gpu":
        show("jax on cuda", add_one(jax.numpy.array(VALUES)))


if __name__ == "__main__":
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Leave the others some memory.
    on_cpu()
    if has_gpu():
        try:
            on_gpu()
        except tfk.ToolchainError as error:
            print(f"There is a GPU, but CUDA cannot be built: {error}")
    else:
        print("There is no GPU, so add_one.cu was not run.")
