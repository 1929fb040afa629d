"""Launch options, zeroed outputs and pointers, from both compilers."""

import pytest
import torch

import tvm_ffi_kernels as tfk

from .library import HERE

pytestmark = [pytest.mark.gpu, pytest.mark.real_gpu]

FUNCTIONS = ["meet", "crowd", "count_blocks", "rank_in_cluster", "increment", "narrow"]


@pytest.fixture(scope="module", params=["nvcc", "nvrtc"])
def mod(request):
    return tfk.load("options", HERE / "launch_options.cu", FUNCTIONS, cuda_compiler=request.param)


def ints(size, value=0):
    return torch.full((size,), value, dtype=torch.int32, device="cuda")


def multiprocessors():
    return torch.cuda.get_device_properties(0).multi_processor_count


def test_all_blocks_of_a_resident_grid_run_at_once(mod):
    arrived, left = mod.meet(ints(1)).tolist()
    assert arrived == left >= multiprocessors()
    assert arrived % multiprocessors() == 0


def test_cooperative_grid_that_is_too_large_is_refused(mod):
    with pytest.raises(ValueError, match=r"has 100000 blocks, but only \d+ can run at once"):
        mod.crowd(ints(1), 100_000)


def test_zeroed_output_is_cleared_at_each_replay_of_a_graph(mod):
    y, graph = ints(1, 7), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        mod.count_blocks(y)
    for _ in range(2):
        graph.replay()
        assert y.item() == multiprocessors()


def test_blocks_run_in_clusters_where_the_gpu_has_them(mod):
    if torch.cuda.get_device_capability() >= (9, 0):
        assert mod.rank_in_cluster(ints(8)).tolist() == [0, 1, 2, 3] * 2
    else:
        with pytest.raises(RuntimeError, match="tfk::cluster needs compute capability"):
            mod.rank_in_cluster(ints(8))


def test_dependent_launches_see_each_others_writes(mod):
    x = ints(1 << 20)
    for _ in range(100):
        mod.increment(x)
    assert torch.equal(x, ints(1 << 20, 100))


def test_vectors_a_half_and_large_shared_memory_reach_the_kernel(mod):
    x = torch.arange(64.0, device="cuda")
    y = torch.empty(64, dtype=torch.float16, device="cuda")
    mod.narrow(x, y, 1.5, 14_999, grid=1, block=32, shared_bytes=60_000)
    assert torch.equal(y.float(), 1.5 * x)
