"""The CPU examples beside numpy and torch, and span indexing beside raw pointers."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import torch
from timing import Row, per_call

import tvm_ffi_kernels as tfk

EXAMPLES = Path(__file__).parents[1] / "examples"
SIDE = 4096

# The bytes that a case reads and writes, by its title. `rows` fills it in.
BYTES: dict[str, int] = {}

INDEXING = r"""
#include <omp.h>
using namespace tfk::cpu;

void by_span(In<float, "m n"> x, In<float, "n"> w, Out<float, "m n"> y) {
  for (int64_t i = 0; i < x.size(0); ++i) {
    for (int64_t j = 0; j < x.size(1); ++j) y(i, j) = x(i, j) * w(j) + 1;
  }
}

void by_pointer(In<float, "m n"> x, In<float, "n"> w, Out<float, "m n"> y) {
  const float *in = x.data(), *weights = w.data();
  float* out = y.data();
  int64_t m = x.size(0), n = x.size(1);
  for (int64_t i = 0; i < m; ++i) {
    for (int64_t j = 0; j < n; ++j) out[i * n + j] = in[i * n + j] * weights[j] + 1;
  }
}

void set_threads(int count) { omp_set_num_threads(count); }
"""


def rows() -> list[Row]:
    files = [EXAMPLES / f"{name}.cc" for name in ("add_one", "rms_norm", "softmax", "transpose")]
    functions = ["add_one", "rms_norm<float>", "rms_norm<tfk::bf16>", "softmax", "transpose"]
    ours = tfk.load("examples", files, functions, openmp=True)
    functions = ["by_span", "by_pointer", "set_threads"]
    # Otherwise, where each loop happens to start matters more than what is in it.
    flags = ["-falign-loops=32"]
    indexing = tfk.load_inline(
        "indexing", INDEXING, None, functions, openmp=True, extra_cflags=flags
    )
    # torch may have its own copy of OpenMP.
    threads = torch.get_num_threads()
    indexing.set_threads(threads)

    x, y, w = torch.randn(SIDE, SIDE), torch.zeros(SIDE, SIDE), torch.randn(SIDE)
    names = {"ours": ours, "np": np, "torch": torch, "x": x, "y": y, "w": w}
    names |= {"a": x.numpy(), "b": y.numpy(), "rms_norm": torch.nn.functional.rms_norm}
    halves = names | {"x": x.bfloat16(), "w": w.bfloat16()}

    def case(name: str, scope: dict[str, Any], **statements: str) -> Row:
        moved = 2 * scope["x"].nbytes
        title = f"{name}, {SIDE} x {SIDE}, {moved >> 20} MiB moved, {threads} threads"
        BYTES[title] = moved
        return title, _compare(scope, statements)

    # torch's rms_norm takes no output, so ours allocates one too.
    norm = {"ours": "ours.rms_norm(x, w)", "torch": "rms_norm(x, w.shape, w, 1e-6)"}
    return [
        case(
            "AddOne (numpy has one thread)",
            names,
            ours="ours.add_one(x, y)",
            numpy="np.add(a, 1, out=b)",
            torch="torch.add(x, 1, out=y)",
        ),
        _indexing_row(indexing),
        case("rms_norm, float32", names, **norm),
        case("rms_norm, bfloat16", halves, **norm),
        case("softmax", names, ours="ours.softmax(x, y)", torch="torch.softmax(x, -1, out=y)"),
        case("transpose", names, ours="ours.transpose(x, y)", torch="y.copy_(x.T)"),
    ]


def _indexing_row(indexing: Any) -> Row:
    """Small enough for the cache, so that the loop is timed and not the memory."""
    x = np.random.default_rng(0).random((128, 256), np.float32)
    scope = {"module": indexing, "x": x, "w": x[0].copy(), "y": np.zeros_like(x)}
    statements = {"ours": "module.by_span(x, w, y)", "raw pointers": "module.by_pointer(x, w, y)"}
    return "x(i, j) in a loop, 128 x 256", _compare(scope, statements)


def _compare(scope: dict[str, Any], statements: dict[str, str]) -> dict[str, float]:
    """Times the statements, once they have shown that they give the same values."""
    results = []
    for statement in statements.values():
        scope["y"][...] = 0
        results.append(torch.as_tensor(eval(statement, scope)).clone())
        torch.testing.assert_close(results[-1], results[0], rtol=2e-2, atol=1e-6)
    return per_call({name: (statement, scope) for name, statement in statements.items()})
