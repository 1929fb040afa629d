"""Returned tensors, tfk.Tensor, and how long memory lives."""

import gc
import weakref

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
import torch

import tvm_ffi_kernels as tfk
from tests.helpers.dlpack_producer import Producer

FRAMEWORKS = {"numpy": np, "torch": torch, "jax": jnp}
each_framework = pytest.mark.parametrize("name", FRAMEWORKS)


def address(array):
    return tfk.from_dlpack(array).data_ptr()


@each_framework
@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "bool", "float8_e4m3fn"])
@pytest.mark.parametrize("shape", [(2, 3), (), (0, 2)])
def test_allocation_is_in_the_first_tensors_framework(plain, name, dtype, shape):
    first = FRAMEWORKS[name].ones(1)
    result = plain.allocate([1, first, np.ones(1)], shape, dtype)
    assert type(result) is type(first)
    assert (tuple(result.shape), str(result.dtype).removeprefix("torch.")) == (shape, dtype)


def test_allocation_is_the_frameworks_own_memory(plain):
    assert plain.allocate(np.ones(1), (3,), "int32").flags.owndata
    assert plain.allocate(torch.ones(1), (3,), "int32").resize_(9).shape == (9,)


@pytest.mark.parametrize("first", [None, Producer(), tfk.from_dlpack(np.ones(1))])
def test_allocation_with_no_framework_is_a_tfk_tensor(plain, first):
    result = plain.allocate(first, (1, 2, 3), "int16")
    assert repr(result) == "Tensor(shape=(1, 2, 3), dtype=int16, device=cpu)"
    assert (result.strides, result.ndim, result.data_ptr() % 64) == ((6, 3, 1), 3, 0)
    assert np.from_dlpack(result).tolist() == [[[0] * 3] * 2]


def test_producer_known_only_by_its_exchange_table(plain, typed):
    from tvm_ffi import core, from_dlpack

    array = np.ones((1, 2), np.float32)
    wrapper = core.DLTensorTestWrapper(from_dlpack(array))
    typed.scale(wrapper)
    assert array.tolist() == [[2, 2]]
    result = plain.allocate(wrapper, (2,), "int32")
    assert type(result) is core.Tensor  # What that table makes.
    assert np.from_dlpack(result).tolist() == [0, 0]


def test_dtype_that_jax_would_narrow_is_refused(plain):
    with pytest.raises(TypeError, match=r"^allocate\(\): the result is int64, which jax would"):
        plain.allocate(jnp.ones(1), (2,), "int64")
    with jax.enable_x64():
        assert plain.allocate(jnp.ones(1), (2,), "int64").dtype == np.int64


@pytest.mark.parametrize(
    ("first", "shape", "dtype", "error", "text"),
    [
        (np.ones(1), (-1,), "int8", BufferError, "a size is negative"),
        (np.ones(1), (1,) * 65, "int8", ValueError, "has 65 axes"),
        (np.ones(1), (2,), "int8x4", TypeError, "is int8x4, which numpy does not have"),
        (torch.ones(1), (2,), "int4", TypeError, "is int4, which torch does not have"),
    ],
)
def test_impossible_allocation(plain, first, shape, dtype, error, text):
    with pytest.raises(error, match=rf"^allocate\(\): the result .*{text}"):
        plain.allocate(first, shape, dtype)


@each_framework
def test_kernels_own_memory_lives_as_long_as_the_result(plain, name):
    first = FRAMEWORKS[name].ones(1)
    result = plain.own_memory(first)
    assert (type(result), result.tolist(), plain.live_blocks()) == (type(first), [0, 1, 2, 3], 1)
    del result
    gc.collect()
    assert plain.live_blocks() == 0


def test_negative_stride_result_does_not_abort_torch(plain):
    assert plain.own_memory(np.ones(1), True).tolist() == [3, 2, 1, 0]
    with pytest.raises(ValueError, match="has a negative stride, which torch does not allow"):
        plain.own_memory(torch.ones(1), True)
    gc.collect()
    assert plain.live_blocks() == 0


@each_framework
def test_returned_argument_is_the_same_object(plain, name):
    x, y = FRAMEWORKS[name].ones(2), np.ones(3)
    assert plain.tensor(x) is plain.any(x) is x
    assert list(map(id, plain.tensors([x, y]))) == [id(x), id(y)]


@each_framework
@pytest.mark.parametrize("other", FRAMEWORKS)
def test_round_trip_copies_nothing(name, other):
    source = FRAMEWORKS[name].asarray(torch.arange(64.0).reshape(8, 8).numpy())
    tensor = tfk.from_dlpack(source)
    back = FRAMEWORKS[other].from_dlpack(tensor)
    assert (tensor.shape, tensor.strides, tensor.dtype, tensor.device) == (
        (8, 8),
        (8, 1),
        "float32",
        "cpu",
    )
    assert address(back) == tensor.data_ptr() == address(source)
    assert back.tolist() == source.tolist()


def test_small_float_of_numpy_reaches_torch():
    array = np.array([1.5, -2], ml_dtypes.bfloat16)
    assert torch.from_dlpack(tfk.from_dlpack(array)).tolist() == [1.5, -2]


def test_read_only_stays_read_only(typed):
    array = np.ones((2, 2), np.float32)
    array.flags.writeable = False
    for tensor in map(tfk.from_dlpack, (array, jnp.ones((2, 2)))):
        assert not np.from_dlpack(tensor).flags.writeable
        with pytest.raises(ValueError, match=r"^scale\(\): x is written, but is "):
            typed.scale(tensor)


def test_kept_tensor_stays_read_only(plain, typed):
    plain.keep(jnp.ones((2, 2)))
    with pytest.raises(ValueError, match="x is written, but is a jax array"):
        typed.scale(plain.take())


def test_view_of_a_resized_torch_tensor_is_refused(plain):
    source = torch.zeros(2)
    view = tfk.from_dlpack(source)
    source.resize_(1 << 20)
    for use in (plain.describe, np.from_dlpack):
        with pytest.raises(BufferError, match="views a torch tensor that has since been resized"):
            use(view)


def test_tensor_never_copies_and_from_dlpack_names_what_it_refuses():
    tensor = tfk.from_dlpack(np.ones(2))
    for options in ({"copy": True}, {"dl_device": (2, 0)}):
        with pytest.raises(BufferError, match="never copied or moved"):
            tensor.__dlpack__(**options)
    with pytest.raises(TypeError, match=r"^from_dlpack\(\): the argument must be a tensor, got"):
        tfk.from_dlpack([1])


def test_kept_tensor_holds_its_memory(plain):
    array = np.arange(3.0)
    alive = weakref.ref(array)
    plain.keep(array)
    del array
    taken = plain.take()
    assert np.from_dlpack(taken).tolist() == [0, 1, 2]
    assert alive() is not None
    del taken
    assert alive() is None


def test_kept_torch_tensor_survives_being_given_other_storage(plain):
    tensor = torch.arange(3.0)
    storage = torch.multiprocessing.reductions.StorageWeakRef(tensor.untyped_storage())
    plain.keep(tensor)
    tensor.set_(torch.zeros(5))
    assert not storage.expired()
    assert np.from_dlpack(plain.take()).tolist() == [0, 1, 2]


def test_kept_export_is_deleted_once_and_only_when_dropped(plain):
    source = Producer()
    for argument in (source, source.__dlpack__()):
        before = source.deletions
        plain.keep(argument)
        assert source.deletions == before
        plain.take()
        assert source.deletions == before + 1
