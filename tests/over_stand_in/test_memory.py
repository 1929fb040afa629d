"""Our own device memory: when it is reused, and when it goes back to the driver."""

import ctypes
from types import SimpleNamespace

import pytest
import torch

import tvm_ffi_kernels as tfk
from tests import stand_in
from tests.helpers.processes import on_new_thread
from tests.stand_in.producers import Streamless, framework

pytestmark = pytest.mark.nvcc
A, B = 0xA00, 0xB00
First = framework(A)
IDLE_LIMIT = stand_in.GPU_BYTES // 16 // 4  # In floats.


def kinds(cuda):
    return [each[0] for each in cuda.events]


def outputs(cuda):
    return [each.arguments[1] for each in cuda.launches]


def test_outputs_in_a_loop_share_one_allocation(cuda, mod):
    for size in 1000, 1001, 999:
        mod.make(size)
    assert kinds(cuda) == ["allocate", "launch", "launch", "launch"]


def test_live_outputs_and_other_gpus_get_their_own_memory(cuda, mod):
    live = [mod.make(5), mod.make(5)]
    mod.make(5)
    mod.copy(Streamless(5, 1))
    assert len(set(outputs(cuda))) == len(live) + 2


def test_block_is_large_enough_and_wastes_under_an_eighth(cuda, mod):
    sizes = {}
    for count in (2**power + step for power in range(7, 26, 3) for step in (-1, 0, 1, 77)):
        mod.make(count)
        sizes |= {each[1]: each[2] for each in cuda.events if each[0] == "allocate"}
        assert 4 * count <= sizes[outputs(cuda)[-1]] < 4.5 * count


def test_alignment_beyond_the_drivers_is_met(cuda, mod):
    assert {each.data_ptr() % 65536 for each in [mod.make_aligned(3) for _ in range(3)]} == {0}


def test_reuse_on_another_stream_follows_the_last_use(cuda, mod):
    for stream in A, B:
        with tfk.use_stream(stream):
            mod.make(5)
    first, second = [("launch", A, 0), ("order", A, 0, 0)], [("order", 0, B, 0), ("launch", B, 0)]
    assert cuda.events[1:] == [*first, *second, ("order", B, 0, 0)]


def test_scratch_that_a_kernel_has_dropped_is_reused_within_its_call(cuda, mod):
    mod.with_scratch(First())
    use = [("launch", A, 0), ("order", A, 0, 0)]
    assert cuda.events[1:] == [*use, ("order", 0, A, 0), *use]


def test_output_of_a_failed_launch_is_reused(cuda, mod):
    cuda.plan_launches(9)
    with pytest.raises(RuntimeError, match="launch failed"):
        mod.make(5)
    mod.make(5)
    assert kinds(cuda) == ["allocate", "launch"]


def use_in_a_capture(cuda, mod, y):
    cuda.capture(A)
    mod.copy(y, First(5))
    cuda.captures.close()


ESCAPES = {
    "export": lambda cuda, mod, y: y.__dlpack__(max_version=(1, 0)),
    "legacy export": lambda cuda, mod, y: y.__dlpack__(),
    "address": lambda cuda, mod, y: y.data_ptr(),
    "kept by a kernel": lambda cuda, mod, y: (mod.keep(y, False), mod.forget()),
    "captured": use_in_a_capture,
}


@pytest.mark.parametrize("escape", ESCAPES.values(), ids=ESCAPES)
def test_memory_that_left_our_sight_is_reused_only_after_the_gpu_has_finished(cuda, mod, escape):
    for _ in range(8):
        escape(cuda, mod, mod.make(5))
    cuda.forget()
    live = [mod.make(5) for _ in range(8)]
    assert cuda.events == [("wait for all", 0), *[("launch", 0, 0)] * len(live)]


def test_scratch_that_a_kernel_keeps_has_left_our_sight(cuda, mod):
    mod.keep(First(5), True)
    mod.forget()
    mod.make(5)
    assert kinds(cuda).count("allocate") == 2


def test_export_keeps_the_memory(cuda, mod):
    exports = [mod.make(5).__dlpack__() for _ in range(20)]
    assert len(set(outputs(cuda))) == len(exports)


def test_release_makes_no_cuda_call(cuda, mod):
    tensors = [mod.make(5), mod.make(5).__dlpack__(), mod.make(5)]
    cuda.capture(A)
    on_new_thread(tensors.pop)
    tensors.clear()
    assert not cuda.events


def test_memory_past_the_idle_limit_goes_back_at_once_after_a_wait_and_without_the_gil(cuda, mod):
    small, large = mod.make(5), mod.make(IDLE_LIMIT + 1)
    assert cuda.events[2][2] == 4 * (IDLE_LIMIT + 1)
    cuda.forget()
    del small, large
    assert kinds(cuda) == ["wait", "free", "free"]
    mod.make(IDLE_LIMIT + 1).__dlpack__()
    assert kinds(cuda)[-2:] == ["wait for all", "free"]


def test_memory_released_on_another_thread_goes_back_at_the_next_call(cuda, mod):
    on_new_thread([mod.make(IDLE_LIMIT + 1)].clear)
    assert "free" not in kinds(cuda)
    mod.twice(First())
    assert kinds(cuda)[-1] == "free"


def test_pool_does_not_spoil_a_capture_that_it_cannot_see(cuda, mod):
    cuda.capture(B)
    mod.make(IDLE_LIMIT + 1)
    assert (kinds(cuda), cuda.take_violations()) == (["allocate", "launch", "wait", "free"], [])


@pytest.fixture
def torch_captures(cuda, monkeypatch):
    def begin():
        monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
        monkeypatch.setattr(torch._C, "_cuda_getCurrentRawStream", lambda _: A, raising=False)
        cuda.capture(A)

    return begin


def test_memory_past_the_idle_limit_stays_until_a_capture_has_ended(cuda, mod, torch_captures):
    large = mod.make(IDLE_LIMIT + 1)
    torch_captures()
    del large
    assert not cuda.events
    cuda.captures.close()
    mod.make(5)
    assert kinds(cuda) == ["wait", "free", "allocate", "launch"]


def test_kernel_with_no_frameworks_tensor_may_not_miss_a_capture(cuda, mod, torch_captures):
    x, y = mod.make(5), mod.make(5)
    torch_captures()
    for call, subject in (lambda: mod.copy(x, y), "x"), (mod.of_nothing, "the GPU"):
        with pytest.raises(RuntimeError, match=f"{subject} would be used outside the graph"):
            call()
    with tfk.use_stream(A):
        mod.copy(x, y)
    assert cuda.events[-1] == ("launch", A, 0)


def test_idle_memory_goes_back_before_an_allocation_fails(cuda, mod):
    mod.make(IDLE_LIMIT // 2)
    assert mod.make(stand_in.GPU_BYTES // 4 - 1000).shape
    assert kinds(cuda)[2:6] == ["wait", "free", "allocate", "launch"]


@pytest.mark.parametrize("by", ["the call's stream", "a blocking stream", "torch", "cupy"])
def test_allocation_during_a_capture_is_refused_and_spoils_nothing(
    cuda, mod, torch_captures, monkeypatch, by
):
    mod.make(5)  # Even a block that is ready must not go into a graph, or run outside it.
    if by == "torch":
        torch_captures()
    else:
        cuda.capture(A, blocking=by == "a blocking stream")
    if by == "cupy":
        cupy = pytest.importorskip("cupy")
        monkeypatch.setattr(cupy.cuda, "get_current_stream", lambda _: SimpleNamespace(ptr=A))
    refusal = pytest.raises(RuntimeError, match=r"make\(\): the result cannot be allocated during")
    with tfk.use_stream(A if by == "the call's stream" else 0), refusal:
        mod.make(5)
    status = ctypes.c_int()
    cuda.runtime.cudaStreamIsCapturing(ctypes.c_void_p(A), ctypes.byref(status))
    assert (cuda.events, status.value) == ([], 1)
