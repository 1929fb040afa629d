"""Instances that are built at the call."""

import pytest
import torch

import tvm_ffi_kernels as tfk

pytestmark = pytest.mark.gpu

SOURCE = """
#include <cuda_fp16.h>
using namespace tfk::cuda;

template <class T, int TIMES>
__global__ void Scale(In<T, "n"> x, Out<T, "n"> y) {
  if (threadIdx.x < x.size(0)) y(threadIdx.x) = T(float(x(threadIdx.x)) * TIMES);
}

template <class T, int TIMES = 2>
void scale(In<T, "n"> x, Out<T, "n"> y) {
  tfk::launch(Scale<T, TIMES>, 1, 32)(x, y);
}"""


@pytest.fixture(scope="module")
def scale():
    return tfk.load_inline("late", cuda_sources=SOURCE, functions="scale").scale


@pytest.mark.real_gpu
def test_instance_computes_with_our_half_and_with_cudas(scale):
    x = torch.arange(4, dtype=torch.float16, device="cuda")
    assert scale(x).tolist() == [0, 2, 4, 6]
    assert scale(x, T="__half", TIMES=3).tolist() == [0, 3, 6, 9]


@pytest.mark.real_gpu
def test_miss_in_a_capture_is_refused_and_a_specialized_instance_is_captured(scale):
    x, graph = torch.ones(4, device="cuda"), torch.cuda.CUDAGraph()
    scale.specialize(T=torch.float32, TIMES=5)
    with torch.cuda.graph(graph):
        with pytest.raises(RuntimeError, match=r"scale.specialize\(T=\"float32\", TIMES=4\)"):
            scale(x, TIMES=4)
        y = scale(x, TIMES=5)
    x.fill_(2)
    graph.replay()
    assert y.tolist() == [10] * 4
