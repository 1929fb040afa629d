"""What an operator adds to a tiny kernel, beside each framework's own way to wrap the same one."""

from __future__ import annotations

from typing import Any

from timing import Row, per_call

import tvm_ffi_kernels as tfk

SOURCE = """
using namespace tfk::cpu;

void scale(In<float, "... n"> x, In<float, "n"> w, Out<float, "... n"> y, float by = 1) {
  for (int64_t i = 0; i < x.size(0); ++i) {
    for (int64_t j = 0; j < x.size(1); ++j) y(i, j) = x(i, j) * w(j) * by;
  }
}

void add(In<float, "..."> x, InOut<float, "..."> total) {
  for (int64_t i = 0; i < x.size(0); ++i) total(i) += x(i);
}
"""

CHAIN = 50


def rows() -> list[Row]:
    mod = tfk.load_inline("operators", SOURCE, functions=["scale", "add"])
    return _torch_rows(mod) + _jax_rows(mod)


def _torch_rows(mod: Any) -> list[Row]:
    import torch

    from tvm_ffi_kernels.torch import op

    kernels = mod.scale, mod.add

    def scale(x, w, by):
        return kernels[0](x, w, None, by)

    def add(x, total):
        kernels[1](x, total)

    custom_op = torch.library.custom_op
    contenders = {
        "op": {"scale": op(mod.scale), "add": op(mod.add)},
        "torch.library.custom_op": {
            "scale": custom_op(
                "bench::scale",
                scale,
                mutates_args=(),
                schema="(Tensor x, Tensor w, float by) -> Tensor",
            ),
            "add": custom_op(
                "bench::add",
                add,
                mutates_args=["total"],
                schema="(Tensor x, Tensor(a!) total) -> ()",
            ),
        },
    }
    tensors = {"x": torch.ones(2, 8), "w": torch.ones(8), "total": torch.zeros(2, 8)}
    cases = {
        "torch operator, eager, making its output": "scale(x, w, 2.0)",
        "torch operator, eager, writing in place": "add(x, total)",
    }
    return [
        (title, per_call({name: (code, tensors | ops) for name, ops in contenders.items()}))
        for title, code in cases.items()
    ]


def _jax_rows(mod: Any) -> list[Row]:
    import jax
    import numpy as np

    from tvm_ffi_kernels.jax import op

    def on_host(x, w):
        return mod.scale(np.asarray(x), np.asarray(w))

    def callback(x, w):
        return jax.pure_callback(on_host, jax.ShapeDtypeStruct(x.shape, x.dtype), x, w)

    def repeated(scale, count):
        def chain(x, w):
            for _ in range(count):
                x = scale(x, w)
            return x

        return jax.jit(chain)

    cpu = jax.devices("cpu")[0]
    x, w = jax.device_put((np.ones((2, 8), np.float32), np.ones(8, np.float32)), cpu)
    contenders = {"op": op(mod.scale), "jax.pure_callback": callback}
    cases = {"jax.jit round one kernel": 1, f"jax.jit, each of {CHAIN} kernels in a chain": CHAIN}
    found = []
    for title, count in cases.items():
        seconds = per_call(
            {
                name: ("f(x, w).block_until_ready()", {"f": repeated(scale, count), "x": x, "w": w})
                for name, scale in contenders.items()
            }
        )
        found.append((title, {name: each / count for name, each in seconds.items()}))
    return found
