"""The checks, outputs and dispatch that come from a typed signature."""

import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes
from numpy.lib.stride_tricks import as_strided

import tvm_ffi_kernels as tfk
from tests.helpers.dlpack_producer import LegacyProducer, Producer
from tests.helpers.views import addresses, arbitrary_views, sliced_views


def f32(*shape):
    return np.arange(1, 1 + int(np.prod(shape)), dtype=np.float32).reshape(shape)


def aligned(*shape):
    """Starts at a multiple of 256 bytes."""
    buffer = np.zeros(int(np.prod(shape)) + 64, np.float32)
    return buffer[-buffer.ctypes.data % 256 // 4 :][: np.prod(shape)].reshape(shape)


def outcome(function, *arguments):
    try:
        function(*arguments)
    except ValueError as error:
        return str(error)
    return None


def test_rms_norm_in_each_framework(typed, torch):
    x, w = torch.randn(2, 3, 8), torch.randn(8)
    expected = torch.nn.functional.rms_norm(x, (8,), w, 1e-6)
    for convert in (torch.asarray, np.asarray, jnp.asarray):
        y = typed.rms_norm(convert(x.numpy()), convert(w.numpy()))
        assert type(y) is type(convert(w.numpy()))
        np.testing.assert_allclose(y.tolist(), expected.tolist(), rtol=1e-5)
    y = torch.empty_like(x)
    assert typed.rms_norm(x, w, y, eps=1.0) is y
    torch.testing.assert_close(y, torch.nn.functional.rms_norm(x, (8,), w, 1.0))


REFUSALS = [
    ("rms_norm", (f32(2, 4), f32(3)), 'w has shape (3,), but "cols" is 4 (from x, axis 1)'),
    ("rms_norm", (f32(4), f32(4), f32(1, 4)), 'y has shape (1, 4), but "..." is () (from x)'),
    ("rms_norm", (f32(), f32(4)), 'x has shape (), but "... cols" needs at least 1 axis'),
    ("scale", (f32(4),), 'x has shape (4,), but "m n" needs 2 axes'),
    (
        "rms_norm",
        (f32(4, 4).T, f32(4)),
        "x is not contiguous (strides (1, 4)); pass x.contiguous(), or declare it tfk::strided",
    ),
    (
        "scale_rows",
        (f32(2, 4)[:, ::2],),
        "the last axis of x is not dense (strides (4, 2)); pass a contiguous x, or declare it "
        "tfk::strided",
    ),
    (
        "batch_layout",
        (f32(2, 3, 4)[:, :2],),
        "the batch axes of x cannot be seen as one (shape (2, 2, 4), strides (12, 4, 1)); pass "
        "x.contiguous()",
    ),
    (
        "aligned_copy",
        (aligned(2, 68)[:, 1:65],),
        "x is not aligned to 16 bytes; pass a fresh tensor rather than a slice",
    ),
    (
        "aligned_copy",
        (aligned(2, 65)[:, :64],),
        "the rows of x are not aligned to 16 bytes (shape (2, 64), strides (65, 1)); pad its last "
        "axis",
    ),
    ("fixed", (f32(2, 5), np.ones(())), "x has shape (2, 5), but axis 0 must be 3"),
    ("gated", (f32(5),), "x has shape (5,), but axis 0 must be 2*d"),
    (
        "gated",
        (f32(4), None, np.ones(2, np.int32)),
        'offsets has shape (2,), but axis 0 must be d+1, and "d" is 2 (from x, axis 0)',
    ),
    ("arange", (3, np.ones(2, np.int64)), 'y has shape (2,), but "n" is 3 (from n)'),
    ("arange", (-1,), 'y cannot have shape "n" when "n" is -1 (from n)'),
    ("maybe", (f32(2), f32(3)), 'bias has shape (3,), but "n" is 2 (from x, axis 0)'),
    (
        "add",
        (f32(2), f32(2), np.broadcast_to(f32(2), (2,))),
        "c is written, but is read-only; pass a writable array",
    ),
    (
        "scale",
        (Producer((2, 2), flags=2),),
        "x is written, but its producer exports a copy, so the writes would be lost; pass another "
        "tensor",
    ),
    (
        "copy_inplace",
        (f32(3), as_strided(f32(1), (3,), (0,))),
        "y is written, but overlaps itself (shape (3,), strides (0,)); pass a contiguous tensor",
    ),
]


@pytest.mark.parametrize(("name", "arguments", "text"), REFUSALS)
def test_value_errors(typed, name, arguments, text):
    assert outcome(typed[name], *arguments) == f"{name}(): {text}"


@pytest.mark.parametrize(
    ("name", "arguments", "text"),
    [
        (
            "twice",
            (np.ones(2, np.int8),),
            "x is int8 on cpu; twice is built for float32 on cpu, bfloat16 on cpu, int32 on cpu",
        ),
        (
            "twice",
            (np.ones(2, np.int32), f32(2)),
            "y is float32 on cpu, but x is int32 on cpu; with that, twice takes y as int32 on cpu",
        ),
        (
            "scale",
            (Producer((2, 2), device_type=10, device_id=1),),
            "x is float32 on rocm:1; scale is built for float32 on cpu",
        ),
        ("add", (f32(2), None), "b must be a tensor, got None"),
        ("add", (f32(2),), "b is missing; it must be Tensor"),
        (
            "needs_out",
            (f32(2), None, None, 1),
            'y must be passed, as no other argument gives the size of "k"',
        ),
    ],
)
def test_type_errors(typed, name, arguments, text):
    with pytest.raises(TypeError) as raised:
        typed[name](*arguments)
    assert str(raised.value) == f"{name}(): {text}"


def test_jax_array_and_legacy_export_are_no_destination(typed):
    for destination in (jnp.zeros((2, 2)), LegacyProducer((2, 2))):
        assert "x is written, but is a jax array or a legacy" in outcome(typed.scale, destination)


@given(shapes=st.tuples(*[array_shapes(min_dims=0, max_dims=2, min_side=0, max_side=2)] * 3))
@settings(max_examples=400)
def test_shape_checks_match_a_model(typed, shapes):
    x, w, y = shapes
    fits = len(x) >= 1 and w == x[-1:] and y == x
    assert (outcome(typed.rms_norm, f32(*x), f32(*w), f32(*y)) is None) == fits


@given(x=sliced_views(st.just(np.int16), min_dims=1))
@settings(max_examples=400)
def test_strided_access_matches_numpy(typed, x):
    starts = addresses(x[..., 0]) if x.size else []
    if len(set(np.diff(starts))) > 1:
        assert "batch axes of x cannot be seen as one" in outcome(typed.gather, x)
    else:
        np.testing.assert_array_equal(typed.gather(x), x, strict=True)


BUFFER = np.zeros(400, np.int16)


@given(x=arbitrary_views(BUFFER, 3), y=arbitrary_views(BUFFER, 3))
@settings(max_examples=1000)
def test_overlap_checks_match_a_model(typed, x, y):
    written = addresses(y)
    refused = outcome(typed.copy3, x, y) or ""
    if len(set(written)) < len(written):
        assert "y is written, but overlaps itself" in refused
    elif set(written) & set(addresses(x)):
        assert "y is written, but shares memory with argument 1" in refused
    else:
        assert not refused


def test_large_disjoint_slices_of_one_buffer_pass(typed):
    qkv = np.zeros((64, 512, 3 * 128), np.int16)
    assert outcome(typed.copy3, qkv[..., :128], qkv[..., 128:256]) is None
    assert outcome(typed.copy3, qkv[:, ::2], qkv[:, 1::2]) is None
    assert "shares memory" in outcome(typed.copy3, qkv[..., :129], qkv[..., 128:256])


def test_inplace_allows_exactly_the_input(typed):
    x = f32(4)
    assert typed.copy_inplace(x, x).tolist() == [2, 3, 4, 5]
    assert "shares memory with x" in outcome(typed.copy_inplace, x[:3], x[1:])
    assert "shares memory with x" in outcome(typed.copy_inplace, x, x[::-1])
    assert outcome(typed.add, x, f32(4), x) == (
        "add(): c is written, but shares memory with a; pass a separate tensor, or declare it "
        "tfk::inplace"
    )


def test_overlap_with_an_item_of_a_list(typed):
    x = f32(4)
    assert outcome(typed.zero_with, x[:2], [x[2:]]) is None
    assert "shares memory with others" in outcome(typed.zero_with, x[:2], [f32(1), x[1:]])


def test_items_of_a_list_must_be_on_one_cuda_device(typed):
    others = [Producer(device_type=2, device_id=index) for index in (0, 1)]
    assert outcome(typed.zero_with, f32(2), others) == (
        "zero_with(): others is on cuda:1, but others is on cuda:0; move them to one device"
    )


def test_rows_layout_writes_only_its_slice(typed):
    x = f32(2, 2, 4)
    expected = x * [2, 2, 1, 1]
    assert typed.scale_rows(x[..., :2]) is None
    np.testing.assert_array_equal(x, expected)


def test_output_shapes(typed):
    y, offsets = typed.gated(f32(2, 3, 8))
    assert (y.shape, offsets.shape, offsets.dtype) == ((2, 3, 4), (5,), np.int32)
    assert typed.repeat_last(f32(2), 3).tolist() == [[1, 1, 1], [2, 2, 2]]
    assert typed.repeat_last(f32(1)).tolist() == [[1, 1]]
    assert typed.needs_out(f32(2), f32(5), count=0)[1].shape == (5, 2)
    assert typed.add(f32(0), f32(0)).shape == (0,)


def test_output_with_no_tensor_argument_is_a_tfk_tensor(typed):
    result = typed.arange(3)
    assert (type(result), np.from_dlpack(result).tolist()) == (tfk.Tensor, [0, 1, 2])


def test_output_has_the_alignment_asked_for(typed, torch):
    for convert in (np.asarray, torch.asarray):
        results = [typed.aligned_copy(convert(aligned(2, 64))) for _ in range(20)]
        assert {type(each) for each in results} == {type(convert(f32(1)))}
        assert {tfk.from_dlpack(each).data_ptr() % 256 for each in results} == {0}


def test_own_result_comes_before_the_outputs(typed):
    high = f32()
    count, low, returned = typed.stats(f32(3), high=high)
    assert (count, low.tolist(), high.tolist()) == (3, 1, 3)
    assert returned is high


def test_optional_tensors(typed):
    y, copy = typed.maybe(f32(2), None)
    assert (y.tolist(), copy) == ([1, 2], None)
    y, copy = typed.maybe(f32(2), f32(2), copy=np.zeros(2, np.float32))
    assert (y.tolist(), copy.tolist()) == ([2, 4], [1, 2])


def test_write_bumps_the_version_so_that_autograd_notices(typed, torch):
    weight, saved = torch.ones(2, 2, requires_grad=True), torch.ones(2, 2)
    loss = (weight * saved).sum()
    typed.scale(saved)
    typed.scale(tfk.from_dlpack(saved))
    typed.twice(saved)
    assert saved._version == 2
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with torch.inference_mode():
        typed.scale(frozen := torch.ones(1, 1))
    assert frozen.item() == 2


@pytest.mark.parametrize(
    "dtype",
    "bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float32 float64 complex64 complex128".split(),  # noqa: E501, SIM905
)
def test_dispatch_by_dtype(typed, dtype):
    x = np.arange(3).astype(dtype)
    np.testing.assert_array_equal(typed.same(x), x, strict=True)


def test_dispatch_by_rank_and_layout(typed):
    assert [typed.ranked(x) for x in (f32(2), f32(2, 2), f32(2, 2).T)] == [1, 2, 3]


def test_dispatch_by_literal_size_and_exact_scalar_type(typed):
    calls = [(f32(2, 3), 1.0), (f32(2, 3), 1), (f32(2, 4), 1)]
    assert [typed.exact(*each) for each in calls] == [1, 2, 3]


def test_size_that_may_be_an_unread_integer_is_warned_of():
    source = 'TVM_FFI_DLL_EXPORT_TYPED_FUNC(f, [](tfk::cpu::In<float, "n"> x, int n) {});'
    with pytest.warns(RuntimeWarning, match="parameter names of f could not be read"):
        tfk.load_inline("unread", source)


def test_small_float_arithmetic(typed):
    assert typed.twice(np.array([1.5, -3], ml_dtypes.bfloat16)).tolist() == [3, -6]


def test_pinned_memory_counts_as_the_cpus(typed):
    pinned = Producer((2, 2), device_type=3)
    typed.scale(pinned)
    assert pinned.memory[:5].tolist() == [0, 2, 4, 6, 4]
