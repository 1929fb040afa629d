"""How a callable's streams are ordered with its kernel's."""

import pytest

import tvm_ffi_kernels as tfk
from tests.stand_in.producers import Streamless, framework

pytestmark = pytest.mark.nvcc

FIRST, SECOND = 0x500, 0x600
First, Second = framework(FIRST), framework(SECOND)
BEFORE, AFTER = ("order", SECOND, FIRST, 0), ("order", FIRST, SECOND, 0)  # the kernel's work
SOURCE = """
#include <thread>
using namespace tvm::ffi;
void both(Function f, TensorView x, TensorView y) { f(x, y); }
void output(Function f, tfk::cuda::In<float, "..."> x, tfk::cuda::Out<float, "2"> y) { f(y); }
void there(Function f, TensorView x) { std::thread([&] { f(); }).join(); }
"""


@pytest.fixture(scope="module")
def calls(stand_ins):
    return tfk.load_inline("calls", SOURCE, functions="*", extra_cflags=["-O0"])


def test_callable_of_the_kernels_framework_needs_no_ordering(cuda, calls):
    x, y, seen = First(), First(), []
    calls.both(lambda *given: seen.extend(given) or x, x, y)
    assert seen == [x, y]
    assert cuda.events == []


def test_other_frameworks_stream_is_ordered_round_the_callable(cuda, calls):
    calls.both(lambda *_: cuda.events.append("callable"), First(), Second())
    assert cuda.events == [BEFORE, AFTER, "callable", BEFORE, AFTER]


def test_returned_tensor_is_ordered_like_an_argument(cuda, calls):
    made = Second()
    calls.both(lambda *_: made, First(), First())
    assert (cuda.events[0], cuda.events[-1]) == (BEFORE, AFTER)
    cuda.forget()
    made = Streamless()
    calls.both(lambda *_: made, First(), First())
    assert (made.told, cuda.events) == ((FIRST,), [("wait", FIRST, 0)])


def test_tensor_that_is_returned_on_the_kernels_own_thread_is_waited_for(cuda, calls):
    made = Second()
    calls.there(lambda: made, First())
    assert cuda.events == [("wait", SECOND, 0)]


def test_callable_that_switches_device_leaves_the_caller_on_its_own(cuda, calls):
    x = First(device=1)
    calls.both(lambda *_: cuda.runtime.cudaSetDevice(2), x, x)
    assert cuda.device == 0


def test_output_that_no_framework_allocated_is_lent(cuda, calls):
    seen = []
    y = calls.output(seen.append, Streamless())
    assert (seen[0].data_ptr(), seen[0].device, seen[0].shape) == (y.data_ptr(), y.device, (2,))
