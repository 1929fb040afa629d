import numpy as np
import pytest
import torch
from torch.testing import assert_close

import tvm_ffi_kernels as tfk
from tests.helpers import EXAMPLES

from .checks import (
    FUNCTIONS,
    AttentionChecks,
    ExampleChecks,
    MatmulChecks,
    attention_in_torch,
    sources,
)

STRICT = ["-DTFK_HEADER_WARNINGS", "-Wall", "-Wextra", "-Werror"]


@pytest.fixture(scope="module")
def examples():
    return tfk.load("examples", sources(".cc"), FUNCTIONS, openmp=True, extra_cflags=STRICT)


@pytest.fixture(scope="module")
def attention():
    source = EXAMPLES / "attention.cc"
    return tfk.load("attention", source, "attention", openmp=True, extra_cflags=STRICT).attention


@pytest.fixture(scope="module")
def matmul():
    source = EXAMPLES / "matmul.cc"
    return tfk.load("matmul", source, "matmul", openmp=True, extra_cflags=STRICT).matmul


class TestOnCpu(ExampleChecks, AttentionChecks, MatmulChecks):
    pass


def test_enough_rows_for_several_threads(examples):
    x, w = torch.randn(301, 517), torch.randn(517)
    assert_close(examples.rms_norm(x, w), torch.nn.functional.rms_norm(x, (517,), w, 1e-6))
    assert_close(examples.softmax(x), x.softmax(-1))
    assert torch.equal(examples.transpose(x), x.T)


def test_attention_over_enough_keys_for_several_threads(attention):
    q, (k, v) = torch.randn(3, 8, 40), torch.randn(2, 3, 2, 700, 40)
    lengths = torch.tensor([700, 1, 333], dtype=torch.int32)
    assert_close(attention(q, k, v, lengths), attention_in_torch(q, k, v, lengths))


def test_softmaxs_own_exp_is_accurate_over_its_range(examples):
    x = np.zeros((100_000, 2), np.float32)
    x[:, 1] = np.linspace(-87, 0, len(x))
    exact = np.exp(x.astype(np.float64))
    np.testing.assert_allclose(examples.softmax(x), exact / exact.sum(1, keepdims=True), rtol=5e-7)


def test_transpose_of_negative_strides(examples):
    x = np.arange(70 * 90, dtype=np.float32).reshape(70, 90)[::-1, ::-2]
    assert np.array_equal(examples.transpose(x), x.T)


NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}
DEMO = """
    import runpy, sys
    sys.modules.update(dict.fromkeys(sys.argv[2:]))
    runpy.run_path(sys.argv[1], run_name="__main__")
"""


def test_demo_runs_on_each_framework(run_python):
    output = run_python(DEMO, EXAMPLES / "demo.py", env=NO_GPU)
    for name in "numpy", "torch", "jax":
        assert f"{name} on cpu" in output
    assert output.count("[1.0, 2.0, 3.0, 4.0]") >= 3


def test_demo_needs_only_numpy(run_python):
    output = run_python(DEMO, EXAMPLES / "demo.py", "torch", "jax", "cupy", env=NO_GPU)
    assert "numpy on cpu: [0.0, 1.0, 2.0, 3.0] -> [1.0, 2.0, 3.0, 4.0]" in output
    assert "torch is not installed" in output and "C++ and CUDA ready" in output
    assert "numpy in the simulator: [0.0, 1.0, 2.0, 3.0] -> [1.0, 2.0, 3.0, 4.0]" in output
