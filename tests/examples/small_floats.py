"""The small floats in device code, on a GPU or in the simulator."""

import numpy as np
import pytest
import torch

SMALL_FLOATS = pytest.mark.parametrize(
    "name", ["float16", "bfloat16", "float8_e4m3fn", "float8_e5m2"]
)


def numpy_dtype(name):
    import ml_dtypes

    return np.dtype(getattr(ml_dtypes, name, name))


def every_value(name):
    size = numpy_dtype(name).itemsize
    return np.arange(1 << 8 * size).astype(f"u{size}").view(numpy_dtype(name))


def assert_same(actual, expected):
    """Bit for bit, but any NaN will do for another."""
    with np.errstate(invalid="ignore"):
        actual, expected = actual.astype(np.float32), expected.astype(np.float32)
    np.testing.assert_array_equal(actual, expected)
    assert np.array_equal(np.signbit(actual[expected == 0]), np.signbit(expected[expected == 0]))


class SmallFloatChecks:
    """Subclass it, with `device`, and a `gpu_kernels` fixture from gpu/library.py."""

    device = "cpu"

    def on_gpu(self, array, name):
        return (
            torch.from_numpy(array.view(f"i{array.itemsize}"))
            .to(self.device)
            .view(getattr(torch, name))
        )

    @SMALL_FLOATS
    def test_every_small_float_widens_exactly(self, gpu_kernels, name):
        values = every_value(name)
        assert_same(gpu_kernels.convert(self.on_gpu(values, name)).cpu().numpy(), values)
        if values.itemsize == 2:
            assert_same(
                gpu_kernels.widen_cuda_type(self.on_gpu(values, name)).cpu().numpy(), values
            )

    @SMALL_FLOATS
    def test_floats_round_to_the_nearest_even(self, gpu_kernels, name):
        with np.errstate(all="ignore"):
            exact = np.unique(every_value(name).astype(np.float32))
            ties = exact[:-1] / 2 + exact[1:] / 2
            near = [np.nextafter(ties, np.float32(way)) for way in (-np.inf, np.inf)]
            values = np.concatenate([exact, ties, *near, exact * np.float32(1.07)])
            expected = values.astype(numpy_dtype(name))
        out = self.on_gpu(np.zeros_like(expected), name)
        gpu_kernels.convert(torch.from_numpy(values).to(self.device), out)
        assert_same(out.view(torch.uint8).cpu().numpy().view(expected.dtype), expected)

    @SMALL_FLOATS
    def test_atomic_add_loses_nothing(self, gpu_kernels, name):
        counts = self.on_gpu(np.zeros(4, numpy_dtype(name)), name)
        gpu_kernels.add_ones(counts, 30)
        assert counts.float().tolist() == [8, 8, 7, 7]
