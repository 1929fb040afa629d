"""Bare kernels, from each CUDA compiler."""

from pathlib import Path

import pytest
import torch

import tvm_ffi_kernels as tfk
from tvm_ffi_kernels.torch import op

pytestmark = pytest.mark.gpu

SOURCE = Path(__file__).parents[1] / "over_stand_in" / "bare.cu"


@pytest.fixture(scope="module", params=["nvrtc", "nvcc"])
def bare(request):
    return tfk.load("bare", SOURCE, ["scale", "raw"], cuda_compiler=request.param)


def test_output_is_allocated_for_a_call_and_for_an_operator(bare):
    x = torch.empty(300, device="cuda")
    for y in bare.scale(x), op(bare.scale)(x):
        assert (y.shape, y.device) == (x.shape, x.device)


@pytest.mark.real_gpu
def test_kernels_compute_also_in_a_graph(bare):
    x, graph = torch.arange(300.0, device="cuda"), torch.cuda.CUDAGraph()
    assert torch.equal(bare.scale(x, by=3), x * 3)
    with torch.cuda.graph(graph):
        y = bare.scale(x)
    x += 1
    graph.replay()
    assert torch.equal(y, x * 2)
    halves = torch.zeros(4, dtype=torch.float16, device="cuda")
    bare.raw(x, halves, 1, 5, grid=1, block=1)
    assert halves.tolist() == [0, 0, 5, 0]
