import os
import zipfile

import pytest
import torch

import tvm_ffi_kernels as tfk

from . import rms_norm_cases as cases


@pytest.fixture(scope="module")
def norm():
    return cases.load_rms_norm(".cc", openmp=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("shape", cases.SHAPES)
def test_gradients_match_torchs(norm, shape, dtype):
    cases.check_torch_gradients(norm, "cpu", shape, dtype)


@pytest.fixture(scope="module")
def simulated():
    return cases.load_rms_norm(".cu", simulate=True)


@pytest.mark.parametrize("shape", cases.SHAPES)
def test_cuda_gradients_match_torchs_in_the_simulator(simulated, shape):
    cases.check_torch_gradients(simulated, "cpu", shape, torch.float32)


def test_cuda_gradients_of_each_example_under_jax_in_the_simulator(simulated):
    cases.check_jax_per_example_gradients(simulated, batched=False)


@pytest.mark.parametrize("batched", [False, True])
def test_vmap_of_grad_gives_each_example_its_own_weight_gradient(norm, batched):
    cases.check_jax_per_example_gradients(norm, batched)


def test_training_under_torch_compile_follows_torchs_own_norm():
    cases.check_torch_training("cpu")


def test_training_under_jax_jit_follows_jaxs_own_norm():
    cases.check_jax_training()


@pytest.mark.nvcc
def test_the_cuda_backward_builds_and_traces():
    """No device code runs here; tests/gpu checks its values."""
    from torch._subclasses import FakeTensorMode

    from tvm_ffi_kernels.torch import op

    source = cases.EXAMPLES / "rms_norm_backward.cu"
    mod = tfk.load("norm", [source], ["rms_norm_backward<tfk::bf16>"], cuda_archs="8.0")
    with FakeTensorMode():
        x, w = (torch.empty(s, dtype=torch.bfloat16, device="cuda") for s in [(2, 3, 4), 4])
        gradients = op(mod.rms_norm_backward)(x, w, x)
    assert [(each.shape, each.device) for each in gradients] == [
        (t.shape, t.device) for t in (x, w)
    ]


def test_a_wheel_works_under_jax_with_no_compiler(norm, run_python, tmp_path):
    wheel = tfk.build_wheel(norm, "norm-kernels", "1.0", tmp_path / "dist")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path)
    script = """
        import sys
        import jax, numpy as np
        import norm_kernels as mod
        from tvm_ffi_kernels.jax import op

        rms_norm = op(mod.rms_norm, backward=mod.rms_norm_backward)
        x = np.full((3, 2), 5, "f")
        print(jax.jit(jax.grad(lambda w: rms_norm(x, w, 0.0).sum()))(x[0]).tolist())
        print([name for name in sys.modules if name.startswith("tvm_ffi_kernels._build")])
    """
    env = {"PATH": os.devnull, "CXX": os.devnull, "TFK_NO_JIT": "1"}
    assert run_python(script, env=env).splitlines() == ["[3.0, 3.0]", "[]"]
