"""A template with a CPU and a CUDA implementation under one name."""

import numpy as np
import pytest

import tvm_ffi_kernels as tfk
from tests.stand_in.producers import framework

pytestmark = pytest.mark.nvcc

SIDE = 0x500
Tensor = framework(SIDE)

CPU = """
template <class T>
void copy(tfk::cpu::In<T, "n"> x, tfk::cpu::Out<T, "n"> y) {
  for (int64_t i = 0; i < x.size(0); ++i) y(i) = x(i);
}"""
CUDA = """
using namespace tfk::cuda;
enum class Pace { kSlow, kFast };

template <class T>
__global__ void Copy(const T* x, T* y, int64_t n) {}

template <class T, int BLOCK = 256, Pace PACE = Pace::kSlow>
void copy(In<T, "n"> x, Out<T, "n"> y) {
  tfk::launch(Copy<T>, 1 + int(PACE), BLOCK)(x.data(), y.data(), x.size(0));
}"""


@pytest.fixture(scope="module")
def both(stand_ins):
    functions = ["copy", "copy<float, 64, Pace::kFast>"]
    return tfk.load_inline("both", CPU, CUDA, functions, cuda_archs="8.0")


def test_cuda_instance_is_built_before_a_capture_and_launches_in_it(cuda, both):
    x, y = Tensor(100), Tensor(100)
    cuda.capture(SIDE)
    with pytest.raises(RuntimeError, match=r'call copy.specialize\(T="float32", BLOCK=32\) before'):
        both.copy(x, y, BLOCK=32)
    cuda.captures.close()
    both.copy.specialize(T="float32", BLOCK=32)
    cuda.capture(SIDE)
    both.copy(x, y, BLOCK=32)
    [launch] = cuda.launches
    assert launch.kernel == "Copy<float>"
    assert launch[1:] == ((1, 1, 1), (32, 1, 1), 0, SIDE, 0, (x.address, y.address, 100))


def test_listed_cuda_instance_is_picked_by_an_enumerators_name(cuda, both):
    count = len(both.__tfk__.instances.loaded)
    both.copy(Tensor(3), Tensor(3), BLOCK=64, PACE="kFast")
    assert cuda.launches[0][1:3] == ((2, 1, 1), (64, 1, 1))
    assert len(both.__tfk__.instances.loaded) == count


def test_cpu_instance_is_built_without_the_cuda_source(both):
    assert both.copy(np.arange(3)).tolist() == [0, 1, 2]
    libraries = [each.__tfk__.library for each in both.__tfk__.instances.loaded.values()]
    assert not libraries[-1].spec.has_cuda
    with pytest.raises(TypeError, match="for these tensors has no template parameter BLOCK"):
        both.copy(np.arange(3), BLOCK=32)
