"""torch and jax operators on a real GPU."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import tvm_ffi_kernels as tfk
from tests.operators import rms_norm_cases as cases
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

TEMPLATE = """
template <class T>
__global__ void Times(T by, const T* x, T* y) { y[threadIdx.x] = by * x[threadIdx.x]; }

template <class T, int K = 2>
void times(tfk::cuda::In<T, "n"> x, tfk::cuda::Out<T, "n"> y) {
  tfk::launch(Times<T>, 1, x.size(0))(T(K), x.data(), y.data());
}

template <class T, int K = 2>
void times(tfk::cpu::In<T, "n"> x, tfk::cpu::Out<T, "n"> y) {
  for (int64_t i = 0; i < x.size(0); ++i) y(i) = K * x(i);
}
"""


@pytest.fixture(scope="module")
def times():
    return tfk.load_inline("times", cuda_sources=TEMPLATE, functions="times").times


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
    return [torch.nn.Parameter(torch.randn(shape).cuda()) for shape in [(rows, cols), cols]]


def redraw(*tensors):
    for tensor in tensors:
        tensor.detach().copy_(torch.randn(tensor.shape))


def with_gradients(rms_norm, x, w, grad_y):
    y = rms_norm(x, w, 1e-5)
    return y.detach().clone(), *(g.clone() for g in torch.autograd.grad(y, (x, w), grad_y))


def assert_like_torch(found, *inputs):
    """On the CPU, as torch's own CUDA kernels do not run over the stand-in."""
    inputs = [each.detach().cpu().requires_grad_() for each in inputs]
    expected = with_gradients(cases.example("torch")["torch_rms_norm"], *inputs)
    assert_close([each.cpu() for each in found], expected[: len(found)], rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("index", [0, 1])
def test_backward_runs_on_autograds_thread_and_the_forwards_stream(request, rms_norm, index):
    if index:
        request.getfixturevalue("two_gpus")
    x, w, grad_y = (each.detach().to(index) for each in (*leaves(), leaves()[0]))
    torch.cuda.synchronize(index)
    with torch.cuda.stream(torch.cuda.Stream(index)):
        torch.cuda._sleep(100_000_000)
        redraw(grad_y)
        found = with_gradients(rms_norm, x.requires_grad_(), w.requires_grad_(), grad_y)
        assert_like_torch(found, x, w, grad_y)


@pytest.mark.real_gpu
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("shape", cases.SHAPES)
def test_gradients_match_torchs(norm, shape, dtype):
    cases.check_torch_gradients(norm, "cuda", shape, dtype)


@pytest.mark.real_gpu
def test_opcheck_passes(rms_norm, axpy):
    x, w = leaves()
    torch.library.opcheck(rms_norm, (x, w))
    torch.library.opcheck(op(axpy), (2.0, x.detach(), torch.zeros_like(x)))


@pytest.mark.real_gpu
def test_mutations_survive_inductor_with_dynamic_shapes(axpy):
    add = op(axpy)
    step = torch.compile(lambda x, totals: add(2, x + 1, totals[1]), fullgraph=True, dynamic=True)
    for size in (300, 500):
        x, totals = torch.randn(size, device="cuda"), torch.zeros(2, size, device="cuda")
        step(x, totals)
        assert_close(totals, torch.stack([0 * x, 2 * x + 2]))


@pytest.mark.real_gpu
def test_one_operator_builds_a_template_for_each_device_and_casts(times):
    compiled = torch.compile(op(times, autocast=torch.float32), fullgraph=True, dynamic=True)
    assert compiled(torch.ones(2), K=3).tolist() == [3, 3]
    with torch.autocast("cuda"):
        y = compiled(torch.ones(2, device="cuda").half(), K=3)
    assert (y.dtype, y.is_cuda, y.tolist()) == (torch.float32, True, [3, 3])


def test_jax_builds_a_template_for_the_gpu(gpu_jax, times):
    from tvm_ffi_kernels.jax import op

    assert gpu_jax.jit(lambda x: op(times)(x, K=3))(gpu_jax.numpy.ones(2)).tolist() == [3, 3]


def test_a_cuda_graph_replays_the_forward_and_the_backward(rms_norm):
    inputs = *leaves(), leaves()[0].detach()
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        with_gradients(rms_norm, *inputs)
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        found = with_gradients(rms_norm, *inputs)
    for _ in range(2):
        redraw(*inputs)
        graph.replay()
        assert_like_torch(found, *inputs)


def test_inductors_cuda_graphs_hold_it(rms_norm, stand_ins, monkeypatch):
    from torch._dynamo.utils import counters

    if stand_ins:  # That is a kernel of torch's, and `copy_` a plain copy.
        monkeypatch.setattr(
            torch, "_foreach_copy_", lambda *lists: [*map(torch.Tensor.copy_, *lists)]
        )

    counters.clear()
    compiled = torch.compile(
        lambda x, w, eps: rms_norm(x, w, eps), fullgraph=True, mode="reduce-overhead"
    )
    inputs = *leaves(), leaves()[0].detach()
    for _ in range(4):  # It warms up, records, and then replays.
        if stand_ins:
            stand_ins.forget()
        redraw(*inputs)
        assert_like_torch(with_gradients(compiled, *inputs), *inputs)
    assert not counters["inductor"]["cudagraph_skips"]
    if stand_ins:
        assert [each[0] for each in stand_ins.events].count("replay") == 2
        assert not [each for each in stand_ins.launches if "RmsNorm" in each.kernel]


def test_output_that_inductors_next_replay_has_overwritten_is_refused(rms_norm, norm):
    compiled = torch.compile(lambda x, w: rms_norm(x, w), fullgraph=True, mode="reduce-overhead")
    x, w = leaves()
    with torch.no_grad():
        stale = compiled(x, w)
        for _ in range(2):  # The first call admits this kind of tensor to the shortcut.
            norm.rms_norm(stale, w)
        compiled(x, w)
        with pytest.raises(RuntimeError, match="overwritten"):
            stale.cpu()
        with pytest.raises(BufferError, match=r"x cannot be passed: .*overwritten"):
            norm.rms_norm(stale, w)


@pytest.mark.real_gpu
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
    with pytest.raises((gpu_jax.errors.JaxRuntimeError, ValueError), match="a is negative"):
        add(-1, start, start).block_until_ready()
