"""Slices, tiles, small floats, parallel_for and debug builds."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tvm_ffi_kernels as tfk
from tests.helpers.views import sliced_views

matrices = sliced_views(st.just(np.float32), min_dims=2, max_dims=2, min_side=1)
SMALL_FLOATS = [np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2]


@given(x=matrices, data=st.data())
def test_slice_matches_numpy(typed, x, data):
    row, col = (data.draw(st.integers(0, size - 1)) for size in x.shape)
    height = data.draw(st.integers(0, x.shape[0] - row))
    width = data.draw(st.integers(0, x.shape[1] - col))
    expected = x[row : row + height, col : col + width].sum()
    assert typed.block_sum(x, row, col, height, width) == expected


@given(x=matrices, offsets=st.tuples(*[st.integers(-4, 6)] * 4))
def test_tiles_mask_every_edge(typed, x, offsets):
    row, col, to_row, to_col = offsets
    tile = np.pad(x, 10, constant_values=-1)[10 + row : 13 + row, 10 + col : 14 + col]
    expected = np.zeros((25, 26), np.float32)
    expected[10 + to_row : 13 + to_row, 10 + to_col : 14 + to_col] = tile
    outer = np.zeros((26, 25), np.float32).T
    typed.tile_copy(x, row, col, outer[10:15, 10:16], to_row, to_col)
    np.testing.assert_array_equal(outer[10:15, 10:16], expected[10:15, 10:16])
    outer[10:15, 10:16] = 0
    assert not outer.any()


def every_value(dtype):
    size = np.dtype(dtype).itemsize
    return np.arange(256**size).astype(f"u{size}").view(dtype)


def assert_same_floats(actual, expected):
    actual, expected = actual.astype(np.float32), expected.astype(np.float32)
    np.testing.assert_array_equal(actual, expected)
    numbers = ~np.isnan(expected)
    np.testing.assert_array_equal(np.signbit(actual[numbers]), np.signbit(expected[numbers]))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("dtype", SMALL_FLOATS)
def test_small_floats_convert_as_numpy_does(typed, dtype):
    values = every_value(dtype)
    assert_same_floats(typed.to_float(values), values)

    # Each value, each tie between neighbours, the floats next to those, and random bits.
    exact = np.sort(values.astype(np.float64))
    ties = ((exact[1:] + exact[:-1]) / 2).astype(np.float32)
    noise = np.random.default_rng(0).integers(0, 2**32, 200_000, np.uint32).view(np.float32)
    near = [np.nextafter(ties, np.float32(end)) for end in (-np.inf, np.inf)]
    floats = np.concatenate([exact.astype(np.float32), ties, *near, noise])
    narrowed = typed.from_float(floats, np.empty(len(floats), dtype))
    assert_same_floats(narrowed, floats.astype(dtype))


@given(size=st.integers(0, 50), grain=st.integers(0, 30))
def test_parallel_for_visits_each_item_once_in_ranges_of_a_grain(typed, size, grain):
    visits, starts = np.zeros((2, size), np.int32)
    typed.visit(visits, starts, grain)
    assert (visits == 1).all()
    assert (np.unique(starts, return_counts=True)[1] >= min(grain, size)).all()


def test_exception_in_parallel_for_reaches_the_caller(typed):
    with pytest.raises(KeyError, match=r"i != fail_at \(99 vs. 99\)"):
        typed.visit(*np.zeros((2, 100), np.int32), 1, fail_at=99)


def test_parallel_for_shares_torchs_threads_and_survives_a_fork(typed, run_python):
    script = """
    import os, sys, torch, tvm_ffi_kernels as tfk
    def ranges():
        typed = tfk.load_module(sys.argv[1])
        visits, starts = torch.zeros(2, 99, dtype=torch.int32)
        typed.visit(visits, starts, 1)
        return len(set(starts.tolist()))
    torch.set_num_threads(3)
    assert torch.ones(1 << 20).sum() == 1 << 20
    for _ in ("before the library is loaded", "and after"):
        if (child := os.fork()) == 0:
            os._exit(ranges())
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), ranges())
    """
    assert run_python(script, typed.__file__) == "1 3\n1 3\n"


def test_debug_build_names_the_axis_and_index():
    source = """
    using namespace tfk::cpu;
    float at(In<float, "m n"> x, int i, int j) { return x(i, j); }
    float corner(In<float, "m n"> x, int size) { return x.slice({1, 1}, {1, size})(0, 0); }
    """
    module = tfk.load_inline("checked", source, functions=["at", "corner"], debug=True)
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    assert (module.at(x, 1, 2), module.corner(x, 2)) == (5, 4)
    with pytest.raises(
        IndexError, match=r"^at\(\): index 3 is out of bounds for axis 1 with size 3"
    ):
        module.at(x, 0, 3)
    with pytest.raises(IndexError, match=r"index -1 is out of bounds for axis 0.*checked.cpp:3"):
        module.at(x, -1, 0)
    with pytest.raises(IndexError, match="index 3 is out of bounds for axis 1"):
        module.corner(x, 3)
