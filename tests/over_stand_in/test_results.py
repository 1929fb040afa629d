"""Outputs on the device, and tfk.Tensor there."""

import pytest

import tvm_ffi_kernels as tfk
from tests.stand_in.producers import CUDA, Streamless, framework

pytestmark = pytest.mark.nvcc

A, B = 0xA00, 0xB00
First, Second = framework(A), framework(B)


def test_output_is_on_the_calls_device(cuda, mod):
    y = mod.copy(Streamless(10, 2))
    assert (type(y), y.shape, y.dtype, y.device) == (tfk.Tensor, (10,), "float32", "cuda:2")
    assert ("allocate", y.data_ptr(), 512, 2) in cuda.events
    assert cuda.launches[0].arguments[1] == y.data_ptr()


def test_output_returns_as_the_type_of_the_first_tensor(cuda, mod):
    y = mod.copy(First(10, 1))
    assert type(y) is First
    assert (y.address, tuple(y.managed.device)) == (cuda.launches[0].arguments[1], (CUDA, 1))


def test_output_with_no_tensor_argument_is_on_the_current_device(cuda, mod):
    cuda.runtime.cudaSetDevice(3)
    assert mod.make(5).device == "cuda:3"
    assert cuda.launches[0].device == 3


def test_empty_output_needs_no_memory_and_no_launch(cuda, mod):
    assert mod.copy(Streamless(0)).shape == (0,)
    assert {each[0] for each in cuda.events} == {"wait"}


def test_output_that_does_not_fit_is_a_memory_error(cuda, mod):
    with pytest.raises(MemoryError, match=r"(?s)could not allocate a tensor.*make\(\)"):
        mod.make(2**40)
    assert not cuda.launches


def test_tensor_made_on_a_side_stream_reaches_its_consumer_in_order(cuda, mod):
    with tfk.use_stream(A):
        y = mod.make(5)
    y.__dlpack__(stream=B)
    assert cuda.events[1:] == [("launch", A, 0), ("order", A, 0, 0), ("order", 0, B, 0)]


@pytest.mark.parametrize("stream", [None, 1, -1])
def test_consumer_that_needs_no_order_gets_none(cuda, mod, stream):
    mod.make(5).__dlpack__(stream=stream)
    assert [each[0] for each in cuda.events] == ["allocate", "launch"]


def test_own_tensor_is_ordered_with_the_frameworks_stream_and_not_waited_for(cuda, mod):
    x = mod.make(1000)
    cuda.events.clear()
    mod.copy(x, First())
    assert cuda.events == [("order", 0, A, 0), ("launch", A, 0), ("order", A, 0, 0)]


def test_view_of_a_frameworks_tensor_follows_that_frameworks_stream(cuda, mod):
    source = Second()
    x = tfk.from_dlpack(source)
    assert (x.data_ptr(), x.device, x.__dlpack_device__()) == (source.address, "cuda:0", (CUDA, 0))
    mod.copy(x, Second())
    x.__dlpack__(stream=A)
    assert cuda.events == [("launch", B, 0), ("order", B, A, 0)]


def test_view_of_a_producer_with_no_known_stream_is_ordered_and_waited_for(cuda, mod):
    source = Streamless()
    mod.copy(tfk.from_dlpack(source), First())
    assert source.told == (1,)
    assert cuda.events == [
        ("order", 0, A, 0),
        ("launch", A, 0),
        ("order", A, 0, 0),
        ("wait", A, 0),
    ]


def test_returned_argument_is_the_same_object(cuda, mod):
    x = First()
    assert mod.same(x) is x
    assert not cuda.events
