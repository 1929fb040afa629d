"""The device code of the examples and of the GPU tests, simulated with checks. No GPU result."""

import pytest
import torch

import tvm_ffi_kernels as tfk
from tests.gpu import library
from tests.helpers import EXAMPLES

from .checks import FUNCTIONS, AttentionChecks, ExampleChecks, MatmulChecks, TileChecks, sources
from .small_floats import SmallFloatChecks


@pytest.fixture(scope="module")
def examples():
    return tfk.load("examples", sources(".cu"), FUNCTIONS, simulate=True)


@pytest.fixture(scope="module")
def attention():
    return tfk.load("attention", EXAMPLES / "attention.cu", "attention", simulate=True).attention


@pytest.fixture(scope="module")
def matmul():
    return tfk.load("matmul", EXAMPLES / "matmul.cu", "matmul", simulate=True).matmul


@pytest.fixture(scope="module")
def gpu_kernels():
    return library.load(simulate=True)


@pytest.fixture
def tiles(gpu_kernels):
    return gpu_kernels


class TestSimulated(ExampleChecks, AttentionChecks, MatmulChecks, TileChecks, SmallFloatChecks):
    pass


def test_kernels_with_scratch_and_dynamic_shared_memory(gpu_kernels):
    x = torch.arange(20_000.0)
    assert torch.equal(gpu_kernels.reverse(x), x.flip(0))
    assert torch.equal(gpu_kernels.add_in_rounds(x, 3, False), x + 3)
    assert torch.equal(gpu_kernels.arange_like(x), x)
    assert not gpu_kernels.zeros_like(x).any()


@pytest.mark.parametrize(("project", "functions"), [("cmake", None), ("wheel", "add_one")])
def test_kernel_of_a_project(project, functions):
    module = tfk.load("ops", EXAMPLES / f"{project}_project/ops.cu", functions, simulate=True)
    x = torch.arange(300.0)
    assert torch.equal(module[functions or "add_one_cuda"](x), x + 1)
