"""tfk::empty and tfk::zeros with the frameworks' own allocators, and the block-scaled types."""

import pytest
import torch

import tvm_ffi_kernels as tfk

pytestmark = pytest.mark.gpu
SIZE = 1 << 16


def values(tensor):
    torch.cuda.synchronize()
    return set(torch.from_dlpack(tensor).cpu().tolist())


def test_loop_reuses_torchs_memory(gpu_kernels):
    x = torch.ones(SIZE).cuda()
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    assert values(gpu_kernels.add_in_rounds(x, 20, late=True)) == {21}
    assert torch.cuda.max_memory_allocated() - before == 2 * x.nbytes


def test_zeros_clears_memory_that_was_used_before(gpu_kernels):
    x = torch.ones(SIZE).cuda()
    address = gpu_kernels.add_in_rounds(x, 0, late=True).data_ptr()
    y = gpu_kernels.zeros_like(x)
    assert (y.data_ptr(), values(y)) == (address, {0})


def test_torch_does_not_reuse_scratch_that_another_stream_still_needs(gpu_kernels):
    x, side = torch.ones(SIZE).cuda(), torch.cuda.Stream()
    torch.cuda.synchronize()
    with tfk.use_stream(side):
        y = gpu_kernels.add_in_rounds(x, 3, late=True)
    later = gpu_kernels.zeros_like(x)
    assert (values(y), values(later)) == ({4}, {0})


def test_torch_graph_has_its_own_scratch_and_clears_it_on_each_replay(gpu_kernels):
    x, graph = torch.ones(SIZE).cuda(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y, zeros = gpu_kernels.add_in_rounds(x, 3, late=False), gpu_kernels.zeros_like(x)
    others = [torch.ones(SIZE).cuda() for _ in range(4)]
    for value in 5, 40:
        x.copy_(torch.full((SIZE,), float(value)))
        zeros.copy_(torch.ones(SIZE))
        graph.replay()
        assert (values(y), values(zeros)) == ({value + 3}, {0})
    assert list(map(values, others)) == [{1}] * 4


def test_cupy_graph_has_its_own_scratch(gpu_kernels, cupy):
    with cupy.cuda.Stream(non_blocking=True) as stream:
        x = cupy.ones(SIZE, "float32")
        gpu_kernels.add_in_rounds(x, 3, late=False)
        stream.begin_capture()
        y = gpu_kernels.add_in_rounds(x, 3, late=False)
        graph = stream.end_capture()
        others = [cupy.zeros(SIZE, "float32") for _ in range(4)]
        graph.launch(stream)
    assert (values(y), list(map(values, others))) == ({4}, [{0}] * 4)


def test_jax_gets_a_result_that_was_made_through_scratch(gpu_kernels, gpu_jax):
    y = gpu_kernels.add_in_rounds(gpu_jax.numpy.ones(SIZE), 3, late=True)
    assert isinstance(y, gpu_jax.Array)
    assert set(y.tolist()) == {4}


@pytest.mark.real_gpu
def test_device_rounds_to_fp4_and_e8m0(gpu_kernels):
    x = torch.tensor([[0.25, -0.75, 3], [1.25, 1.75, 0.7], [2.5, -3.5, 2.0**-127], [5, 100, 1e30]])
    expected = [[0, -1, 4], [1, 2, 0.5], [2, -4, 2.0**-127], [4, 6, 2.0**100]]
    assert gpu_kernels.requantise(x.cuda()).tolist() == expected
