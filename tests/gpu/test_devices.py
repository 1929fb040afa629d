"""Several GPUs and threads: where a kernel runs, and that nothing else is touched."""

import os

import pytest
import torch

from tests.helpers import ROOT
from tests.helpers.processes import on_new_thread
from tvm_ffi_kernels.torch import op

pytestmark = pytest.mark.gpu

# Contexts last as long as a process, so these scripts each get a new one.
PRELUDE = """
import ctypes, sys, torch, tvm_ffi_kernels as tfk
from tests.helpers.processes import on_new_thread

examples, kernels = map(tfk.load_module, sys.argv[1:])

def has_context(index):
    flags, active = ctypes.c_uint(), ctypes.c_int()
    ask = ctypes.CDLL("libcuda.so.1").cuDevicePrimaryCtxGetState
    assert ask(index, ctypes.byref(flags), ctypes.byref(active)) == 0
    return bool(active.value)
"""


@pytest.fixture
def run_fresh(run_python, examples, gpu_kernels, two_gpus):
    path = os.pathsep.join([str(ROOT), os.environ.get("PYTHONPATH", "")])

    def run(script):
        script = f"{PRELUDE}\nif True:{script}"
        run_python(script, examples.__file__, gpu_kernels.__file__, env={"PYTHONPATH": path})

    return run


def test_call_runs_on_its_tensors_device_and_switches_back(examples, two_gpus):
    x = torch.ones(3).to("cuda:1")
    y = examples.add_one(x)
    assert (y.device, y.tolist(), torch.cuda.current_device()) == (x.device, [2, 2, 2], 0)
    with pytest.raises(ValueError, match="y is on cuda:0, but x is on cuda:1"):
        examples.add_one(x, torch.ones(3, device="cuda:0"))


@pytest.mark.parametrize("device", ["cuda:1", "cuda:0"])
def test_switch_that_torch_put_off_moves_neither_the_kernel_nor_torch(run_fresh, device):
    run_fresh(f"""
        torch.empty(3, device="cuda:1")  # torch does not go back to GPU 0, which has no context.
        assert not has_context(0)
        x = on_new_thread(lambda: (torch.ones(3).cuda(), torch.ones(3).to("{device}")))[1]
        assert has_context(0) and torch.cuda.current_device() == 0
        seen, y = kernels.device_after_allocating(x)
        assert (seen, y.device, torch.cuda.current_device()) == (x.device.index, x.device, 0)
        assert torch.empty(1, device="cuda").device.index == 0
    """)


def test_calls_on_gpu_1_never_touch_gpu_0(run_fresh):
    run_fresh("""
        from tvm_ffi_kernels.torch import op
        x, y = torch.ones(3).to("cuda:1"), torch.ones(3).to("cuda:1")
        calls = [
            lambda: examples.add_one(x),
            lambda: examples.add_one(x, y),
            lambda: examples.add_one(tfk.from_dlpack(x)),
            lambda: op(examples.add_one)(x),
            lambda: kernels.arange_like(x),
        ]
        def check(call):
            before = kernels.context_device(), kernels.runtimes_device(), 0
            call()
            after = kernels.context_device(), kernels.runtimes_device(), torch.cuda.current_device()
            assert after == before
            assert not has_context(0)
        for call in calls:
            check(call)
            on_new_thread(check, call)
    """)


def test_new_thread_is_left_with_no_context(examples, gpu_kernels):
    x = torch.ones(3).cuda()

    def work():
        return examples.add_one(x), gpu_kernels.context_device()

    y, device = on_new_thread(work)
    assert (y.tolist(), device) == ([2, 2, 2], -1)


def test_backward_starts_with_a_context_on_autograds_thread(run_python, examples, gpu_kernels):
    script = """
        import sys, threading, torch, tvm_ffi_kernels as tfk
        from tvm_ffi_kernels.torch import op
        examples, kernels = map(tfk.load_module, sys.argv[1:])

        def backward(grad_y):
            is_main = threading.current_thread() is threading.main_thread()
            print(is_main, kernels.context_device(grad_y))
            return grad_y

        x = torch.ones(3).cuda().requires_grad_()
        torch.autograd.grad(op(examples.add_one, backward=backward)(x), x, torch.ones(3).cuda())
    """
    assert run_python(script, examples.__file__, gpu_kernels.__file__) == "False 0\n"


def test_operator_whose_tensors_are_all_in_a_list_allocates_beside_them(gpu_kernels, two_gpus):
    tensors = [torch.ones(3).to("cuda:1")]
    first = op(gpu_kernels.first_of)
    for call in first, torch.compile(lambda *given: first(*given), backend="aot_eager"):
        y = call(tensors, 3)
        assert (y.device, y.tolist()) == (tensors[0].device, [1, 1, 1])
