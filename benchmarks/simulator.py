"""The simulator's speed, beside a ucontext fiber for each thread, and its build beside nvcc's."""

from __future__ import annotations

import shutil
from functools import partial

import numpy as np
from builds import OURS, cold, medians
from timing import Row, per_call

import tvm_ffi_kernels as tfk

_THREADS = 1 << 20
_KERNEL = """
__global__ void AddOne(const float* x, float* y, int64_t count) {
  int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count) y[i] = x[i] + 1;
}"""
_CUDA = (
    _KERNEL
    + """
void add_one(tfk::cuda::In<float, "n"> x, tfk::cuda::Out<float, "n"> y) {
  AddOne<<<(x.size(0) + 255) / 256, 256, 0, tfk::stream()>>>(x.data(), y.data(), x.size(0));
}"""
)
# The plain way to give each thread a stack. It checks nothing.
_FIBERS = (
    """
#include <ucontext.h>
#define __global__
struct { unsigned x; } threadIdx, blockIdx, blockDim = {256};
"""
    + _KERNEL
    + """
void add_one(tfk::cpu::In<float, "n"> x, tfk::cpu::Out<float, "n"> y) {
  static ucontext_t scheduler, fibers[256];
  static char stacks[256][32 << 10];
  static decltype(x) from;
  static decltype(y) to;
  from = x, to = y;
  for (blockIdx.x = 0; blockIdx.x < (x.size(0) + 255) / 256; ++blockIdx.x) {
    for (threadIdx.x = 0; threadIdx.x < 256; ++threadIdx.x) {
      ucontext_t& fiber = fibers[threadIdx.x];
      getcontext(&fiber);
      fiber.uc_stack = {stacks[threadIdx.x], 0, sizeof stacks[0]}, fiber.uc_link = &scheduler;
      makecontext(&fiber, [] { AddOne(from.data(), to.data(), from.size(0)); }, 0);
      swapcontext(&scheduler, &fiber);
    }
  }
}"""
)


def rows() -> list[Row]:
    x = np.arange(_THREADS, dtype=np.float32)
    modules = {
        "checked": tfk.load_inline("checked", None, _CUDA, "add_one", simulate=True),
        "unchecked": tfk.load_inline("unchecked", None, _CUDA, "add_one", simulate="unchecked"),
        "fibers": tfk.load_inline("fibers", _FIBERS, None, "add_one"),
    }
    for module in modules.values():
        np.testing.assert_array_equal(module.add_one(x), x + 1)
    names = {"x": x, "y": np.empty_like(x)}
    seconds = per_call({who: ("f(x, y)", {**names, "f": m.add_one}) for who, m in modules.items()})
    found: list[Row] = [
        (
            f"simulate AddOne, 2^20 threads, {mode}",
            {"ours": seconds[mode], "ucontext fibers": seconds["fibers"]},
        )
        for mode in ("checked", "unchecked")
    ]
    if shutil.which("nvcc"):
        build = partial(cold, OURS, cuda_sources=_CUDA)
        routes = {"ours": partial(build, simulate=True), "ours, through nvcc": build}
        found.append(("build AddOne for the simulator", medians(routes, rounds=5)))
    return found
