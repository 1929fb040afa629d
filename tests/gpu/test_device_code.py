"""The examples, the tiles and the small floats."""

import pytest
import torch
from torch.testing import assert_close

import tvm_ffi_kernels as tfk
from tests.examples.checks import AttentionChecks, ExampleChecks, TileChecks, attention_in_torch
from tests.examples.small_floats import SmallFloatChecks
from tests.helpers import EXAMPLES

pytestmark = [pytest.mark.gpu, pytest.mark.real_gpu]


@pytest.fixture
def tiles(gpu_kernels):
    return gpu_kernels


@pytest.fixture(scope="module")
def attention():
    return tfk.load("attention", EXAMPLES / "attention.cu", "attention").attention


class TestOnGpu(ExampleChecks, AttentionChecks, TileChecks, SmallFloatChecks):
    device = "cuda"


def test_attention_over_a_long_cache(attention):
    q, (k, v) = torch.randn(4, 32, 128), torch.randn(2, 4, 8, 4100, 128)
    inputs = [x.half().cuda() for x in (q, k, v)]
    inputs.append(torch.tensor([4100, 1, 0, 2049], dtype=torch.int32, device="cuda"))
    assert_close(attention(*inputs), attention_in_torch(*inputs))


@pytest.mark.parametrize("shape", [(4096, 4096), (70_001, 33), (3, 2_200_001)])
def test_examples_with_many_blocks(examples, shape):
    x, w = torch.randn(shape, device="cuda"), torch.randn(shape[1], device="cuda")
    expected = torch.nn.functional.rms_norm(x.double(), shape[1:], w.double(), 1e-6)
    assert_close(examples.rms_norm(x, w), expected.float(), rtol=1e-4, atol=0)
    assert_close(examples.softmax(x), x.double().softmax(-1).float(), rtol=1e-3, atol=0)
    assert torch.equal(examples.transpose(x), x.T)
