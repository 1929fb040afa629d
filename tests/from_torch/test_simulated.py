"""CUDA programs for torch's builder, run by the simulator."""

import pytest
import torch

import tvm_ffi_kernels as tfk
from tests.helpers import ROOT
from tvm_ffi_kernels.torch import load, load_inline

FAULTY = """
__global__ void kernel(const float* x, float* y, int n) {
  if (threadIdx.x < n) y[threadIdx.x] += x[threadIdx.x];
}
torch::Tensor add(torch::Tensor x, int n, bool is_cleared) {
  static torch::Tensor kept;
  x = (kept = x.numel() ? x : kept).contiguous();
  auto y = is_cleared ? torch::zeros_like(x) : torch::empty_like(x);
  kernel<<<1, 32>>>(x.data_ptr<float>(), y.data_ptr<float>(), n);
  return y;
}
"""


@pytest.fixture(scope="module")
def program():
    return load("simulated", [ROOT / "tests/from_torch/program.cu"], simulate=True)


@pytest.fixture(scope="module")
def faulty():
    declaration = "torch::Tensor add(torch::Tensor x, int n, bool is_cleared);"
    return load_inline("faulty", declaration, FAULTY, functions=["add"], simulate=True)


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.float16, torch.bfloat16])
def test_a_kernel_sees_contiguous_and_cloned_tensors(program, dtype):
    x, y = torch.linspace(-3, 3, 300).reshape(15, 20).to(dtype).t(), torch.ones(20, 15, dtype=dtype)
    assert torch.equal(program.axpy(0.3, x, y), y + torch.tensor(0.3, dtype=dtype) * x)
    assert y.eq(1).all()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_a_kernel_adds_to_zeros_and_to_a_fill_through_an_accessor(program, dtype):
    x = torch.arange(24).reshape(3, 8).to(dtype).requires_grad_()[:, ::2]
    assert program.row_sums(x).tolist() == [12, 44, 76]
    assert program.row_sums(x, start=1).tolist() == [13, 45, 77]


def test_small_floats_convert_to_cudas_and_a_copy_to_the_host_is_a_copy(program):
    on_device, on_host = results = program.widen_twice(torch.arange(4).half())
    assert type(results) is list and on_device.tolist() == on_host.tolist() == [0, 2, 4, 6]
    assert on_device.data_ptr() != on_host.data_ptr()


def test_tensors_are_on_the_device_that_was_asked_for(program):
    on_gpu, made = program.places(torch.ones(2))
    assert on_gpu == [True, True, False, False, False, False, True, True, True]
    assert made.tolist() == [1, 1]
    assert program.zeros_on(0).tolist() == [0, 0]
    assert program.stream() == 0 and program.multiprocessors() > 0


def test_an_overrun_and_an_unset_output_are_found_at_their_line(faulty):
    x = torch.arange(8.0)[::2]
    assert faulty.add(x, 4, True).tolist() == [0, 2, 4, 6]
    for arguments in (5, True), (4, False):
        with pytest.raises(tfk.SimulationError, match=r"faulty\.cu:3"):
            faulty.add(x, *arguments)


def test_a_kept_tensor_follows_a_resize(faulty):
    x = torch.ones(2)
    faulty.add(x, 2, True)
    x.resize_(32).fill_(3)
    assert faulty.add(torch.empty(0), 32, True).tolist() == [3] * 32
