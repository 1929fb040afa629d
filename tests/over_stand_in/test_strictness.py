"""The stand-in refuses what CUDA forbids. If it did not, the other tests here could not fail."""

import ctypes as c

import pytest

import tvm_ffi_kernels as tfk
from tests.helpers.processes import attempt, on_new_thread, python
from tests.stand_in.producers import framework

pytestmark = pytest.mark.nvcc
A, B = 0xA00, 0xB00
Tensor = framework(A)


def allocate(cuda):
    address = c.c_void_p()
    cuda.driver.cuMemAlloc_v2(c.byref(address), c.c_size_t(4096))
    return address


def launch_with_another_gpus_pointer(cuda, mod):
    with pytest.raises(RuntimeError, match="launch failed"):
        mod.plain_copy(Tensor(device=1), Tensor(device=2))


def launch_with_another_gpus_stream(cuda, mod):
    with tfk.use_stream(A + 1), pytest.raises(RuntimeError, match="launch failed"):
        mod.twice(Tensor())


def launch_with_freed_memory(cuda, mod):
    cuda.driver.cuMemFree_v2(address := allocate(cuda))
    with pytest.raises(RuntimeError, match="launch failed"):
        mod.of_list([Tensor(address=address.value)])


def take_gpu_3(cuda, mod):
    cuda.gpus[3].is_taken = True
    cuda.runtime.cudaSetDevice(3)


def captured(action, blocking=False):
    return lambda cuda, mod: (cuda.capture(A, blocking=blocking), action(cuda))


FORBIDDEN = {
    "with memory of GPU 2": launch_with_another_gpus_pointer,
    "has a stream of GPU 1": launch_with_another_gpus_stream,
    "has freed memory": launch_with_freed_memory,
    "this thread has no context": lambda cuda, mod: on_new_thread(allocate, cuda),
    "another process has GPU 3": take_gpu_3,
    "cuMemAlloc_v2: this is unsafe during a capture": captured(allocate),
    "the GPU has a captured stream": captured(lambda cuda: cuda.driver.cuCtxSynchronize()),
    "the stream is captured": captured(lambda cuda: cuda.driver.cuStreamSynchronize(A)),
    "waits for work outside its capture": captured(lambda cuda: cuda.order(B, A)),
    "while a blocking stream is captured": captured(lambda cuda: cuda.order(0, B), blocking=True),
}


@pytest.mark.parametrize("reason", FORBIDDEN)
def test_forbidden_call_is_recorded(cuda, mod, reason):
    FORBIDDEN[reason](cuda, mod)
    assert reason in cuda.take_violations()[0]


def test_process_that_ignores_a_forbidden_call_fails(cuda):
    script = f"import ctypes; d = ctypes.CDLL({cuda.driver._name!r}); d.cuInit(0)"
    script += "; d.cuCtxSynchronize()"
    done = attempt(*python(script))
    assert done.returncode and "cuCtxSynchronize: this thread has no context" in done.stderr
