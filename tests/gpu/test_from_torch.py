"""A CUDA program for torch's builder, beside torch's own streams and allocator."""

import pytest
import torch

from tests.helpers import ROOT
from tvm_ffi_kernels import use_stream
from tvm_ffi_kernels.torch import load

pytestmark = pytest.mark.gpu


@pytest.fixture(scope="module")
def program():
    return load("cuda_program", [ROOT / "tests/from_torch/program.cu"])


@pytest.mark.real_gpu
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_kernels_see_torchs_fills_and_copies(program, dtype):
    x = torch.arange(12, device="cuda").reshape(3, 4).to(dtype)
    assert torch.equal(program.axpy(2, x.t(), torch.ones(4, 3).to(x)), 2 * x.t() + 1)
    assert program.row_sums(x.half(), start=1).tolist() == [7, 23, 39]
    assert program.widen_twice(x[0].half())[1].tolist() == [0, 2, 4, 6]


def test_tensors_are_on_the_device_that_was_asked_for(program):
    on_gpu, made = program.places(torch.ones(2).cuda())
    assert on_gpu == [True, True, False, False, False, False, True, True, True]
    assert made.is_cuda and made.tolist() == [1, 1]


def test_the_current_stream_is_torchs_even_with_no_tensor_or_under_use_stream(program):
    side, other = torch.cuda.Stream(), torch.cuda.Stream()
    assert program.stream() == 0
    with torch.cuda.stream(side), use_stream(other):
        assert program.stream() == side.cuda_stream


@pytest.mark.parametrize("start", [None, 1.0])
def test_a_fill_is_on_the_stream_of_the_kernel(program, stand_ins, start):
    x, side = torch.ones(3, 4).cuda(), torch.cuda.Stream()
    torch.cuda.synchronize()
    if stand_ins:
        stand_ins.forget()
    with torch.cuda.stream(side):
        sums = program.row_sums(x, start)
    if stand_ins:
        work = [event for event in stand_ins.events if event[0] in ("launch", "memset")]
        assert [event[1] for event in work] == [side.cuda_stream] * 2
    else:
        side.synchronize()
        assert sums.tolist() == [4 + (start or 0)] * 3


@pytest.mark.filterwarnings("error")
def test_a_launch_on_the_default_stream_warns_only_where_it_races(program, stand_ins):
    x = torch.ones(4).cuda().requires_grad_()
    program.axpy(1, x, x)
    assert not stand_ins or stand_ins.launches[-1].stream == 0
    side = torch.cuda.Stream()
    with torch.cuda.stream(side), pytest.raises(RuntimeWarning, match="getCurrentCUDAStream"):
        program.axpy(1, x, x)


def test_a_graph_captures_the_clearing_and_the_launch(program, stand_ins):
    x, graph = torch.ones(3, 4).cuda(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        sums = program.row_sums(x)
    sums.copy_(torch.full((3,), 9.0))
    graph.replay()
    assert sums.tolist() == [0 if stand_ins else 4] * 3  # The stand-in runs no kernel of ours.


def test_a_failed_launch_raises(program):
    with pytest.raises(RuntimeError, match="CUDA error"):
        program.axpy(1, torch.ones(0).cuda(), torch.ones(0).cuda())


def test_a_guard_chooses_the_gpu_and_gives_it_back(program, two_gpus):
    torch.ones(1).cuda(0)
    assert program.zeros_on(1).device == torch.device("cuda:1")
    assert program.row_sums(torch.ones(3, 4).cuda(1), 1.0).device == torch.device("cuda:1")
    assert torch.cuda.current_device() == 0


def test_properties_are_the_current_gpus(program):
    assert program.multiprocessors() == torch.cuda.get_device_properties(0).multi_processor_count
