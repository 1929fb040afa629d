"""One program for torch's `load_inline`, built and called by it and by ours.

torch's builds are slow, so this section runs only with --torch-extension.
"""

from __future__ import annotations

import importlib.util
import os
import shutil
import statistics
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import torch
from builds import cold, seconds_to_load
from timing import Row, per_call

from tvm_ffi_kernels.torch import load_inline

OURS, TORCH = "tvm_ffi_kernels.torch", "torch.utils.cpp_extension"
CPP = """
void add_into(torch::Tensor x, torch::Tensor y) {
  TORCH_CHECK(x.is_contiguous() && y.is_contiguous(), "x and y must be contiguous");
  TORCH_CHECK(x.sizes() == y.sizes(), "y has shape ", y.sizes());
  AT_DISPATCH_FLOATING_TYPES(x.scalar_type(), "add_into", [&] {
    scalar_t *from = x.data_ptr<scalar_t>(), *to = y.data_ptr<scalar_t>();
    for (int64_t i = 0, n = x.numel(); i < n; ++i) to[i] = from[i] + 1;
  });
}
torch::Tensor add_one(torch::Tensor x, int output) {
  x = x.contiguous();
  auto y = output == 0 ? torch::empty_like(x)
         : output == 1 ? torch::zeros(x.sizes(), x.options())
         : output == 2 ? torch::full(x.sizes(), 1, x.options()) : x.clone();
  add_into(x, y);
  return y;
}
// For calls.py, so that one slow build serves both sections.
void nothing() {}
void three(const torch::Tensor& a, const torch::Tensor& b, const torch::Tensor& c) {}"""
CPP_OPTIONS: dict[str, Any] = {
    "cpp_sources": CPP,
    "functions": ["add_one", "add_into", "nothing", "three"],
    "extra_cflags": ["-O3"],
}
CUDA = """
template <class T>
__global__ void kernel(const T* x, T* y, int64_t n) {
  int64_t i = blockIdx.x * int64_t{blockDim.x} + threadIdx.x;
  if (i < n) y[i] = x[i] + 1;
}
torch::Tensor add_one(torch::Tensor x) {
  TORCH_CHECK(x.is_cuda() && x.is_contiguous(), "x must be a contiguous CUDA tensor");
  auto y = torch::empty_like(x);
  AT_DISPATCH_FLOATING_TYPES(x.scalar_type(), "add_one", [&] {
    kernel<<<(x.numel() + 255) / 256, 256>>>(
        x.data_ptr<scalar_t>(), y.data_ptr<scalar_t>(), x.numel());
  });
  return y;
}"""
CALLS = {
    "into a given tensor": "m.add_into(x, y)",
    "with empty_like": "m.add_one(x, 0)",
    "with zeros": "m.add_one(x, 1)",
    "with full": "m.add_one(x, 2)",
    "with clone": "m.add_one(x, 3)",
    "that makes its input contiguous": "m.add_one(columns, 0)",
}


def rows(with_torch_extension: bool) -> list[Row]:
    if not with_torch_extension:
        return []
    row, extension = cpp_build()
    found = [row]
    modules = {"ours": load_inline("add_one", **CPP_OPTIONS), "torch extension": extension}
    tensors = {"x": torch.ones(4, 4), "y": torch.ones(4, 4), "columns": torch.ones(4, 4).t()}
    for title, code in CALLS.items():
        contenders = {name: (code, {"m": module, **tensors}) for name, module in modules.items()}
        found.append((f"torch's program, a call {title}", per_call(contenders)))
    # torch's builder needs a torch that was built for CUDA, and no GPU.
    if torch.version.cuda and shutil.which("nvcc"):
        os.environ.setdefault("TORCH_CUDA_ARCH_LIST", "8.0")
        options = {"cpp_sources": "torch::Tensor add_one(torch::Tensor x);", "cuda_sources": CUDA}
        with tempfile.TemporaryDirectory() as folder:
            found.append(_build_row("CUDA", options, folder))
    return found


@cache
def cpp_build() -> tuple[Row, Any]:
    """The times to build the C++ program, and the extension that torch made of it."""
    with tempfile.TemporaryDirectory() as folder:
        return _build_row("C++", CPP_OPTIONS, folder), _built(folder)


def _build_row(language: str, options: dict[str, Any], folder: str) -> Row:
    os.environ["TORCH_NO_COMPILER_WRAPPER"] = "1"  # Or ccache could answer for its compiler.
    ours = [cold(OURS, **options) for _ in range(3)]
    (theirs,) = seconds_to_load(TORCH, folder, 1, options)
    ours += [cold(OURS, **options) for _ in range(2)]
    seconds = {"ours": statistics.median(ours), "torch extension": theirs}
    return f"build torch's program, {language}", seconds


def _built(folder: str) -> Any:
    """The extension that torch has left there."""
    spec = importlib.util.spec_from_file_location("add_one", next(Path(folder).rglob("*.so")))
    assert spec and spec.loader
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module
