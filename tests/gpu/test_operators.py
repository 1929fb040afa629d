"""torch and jax operators on a real GPU."""

import numpy as np
import pytest
import torch
from operators import rms_norm_cases as cases
from torch.testing import assert_close

import tvm_ffi_kernels as tfk
from tvm_ffi_kernels.torch import op

pytestmark = pytest.mark.gpu

SOURCE = """
using namespace tfk::cuda;

__global__ void Axpy(float a, tfk::Span<const float, 1> x, tfk::Span<float, 1> y) {
  int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < x.size(0)) y(i) += a * x(i);
}

void axpy(float a, In<float, "..."> x, InOut<float, "..."> y) {
  if (a < 0) TVM_FFI_THROW(ValueError) << "a is negative";
  tfk::launch(Axpy, (x.size(0) + 255) / 256, 256)(a, x, y);
}
"""


@pytest.fixture(scope="module")
def norm():
    return cases.load_rms_norm(".cu")


@pytest.fixture(scope="module")
def rms_norm(norm):
    return op(norm.rms_norm, backward=norm.rms_norm_backward)


@pytest.fixture(scope="module")
def axpy():
    return tfk.load_inline("axpy", cuda_sources=SOURCE, functions="axpy").axpy


def leaves(rows=6, cols=40):
    return [torch.randn(s, device="cuda", requires_grad=True) for s in [(rows, cols), cols]]


def with_gradients(rms_norm, x, w):
    y = rms_norm(x, w, 1e-5)
    return y.detach().clone(), *(g.clone() for g in torch.autograd.grad(y.square().sum(), (x, w)))


def assert_like_torch(found, x, w):
    expected = with_gradients(cases.example("torch")["torch_rms_norm"], x, w)
    assert_close(found, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("shape", cases.SHAPES)
def test_gradients_match_torchs(norm, shape, dtype):
    cases.check_torch_gradients(norm, "cuda", shape, dtype)


def test_opcheck_passes(rms_norm, axpy):
    x, w = leaves()
    torch.library.opcheck(rms_norm, (x, w))
    torch.library.opcheck(op(axpy), (2.0, x.detach(), torch.zeros_like(x)))


def test_mutations_survive_inductor_with_dynamic_shapes(axpy):
    add = op(axpy)
    step = torch.compile(lambda x, totals: add(2, x + 1, totals[1]), fullgraph=True, dynamic=True)
    for size in (300, 500):
        x, totals = torch.randn(size, device="cuda"), torch.zeros(2, size, device="cuda")
        step(x, totals)
        assert_close(totals, torch.stack([0 * x, 2 * x + 2]))


def test_a_cuda_graph_replays_the_forward_and_the_backward(rms_norm):
    x, w = leaves()
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        with_gradients(rms_norm, x, w)
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        found = with_gradients(rms_norm, x, w)
    for _ in range(2):
        x.detach().normal_()
        graph.replay()
        assert_like_torch(found, x, w)


def test_inductors_cuda_graphs_hold_it(rms_norm):
    from torch._dynamo.utils import counters

    counters.clear()
    compiled = torch.compile(
        lambda x, w, eps: rms_norm(x, w, eps), fullgraph=True, mode="reduce-overhead"
    )
    for _ in range(4):  # It warms up, records, and then replays.
        x, w = leaves()
        assert_like_torch(with_gradients(compiled, x, w), x, w)
    assert not counters["inductor"]["cudagraph_skips"]


def test_training_under_torch_compile_follows_torchs_own_norm():
    cases.check_torch_training("cuda")


@pytest.mark.parametrize("batched", [False, True])
def test_vmap_of_grad_gives_each_example_its_own_weight_gradient(gpu_jax, norm, batched):
    cases.check_jax_per_example_gradients(norm, batched)


def test_training_under_jax_jit_follows_jaxs_own_norm(gpu_jax):
    with gpu_jax.default_matmul_precision("highest"):
        cases.check_jax_training()


def test_jax_runs_it_in_order_with_xlas_own_kernels(gpu_jax, axpy):
    from tvm_ffi_kernels.jax import op

    add = op(axpy)

    @gpu_jax.jit
    def chain(y):
        for _ in range(10):
            y = add(1, y + 1, y) / 2
        return y

    start = gpu_jax.numpy.zeros(1 << 24)
    assert (np.asarray(chain(start)) == 5).all()
    assert not start.any()
    with pytest.raises(gpu_jax.errors.JaxRuntimeError, match="a is negative"):
        add(-1, start, start).block_until_ready()
