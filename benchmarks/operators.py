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

void scale_backward(In<float, "... n"> x, In<float, "n"> w, In<float, "... n"> grad_y, float by,
                    Out<float, "... n"> grad_x, Out<float, "n"> grad_w) {
  for (int64_t j = 0; j < x.size(1); ++j) {
    grad_w(j) = 0;
    for (int64_t i = 0; i < x.size(0); ++i) {
      grad_x(i, j) = grad_y(i, j) * w(j) * by;
      grad_w(j) += grad_y(i, j) * x(i, j) * by;
    }
  }
}

template <class T, int K = 1>
void times(In<T, "n"> x, Out<T, "n"> y) {
  for (int64_t i = 0; i < x.size(0); ++i) y(i) = x(i) * K;
}

template <class T, int K>
void times_backward(In<T, "n"> grad_y, Out<T, "n"> grad_x) {
  times<T, K>(grad_y, grad_x);
}

void add(In<float, "..."> x, InOut<float, "..."> total) {
  for (int64_t i = 0; i < x.size(0); ++i) total(i) += x(i);
}
"""

CHAIN = 50


def rows() -> list[Row]:
    functions = ["scale", "scale_backward", "times", "times_backward", "add"]
    mod = tfk.load_inline("operators", SOURCE, functions=functions)
    return _torch_rows(mod) + _overhead_rows(mod) + _jax_rows(mod)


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


def _overhead_rows(mod: Any) -> list[Row]:
    """Beside the least that one could write by hand, with none of an operator's checks."""
    import torch

    from tvm_ffi_kernels.torch import op

    scale, scale_backward = mod.scale, mod.scale_backward
    times, times_backward = mod.times, mod.times_backward

    class Scale(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, w, by):
            ctx.save_for_backward(x, w)
            ctx.by = by
            return scale(x, w, None, by)

        @staticmethod
        def backward(ctx, grad_y):
            return *scale_backward(*ctx.saved_tensors, grad_y, ctx.by), None

    class Times(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, k):
            ctx.k = k
            return times(x, K=k)

        @staticmethod
        def backward(ctx, grad_y):
            return times_backward(grad_y, K=ctx.k), None

    names = {
        "scale": scale,
        "times": times,
        "Scale": Scale.apply,
        "Times": Times.apply,
        "scale_op": op(scale, backward=scale_backward),
        "times_op": op(times, backward=times_backward),
        "cast_op": op(scale, backward=scale_backward, autocast=torch.float32),
        "grad": torch.autograd.grad,
        "half": torch.ones(2, 8, dtype=torch.bfloat16),
        "x": torch.ones(2, 8),
        "w": torch.ones(8),
        "a": torch.ones(2, 8, requires_grad=True),
        "b": torch.ones(8, requires_grad=True),
    }

    def row(case: str, ours: str, peer: str, theirs: str) -> Row:
        return f"torch operator, {case}", per_call({"op": (ours, names), peer: (theirs, names)})

    bare, by_hand = "the bare call", "autograd.Function round the bare call"
    found = [
        row("no gradient", "scale_op(x, w, 2.0)", bare, "scale(x, w, None, 2.0)"),
        row("no gradient, a keyword", "scale_op(x, w, by=2.0)", bare, "scale(x, w, by=2.0)"),
        row("no gradient, a template", "times_op(w, K=3)", bare, "times(w, K=3)"),
        row("recording a gradient", "scale_op(a, b, 2.0)", by_hand, "Scale(a, b, 2.0)"),
        row("recording, with a default", "scale_op(a, b)", by_hand, "Scale(a, b, 1.0)"),
        row("recording, a template", "times_op(b, K=3)", by_hand, "Times(b, 3)"),
        row(
            "forward and backward",
            "grad(scale_op(a, b, 2.0), (a, b), x)",
            by_hand,
            "grad(Scale(a, b, 2.0), (a, b), x)",
        ),
        row(
            "forward and backward, templates",
            "grad(times_op(b, K=3), b, w)",
            by_hand,
            "grad(Times(b, 3), b, w)",
        ),
    ]
    with torch.autocast("cpu"):
        by_cast = "scale(half.float(), w, None, 2.0)"
        found.append(row("autocast", "cast_op(half, w, 2.0)", "a cast and the bare call", by_cast))
    return found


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
