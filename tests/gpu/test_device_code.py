"""The examples, the tiles and the small floats."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import tvm_ffi_kernels as tfk
from tests.examples.checks import AttentionChecks, ExampleChecks, TileChecks, attention_in_torch
from tests.helpers import EXAMPLES

pytestmark = [pytest.mark.gpu, pytest.mark.real_gpu]
SMALL_FLOATS = pytest.mark.parametrize(
    "name", ["float16", "bfloat16", "float8_e4m3fn", "float8_e5m2"]
)


@pytest.fixture
def tiles(gpu_kernels):
    return gpu_kernels


@pytest.fixture(scope="module")
def attention():
    return tfk.load("attention", EXAMPLES / "attention.cu", "attention").attention


class TestOnGpu(ExampleChecks, AttentionChecks, TileChecks):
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


def numpy_dtype(name):
    import ml_dtypes

    return np.dtype(getattr(ml_dtypes, name, name))


def every_value(name):
    size = numpy_dtype(name).itemsize
    return np.arange(1 << 8 * size).astype(f"u{size}").view(numpy_dtype(name))


def on_gpu(array, name):
    return torch.from_numpy(array.view(f"i{array.itemsize}")).cuda().view(getattr(torch, name))


def assert_same(actual, expected):
    """Bit for bit, but any NaN will do for another."""
    with np.errstate(invalid="ignore"):
        actual, expected = actual.astype(np.float32), expected.astype(np.float32)
    np.testing.assert_array_equal(actual, expected)
    assert np.array_equal(np.signbit(actual[expected == 0]), np.signbit(expected[expected == 0]))


@SMALL_FLOATS
def test_every_small_float_widens_exactly(gpu_kernels, name):
    values = every_value(name)
    assert_same(gpu_kernels.convert(on_gpu(values, name)).cpu().numpy(), values)
    if values.itemsize == 2:
        assert_same(gpu_kernels.widen_cuda_type(on_gpu(values, name)).cpu().numpy(), values)


@SMALL_FLOATS
def test_floats_round_to_the_nearest_even(gpu_kernels, name):
    with np.errstate(all="ignore"):
        exact = np.unique(every_value(name).astype(np.float32))
        ties = exact[:-1] / 2 + exact[1:] / 2
        near = [np.nextafter(ties, np.float32(way)) for way in (-np.inf, np.inf)]
        values = np.concatenate([exact, ties, *near, exact * np.float32(1.07)])
        expected = values.astype(numpy_dtype(name))
    out = on_gpu(np.zeros_like(expected), name)
    gpu_kernels.convert(torch.from_numpy(values).cuda(), out)
    assert_same(out.view(torch.uint8).cpu().numpy().view(expected.dtype), expected)


@SMALL_FLOATS
def test_atomic_add_loses_nothing(gpu_kernels, name):
    counts = on_gpu(np.zeros(4, numpy_dtype(name)), name)
    gpu_kernels.add_ones(counts, 30)
    assert counts.float().tolist() == [8, 8, 7, 7]
