"""Which GPU a kernel runs on, and that the thread is left as it was found."""

import ctypes as c
from pathlib import Path

import pytest
import torch

import tvm_ffi_kernels as tfk
from tests.helpers.processes import on_new_thread
from tests.stand_in.producers import Streamless, framework
from tvm_ffi_kernels._notebook import native_output

pytestmark = pytest.mark.nvcc
SIDE = 0x500
Tensor = framework(SIDE)


def test_call_switches_to_the_tensors_device_and_back(cuda, mod):
    cuda.runtime.cudaSetDevice(1)
    mod.copy(Tensor(device=2), Tensor(device=2))
    assert (cuda.events, cuda.device) == ([("launch", SIDE + 2, 2)], 1)


def test_tensor_in_a_list_chooses_the_device_and_stream(cuda, mod):
    mod.of_list([Tensor(device=3)])
    assert (cuda.events, cuda.device) == ([("launch", SIDE + 3, 3)], 0)


def test_device_is_restored_after_a_throw(cuda, mod):
    with pytest.raises(KeyError, match="thrown after the launch"):
        mod.launch_then_throw(Tensor(device=2), Tensor(device=2))
    assert cuda.device == 0


def test_unknown_device_is_an_error_that_is_not_left_behind(cuda, mod):
    with pytest.raises(RuntimeError, match=r"copy\(\): cannot switch to the tensors' device: "):
        mod.copy(Tensor(device=9), Tensor(device=9))
    assert (cuda.launches, cuda.runtime.cudaGetLastError()) == ([], 0)


def test_device_guard_holds_for_its_scope_and_gets_that_devices_stream(cuda, mod):
    mod.guarded(Tensor(device=1), 2)
    assert [(each.device, each.stream) for each in cuda.launches] == [(2, SIDE + 2), (1, SIDE + 1)]
    assert cuda.device == 0


def test_device_guard_refuses_an_unknown_device(cuda, mod):
    with pytest.raises(RuntimeError, match="cudaErrorInvalidDevice"):
        mod.guarded(Tensor(device=1), 9)
    assert (cuda.device, cuda.launches) == (0, [])


def with_no_host(mod, name, *tensors):
    """Calls the C symbol, as a C program or another loader does. Gives an integer result."""
    values = (c.c_int64 * (2 * len(tensors) + 2))()
    for i, tensor in enumerate(tensors):
        values[2 * i : 2 * i + 2] = (
            7,
            c.addressof(tensor.managed) + type(tensor.managed).data.offset,
        )
    result = c.byref(values, 16 * len(tensors))
    assert c.CDLL(mod.__file__)[f"__tvm_ffi_{name}"](None, values, len(tensors), result) == 0
    return values[-1]


CALLS = {
    "given output": lambda mod: mod.copy(Tensor(device=1), Tensor(device=1)),
    "own output": lambda mod: mod.copy(Streamless(device=1)),
    "two frameworks": lambda mod: mod.copy(Tensor(device=1), framework(0x600)(device=1)),
    "guard and no tensor": lambda mod: mod.guard_alone(1),
    "no host": lambda mod: with_no_host(mod, "twice", Tensor(device=1)),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_new_thread_does_not_touch_gpu_0_and_is_left_with_no_context(cuda, mod, call):
    cuda.gpus[0].is_taken = True

    def work():
        call(mod)
        return cuda.device, cuda.runtimes_device, cuda.runtime.cudaGetLastError()

    assert on_new_thread(work) == (None, 0, 0)
    assert {each.device for each in cuda.launches} == {1}


@pytest.mark.parametrize("device", [0, 2])
def test_kernel_on_a_new_thread_starts_with_a_context(cuda, mod, device):
    x = Tensor(device=device)
    assert on_new_thread(mod.context_device, x) == device
    assert on_new_thread(with_no_host, mod, "context_device", x) == device


def test_library_with_no_cuda_source_runs_on_its_tensors_device_too(cuda):
    plain = tfk.load("plain", Path(__file__).with_name("kernels.cc"), "host_context_device")
    assert on_new_thread(plain.host_context_device, Tensor(device=2)) == 2
    assert (plain.host_context_device(Tensor(device=3)), cuda.device) == (3, 0)


def test_allocator_that_changes_the_device_moves_neither_kernel_nor_caller(cuda, mod):
    careless = framework(SIDE, on_allocate=lambda device: cuda.runtime.cudaSetDevice(3))
    mod.copy(careless(device=1))
    mod.with_scratch(careless(device=1))
    assert (cuda.events, cuda.device) == ([("launch", SIDE + 1, 1)] * 3, 0)


def test_producer_that_changes_the_device_moves_neither_kernel_nor_caller(cuda, mod):
    class Careless(Streamless):
        def __dlpack__(self, **options):
            cuda.runtime.cudaSetDevice(3)
            return super().__dlpack__(**options)

    x = Careless(device=1)
    mod.copy(x, Tensor(device=1))
    tfk.from_dlpack(x)
    assert (cuda.launches[0].device, cuda.device) == (1, 0)


def test_allocator_of_another_host_does_not_move_the_kernel(cuda, mod):
    source = """
    extern "C" int cudaSetDevice(int);
    #pragma GCC visibility push(default)
    extern "C" void* TVMFFIEnvGetDLPackManagedTensorAllocator() { return stdout; }
    int Allocate(DLTensor* like, void** out) asm("TVMFFIEnvTensorAlloc");
    int Allocate(DLTensor* like, void** out) {
      *out = tfk_new_host_tensor(like, 1);
      return cudaSetDevice(3);
    }"""
    c.CDLL(tfk.build_inline("host", source, extra_ldflags=cuda.runtime._name), c.RTLD_GLOBAL)
    with_no_host(mod, "with_scratch", Tensor(device=1))
    assert [each.device for each in cuda.launches] == [1, 1]
    # The switch is that framework's own, so the caller gets it.
    assert cuda.device == 3


def test_end_of_a_cell_waits_for_each_gpu_in_use_and_opens_no_other(cuda):
    cuda.gpus[0].has_context = cuda.gpus[2].has_context = False
    on_new_thread(native_output.wait_for_gpu)
    waits = [each for each in cuda.events if each[0] != "unmodelled"]
    assert waits == [("wait for all", 1), ("wait for all", 3)]


class TorchsGuard:
    """How torch allocates. It does not go back to a GPU with no context, but remembers to."""

    def __init__(self, cuda):
        self.cuda, self.wish = cuda, None

    def current_device(self):
        return self.cuda.runtimes_device if self.wish is None else self.wish

    def empty(self, shape, *, dtype, device):
        previous, self.wish = self.current_device(), None
        self._switch(device.index)
        if self.cuda.gpus[previous].has_context:
            self._switch(previous)
        else:
            self.wish = previous
        return Tensor(*shape, device.index)

    def _switch(self, index):
        if self.cuda.runtimes_device != index:
            self.cuda.runtime.cudaSetDevice(index)


@pytest.fixture(scope="module")
def guard(stand_ins):
    """One for the module, as the allocator is looked up once."""
    return TorchsGuard(stand_ins)


@pytest.mark.parametrize("device", [0, 1, 2])
@pytest.mark.parametrize("wish", [None, 0, 2])
@pytest.mark.parametrize("context", [None, 1])
@pytest.mark.parametrize("is_opened", [False, True])
def test_torchs_device_is_as_it_was_whatever_switch_it_had_put_off(
    cuda, mod, guard, monkeypatch, is_opened, context, wish, device
):
    lengths, x = torch.zeros(5, dtype=torch.int32), Tensor(5, device)
    mod.describe(lengths)
    monkeypatch.setattr(torch, "empty", guard.empty)
    monkeypatch.setattr(torch.cuda, "current_device", guard.current_device)

    def work():
        for index, gpu in enumerate(cuda.gpus):
            gpu.has_context = is_opened or index == device
        if context is not None:
            cuda.runtime.cudaSetDevice(context)
        guard.wish, before = wish, (context or 0) if wish is None else wish
        mod.like_lengths(lengths, x)
        assert (cuda.launches[0].device, guard.current_device()) == (device, before)
        assert cuda.device in (context, wish)
        assert is_opened or not cuda.gpus[0].has_context or device == 0

    on_new_thread(work)
