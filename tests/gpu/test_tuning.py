"""Tuning on a GPU: its copies, its clock, its streams and its captures."""

import pytest
import torch

import tvm_ffi_kernels as tfk
import tvm_ffi_kernels.torch as tfk_torch
from tests.examples.checks import MatmulChecks
from tests.helpers import EXAMPLES

pytestmark = pytest.mark.gpu

SOURCE = r"""
using namespace tfk::cuda;

// Adds one, after PAUSE microseconds. With a BLOCK of 2048 it cannot launch.
template <int BLOCK = 32, int PAUSE = 0>
[[tfk::launch((x.size(0) + BLOCK - 1) / BLOCK, BLOCK)]]
__global__ void bump(InOut<float, "n", tfk::strided> x) {
  unsigned long long start, now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  while (now - start <= PAUSE * 1000ull);
  int64_t i = blockIdx.x * int64_t{BLOCK} + threadIdx.x;
  if (i < x.size(0)) x(i) += 1;
}"""


@pytest.fixture
def bump():
    return tfk.load_inline("tuned", cuda_sources=SOURCE, functions="bump").bump


@pytest.fixture(scope="module")
def matmul():
    return tfk.load("matmul", EXAMPLES / "matmul.cu", "matmul").matmul


@pytest.mark.real_gpu
class TestMatmul(MatmulChecks):
    device = "cuda"


def test_a_candidate_that_cannot_launch_is_dropped(bump):
    report = tfk.autotune(bump, {"BLOCK": [2048, 64]}).tune(torch.empty(100, device="cuda"))
    assert report.best == {"BLOCK": 64} and "launch failed" in report.rows[1].reason
    assert torch.cuda.get_device_name() in report.method


@pytest.mark.real_gpu
def test_the_gpus_time_decides_and_a_view_changes_once(bump):
    x, tuned = torch.zeros(200, device="cuda"), tfk.autotune(bump, {"PAUSE": [500, 0, 200]})
    tuned(x[1::2])
    assert x.tolist() == [0, 1] * 100
    report = tuned.tune(x)
    assert [row.choice["PAUSE"] for row in report.rows] == [0, 200, 500]
    assert report.rows[2].seconds > 400e-6


@pytest.mark.real_gpu
def test_a_cupy_view_changes_once(bump, cupy):
    x = cupy.zeros(200, "float32")
    tfk.autotune(bump, {"BLOCK": [32, 96]})(x[::-2])
    assert x.tolist() == [0, 1] * 100


@pytest.mark.real_gpu
def test_trials_wait_for_the_stream_that_the_caller_chose(bump):
    seen, side = [], torch.cuda.Stream()
    tuned = tfk.autotune(
        bump, {"BLOCK": [128]}, reference=lambda x: seen.append(x[0].item()) or x + 1
    )
    slow, x = bump.specialize(PAUSE=200_000), torch.zeros(8, device="cuda")
    torch.cuda.synchronize()
    with tfk.use_stream(side):
        slow(x)
        tuned(x)
    side.synchronize()
    assert seen == [1] and x.tolist() == [2] * 8


@pytest.mark.real_gpu
def test_a_capture_takes_the_nearest_winner_and_a_later_call_tunes(bump):
    tuned, graph = tfk.autotune(bump, {"PAUSE": [300, 0]}), torch.cuda.CUDAGraph()
    tuned.tune(torch.zeros(64, device="cuda"))
    x = torch.zeros(4096, device="cuda")
    with pytest.warns(RuntimeWarning, match="being captured.*PAUSE=0"), torch.cuda.graph(graph):
        tuned(x)
    graph.replay()
    tuned(x)
    assert x.tolist() == [2] * 4096
    assert any(each.key.sizes["n"]["up_to"] == 4096 for each in tuned._tuner.stores.all())


@pytest.mark.real_gpu
def test_a_tuned_operator_runs_under_cuda_graphs(matmul):
    op = tfk_torch.op(tfk.autotune(matmul, {"BM": [16, 64]}))
    compiled = torch.compile(lambda a, b: op(a, b) + 1, mode="reduce-overhead", fullgraph=True)
    a = torch.ones(70, 70, device="cuda")
    assert [compiled(a, a)[69, 69].item() for _ in range(3)] == [71] * 3


def test_jax_tunes_an_eager_call(matmul, gpu_jax):
    import tvm_ffi_kernels.jax as tfk_jax

    op, a = tfk_jax.op(tfk.autotune(matmul, {"BN": [16, 64]})), gpu_jax.numpy.ones((70, 70))
    assert op(a, a)[69, 69] == gpu_jax.jit(op)(a, a)[69, 69] == 70
