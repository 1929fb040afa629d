"""The rms_norm example against the frameworks' own, on the CPU here and on CUDA in tests/gpu."""

import runpy
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose

import tvm_ffi_kernels as tfk

EXAMPLES = Path(__file__).parents[2] / "examples"

# Around a vector, a warp, a block and a strip of columns; and with no rows.
SHAPES = [(1, 1), (3, 31), (2, 5, 33), (70, 257), (5, 1000), (0, 8)]


def load_rms_norm(suffix, **options):
    names = ["rms_norm", "rms_norm_backward"]
    functions = [f"{name}<{dtype}>" for name in names for dtype in ("float", "tfk::bf16")]
    return tfk.load("norm", [EXAMPLES / (name + suffix) for name in names], functions, **options)


def check_torch_gradients(mod, device, shape, dtype):
    import torch

    from tvm_ffi_kernels.torch import op

    torch.manual_seed(0)
    x, w, grad_y = (torch.randn(s, device=device).to(dtype) for s in (shape, shape[-1], shape))
    ours = op(mod.rms_norm, backward=mod.rms_norm_backward)
    y, pull_back = torch.func.vjp(lambda x, w: ours(x, w, eps=0.1), x, w)
    exact, pull_back_exactly = torch.func.vjp(
        lambda x, w: x * (x.square().mean(-1, keepdim=True) + 0.1).rsqrt() * w,
        x.double(),
        w.double(),
    )
    tolerance = 1e-4 if dtype == torch.float32 else 1e-2
    torch.testing.assert_close(
        (y, *pull_back(grad_y)),
        (exact, *pull_back_exactly(grad_y.double())),
        rtol=tolerance,
        atol=tolerance,
        check_dtype=False,
    )


def check_jax_per_example_gradients(mod, batched):
    import jax

    from tvm_ffi_kernels.jax import op

    def per_example(rms_norm):
        gradients = jax.grad(lambda x, w: (rms_norm(x, w, 1e-5) ** 2).sum(), (0, 1))
        return jax.jit(jax.vmap(gradients, (0, None)))(x, w)

    random = np.random.default_rng(0)
    x, w = random.standard_normal((4, 3, 40), "f"), random.standard_normal(40, "f")
    ours = per_example(op(mod.rms_norm, backward=mod.rms_norm_backward, batched=batched))
    assert ours[1].shape == (4, 40)
    for got, expected in zip(ours, per_example(example("jax")["jax_rms_norm"]), strict=True):
        assert_allclose(got, expected, rtol=1e-4, atol=1e-4)


def check_torch_training(device):
    script = example("torch")
    ours = script["train"](script["load_rms_norm"](device), device)
    _check_losses(ours, script["train"](script["torch_rms_norm"], device, compiled=False))


def check_jax_training():
    script = example("jax")
    _check_losses(
        script["train"](script["load_rms_norm"]()), script["train"](script["jax_rms_norm"])
    )


def example(framework):
    return runpy.run_path(str(EXAMPLES / f"train_{framework}.py"))


def _check_losses(ours, theirs):
    assert ours[-1] < 0.7 * ours[0]
    assert_allclose(ours, theirs, rtol=1e-3)
