"""tfk::empty and tfk::zeros on the device: their streams, and when their memory is reused."""

import ctypes as c

import pytest

import tvm_ffi_kernels as tfk
from tests.stand_in import made_up_address
from tests.stand_in.producers import Streamless

from .conftest import CUPY_STREAM

pytestmark = pytest.mark.nvcc

cupy = pytest.importorskip("cupy")

A, B = 0xA00, 0xB00
LEGACY, LARGE = 1, 1 << 24


@pytest.fixture
def x(cuda):
    """A cupy array, whose allocator notes each allocation and release among the GPU's events."""

    def memory(owner=None):
        block = cupy.cuda.UnownedMemory(made_up_address(0, 0), 4 * LARGE, owner, 0)
        return cupy.cuda.MemoryPointer(block, 0)

    class Noted:
        def __init__(self):
            cuda.events.append("take")

        def __del__(self):
            cuda.events.append("give back")

    with cupy.cuda.using_allocator(lambda size: memory(Noted())):
        yield cupy.ndarray(LARGE, "float32", memory())


def test_kernel_gets_scratch_as_a_span_however_it_is_launched(cuda, mod):
    mod.churn(Streamless(10, 2), 3)
    ((_, address, _, device),) = [each for each in cuda.events if each[0] == "allocate"]
    assert device == 2
    assert [each.arguments[1] for each in cuda.launches[:2]] == [(address, 10, 1)] * 2
    assert len(cuda.launches) == 3


def test_scratch_on_the_frameworks_stream_goes_back_with_no_wait(cuda, mod, x):
    mod.churn(x, 2)
    assert cuda.events == ["take", ("launch", CUPY_STREAM, 0), "give back"] * 2


def test_scratch_on_another_stream_is_ordered_after_taking_and_before_giving_back(cuda, mod, x):
    with tfk.use_stream(A):
        mod.churn(x, 2)
    before, after = ("order", CUPY_STREAM, A, 0), ("order", A, CUPY_STREAM, 0)
    assert cuda.events == ["take", before, ("launch", A, 0), after, "give back"] * 2


def test_graph_keeps_its_scratch_for_as_long_as_it_lives(cuda, mod, x):
    stream, graph = c.c_void_p(CUPY_STREAM), c.c_void_p()
    cuda.runtime.cudaStreamBeginCapture(stream, 0)
    mod.churn(x, 2)
    assert cuda.runtime.cudaStreamEndCapture(stream, c.byref(graph)) == 0
    assert cuda.events == ["take", ("launch", CUPY_STREAM, 0)] * 2
    cuda.driver.stand_in_drop_user_objects(graph)
    mod.host_only(0)
    assert cuda.events[4:] == ["give back"] * 2


def test_our_own_memory_is_refused_as_scratch_in_a_capture(cuda, mod):
    cuda.capture(A)
    with tfk.use_stream(A), pytest.raises(RuntimeError, match="during a graph capture"):
        mod.churn(Streamless(), 1)


def test_zeros_clears_on_the_calls_stream_and_device_wherever_the_kernel_has_switched(cuda, mod):
    x = Streamless(4, 1)
    mod.cleared(x, 2, 1)
    address = next(each[1] for each in cuda.events if each[0] == "allocate")
    c.memset(address, 1, 36)
    cuda.forget()
    with tfk.use_stream(B + 1):
        assert mod.cleared(x, 2, 3).data_ptr() == address
    assert c.string_at(address, 36) == bytes(32) + b"\1" * 4
    assert ("memset", B + 1, 1) in cuda.events


def test_cpp_unit_clears_device_memory_through_the_cuda_unit(cuda, mod):
    y = mod.cleared_by_cpp(Streamless(5, 2))
    assert (y.shape, y.device) == ((5,), "cuda:2")
    assert ("memset", LEGACY, 2) in cuda.events
    assert mod.cleared_by_cpp._exports[0].result == "Tensor[float32, 1, cuda]"


def test_zeros_of_no_items_queues_nothing(cuda, mod):
    assert mod.cleared(Streamless(4), 0, 0).shape == (0, 4)
    assert {each[0] for each in cuda.events} == {"wait"}
