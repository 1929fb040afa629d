"""Which stream a call runs on, and what waits for what. An event is ("order", earlier, later,
device), ("launch", stream, device) or ("wait", stream, device)."""

import ctypes
import re
import threading
from types import SimpleNamespace

import numpy as np
import pytest

import tvm_ffi_kernels as tfk
from tests.stand_in.producers import Streamless, framework

pytestmark = pytest.mark.nvcc

A, B, CHOSEN = 0xA00, 0xB00, 0x7F00DEAD0000
First, Second, OnDefault = framework(A), framework(B), framework(0)


def test_one_framework_runs_on_its_stream_and_nothing_waits(cuda, mod):
    mod.copy(First(), First())
    assert cuda.events == [("launch", A, 0)]


def test_stream_is_asked_for_at_each_call(cuda, mod, monkeypatch):
    x, y = First(), First()
    mod.copy(x, y)
    monkeypatch.setattr(First, "stream", B)
    mod.copy(x, y)
    assert [each.stream for each in cuda.launches] == [A, B]


def test_framework_that_cannot_name_its_stream_is_refused(cuda, mod):
    broken = framework(None)
    with pytest.raises(BufferError, match=r"copy\(\): x has no current stream"):
        mod.copy(broken(), broken())
    assert not cuda.launches


def test_call_with_no_tensor_is_on_the_default_stream(cuda, mod):
    mod.of_nothing()
    with tfk.use_stream(CHOSEN):
        mod.of_nothing()
    assert cuda.events == [("launch", 0, 0), ("launch", CHOSEN, 0)]


def test_second_framework_is_ordered_before_and_after(cuda, mod):
    mod.copy(First(), Second())
    assert cuda.events == [("order", B, A, 0), ("launch", A, 0), ("order", A, B, 0)]


def test_framework_is_ordered_once_however_many_its_tensors(cuda, mod):
    mod.of_list([Second(device=1), First(device=1), First(device=1), Second(device=1)])
    orders = [each for each in cuda.events if each[0] == "order"]
    assert orders == [("order", A + 1, B + 1, 1), ("order", B + 1, A + 1, 1)]


@pytest.mark.parametrize(("first", "second"), [(A, A), (0, 1)])
def test_two_frameworks_on_one_stream_need_no_order(cuda, mod, first, second):
    mod.copy(framework(first)(), framework(second)())
    assert cuda.events == [("launch", first, 0)]


def test_failed_call_is_still_ordered(cuda, mod):
    with pytest.raises(KeyError):
        mod.launch_then_throw(First(), Second())
    assert cuda.events[-2:] == [("launch", A, 0), ("order", A, B, 0)]


def test_producer_with_no_known_stream_is_told_ours_and_waited_for(cuda, mod):
    x = Streamless()
    mod.copy(x, First())
    assert (x.told, cuda.events) == ((A,), [("launch", A, 0), ("wait", A, 0)])


def test_default_stream_is_told_as_one(cuda, mod):
    x, y = Streamless(), Streamless()
    mod.copy(x, y)
    assert (x.told, y.told, cuda.events) == ((1,), (1,), [("launch", 0, 0), ("wait", 0, 0)])


def test_bare_capsule_is_waited_for(cuda, mod):
    x = Streamless()
    mod.copy(x.capsule(), First())
    assert cuda.events == [("launch", A, 0), ("wait", A, 0)]


def test_producer_that_lies_about_its_device_is_refused(cuda, mod):
    x = Streamless(device=1)
    x.__dlpack_device__ = lambda: (2, 0)
    with pytest.raises(BufferError, match="x is on cuda:1, though its __dlpack_device__ says"):
        mod.copy(x, First())


def test_fault_found_by_the_wait_is_raised(cuda, mod):
    cuda.variable("wait_status").value = 700
    with pytest.raises(RuntimeError, match=r"could not finish the kernel: stand-in error \(700\)"):
        mod.copy(Streamless(), Streamless())


@pytest.mark.parametrize("other", [First, Second, OnDefault, Streamless])
@pytest.mark.parametrize("blocking", [False, True])
def test_capture_sees_the_launch_and_nothing_else(cuda, mod, other, blocking):
    cuda.capture(A, blocking=blocking)
    mod.copy(First(), other())
    assert cuda.events == [("launch", A, 0)]


def test_producer_is_not_told_a_stream_that_is_captured(cuda, mod):
    x = Streamless()
    cuda.capture(A)
    mod.copy(x, First())
    assert (x.told, cuda.events) == ((None,), [("launch", A, 0)])


def test_two_branches_of_a_capture_are_ordered(cuda, mod):
    cuda.capture(A, B)
    mod.copy(First(), Second())
    assert cuda.events == [("order", B, A, 0), ("launch", A, 0), ("order", A, B, 0)]


@pytest.mark.parametrize("blocking", [False, True])
def test_kernel_that_would_miss_a_capture_is_refused(cuda, mod, blocking):
    cuda.capture(B, blocking=blocking)
    with pytest.raises(RuntimeError, match=r"copy\(\): y is from a framework that is capturing"):
        mod.copy(OnDefault(), Second())
    with tfk.use_stream(B):
        mod.copy(OnDefault(), Second())
    assert cuda.events == [("launch", B, 0)]


def stream_with(**attributes):
    return SimpleNamespace(wait_event=None, **attributes)


@pytest.mark.parametrize(
    ("stream", "handle"),
    [
        (CHOSEN, CHOSEN),
        (0, 0),
        (np.uint64(CHOSEN), CHOSEN),
        (ctypes.c_void_p(CHOSEN), CHOSEN),
        (ctypes.c_void_p(), 0),
        (SimpleNamespace(__cuda_stream__=lambda: (0, CHOSEN)), CHOSEN),
        (SimpleNamespace(__cuda_stream__=(0, CHOSEN)), CHOSEN),
        (stream_with(cuda_stream=CHOSEN), CHOSEN),
        (stream_with(native_handle=CHOSEN), CHOSEN),
        (stream_with(ptr=CHOSEN), CHOSEN),
    ],
)
def test_use_stream_overrides_every_framework(cuda, mod, stream, handle):
    with tfk.use_stream(stream):
        mod.copy(First(), Second())
    assert cuda.events == [("launch", handle, 0)]


@pytest.mark.parametrize(
    ("stream", "error", "text"),
    [
        (None, TypeError, "got NoneType"),
        (True, TypeError, "got bool"),
        ("0", TypeError, "got str"),
        (SimpleNamespace(ptr=CHOSEN), TypeError, "the stream must be"),
        (stream_with(), TypeError, "the stream must be"),
        (-1, ValueError, "-1 is not a stream handle"),
        (2**64, ValueError, "is not a stream handle"),
        (SimpleNamespace(__cuda_stream__=(1, CHOSEN)), ValueError, "unknown version 1"),
    ],
)
def test_use_stream_refuses_what_is_no_stream(stream, error, text):
    with pytest.raises(error, match=re.escape(text)), tfk.use_stream(stream):
        pass


def test_use_stream_nests_and_ends_on_an_exception(cuda, mod):
    with tfk.use_stream(0):
        with pytest.raises(KeyError), tfk.use_stream(CHOSEN):
            mod.launch_then_throw(First(), First())
        mod.copy(First(), First())
    mod.copy(First(), First())
    assert [each.stream for each in cuda.launches] == [CHOSEN, 0, A]


def test_use_stream_belongs_to_its_thread(cuda, mod):
    together = threading.Barrier(3, timeout=60)

    def work(size):
        with tfk.use_stream(size):
            together.wait()
            mod.copy(First(size), First(size))
            together.wait()

    threads = [threading.Thread(target=work, args=(size,)) for size in (100, 200)]
    for thread in threads:
        thread.start()
    together.wait()
    mod.copy(First(7), First(7))
    together.wait()
    for thread in threads:
        thread.join()
    assert {each.arguments[2]: each.stream for each in cuda.launches} == {100: 100, 200: 200, 7: A}


def test_use_stream_is_told_to_a_producer_with_no_known_stream(cuda, mod):
    x = Streamless()
    with tfk.use_stream(CHOSEN):
        mod.copy(x, First())
    assert (x.told, cuda.events) == ((CHOSEN,), [("launch", CHOSEN, 0), ("wait", CHOSEN, 0)])
