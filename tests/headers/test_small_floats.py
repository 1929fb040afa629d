"""The small floats in generic code."""

import ml_dtypes
import numpy as np
import pytest

import tvm_ffi_kernels as tfk
from tests.optional_programs import HOST_COMPILERS

TYPES = {
    "tfk::f16": np.float16,
    "tfk::bf16": ml_dtypes.bfloat16,
    "tfk::f8_e4m3fn": ml_dtypes.float8_e4m3fn,
    "tfk::f8_e5m2": ml_dtypes.float8_e5m2,
}
HOST = """
using namespace tfk::cpu;
template <class T> tvm::ffi::Array<double> limits(In<T, "n">) {
  using L = std::numeric_limits<T>;
  static_assert(L::is_specialized && L::is_signed && !L::is_integer && L::radix == 2);
  static_assert(std::numeric_limits<const T>::max() > T(1.5f) && T(0.5) == L::round_error());
  constexpr T lowest = L::lowest(), huge = 1e30f;
  return {lowest, L::max(), L::min(), L::denorm_min(), L::epsilon(), L::digits - 1.0,
          L::min_exponent - 1.0, double(L::max_exponent), L::infinity(), L::quiet_NaN(),
          L::signaling_NaN(), double(L::has_infinity), huge};
}
template <class T> T count(Out<T, "3"> y, T from) {
  y(0) = from++, y(1) = from, y(2) = ++from;
  return from--;
}"""
DEVICE = """
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <cuda/std/limits>

template <class T, class Cudas> __global__ void Mix(T* ours, Cudas* theirs) {
  static_assert(cuda::std::numeric_limits<T>::lowest() == std::numeric_limits<T>::lowest());
  static_assert(std::is_same_v<decltype(__hadd(*ours, *ours)), T>);
  T value = *theirs;
  value = theirs[1];
  theirs[2] = Cudas(float(value));
  atomicAdd(ours, 1.0f);
  atomicAdd(ours, *theirs);
  atomicAdd(theirs, __ldg(ours));
  *ours = __shfl_xor_sync(~0u, value, 1) + float(tfk::bf16(*theirs));
  ours[1] = std::numeric_limits<T>::max();
}
template __global__ void Mix(tfk::f16*, __half*);
template __global__ void Mix(tfk::bf16*, __nv_bfloat16*);
template __global__ void Mix(tfk::f8_e4m3fn*, __nv_fp8_e4m3*);
template __global__ void Mix(tfk::f8_e5m2*, __nv_fp8_e5m2*);

__global__ void CudasOwn(__half* theirs, float* sum, tfk::f16 ours) {
  atomicAdd(theirs, __half(ours));
  atomicAdd(sum, ours);
  *theirs = ours;
}
bool converts() {
  return tfk::f16(__float2half(1.5f)) == 1.5f && tfk::f8_e5m2(__nv_fp8_e4m3(3)) == 3;
}
"""


@pytest.fixture(scope="module", params=HOST_COMPILERS)
def generic(request):
    functions = [f"{name}<{each}>" for name in ("limits", "count") for each in TYPES]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CXX", request.param)
        return tfk.load_inline("generic", HOST, functions=functions)


@pytest.mark.parametrize("dtype", TYPES.values())
def test_limits_are_those_of_ml_dtypes(generic, dtype):
    info = ml_dtypes.finfo(dtype)
    has_infinity = dtype is not ml_dtypes.float8_e4m3fn
    values = info.min, info.max, info.smallest_normal, info.smallest_subnormal, info.eps
    rest = (
        info.nmant,
        info.minexp,
        info.maxexp,
        np.inf if has_infinity else info.max,
        np.nan,
        np.nan,
    )
    with np.errstate(over="ignore"):
        expected = [*values, *rest, has_infinity, np.float32(1e30).astype(dtype)]
    np.testing.assert_array_equal(generic.limits(np.ones(1, dtype)), list(map(float, expected)))


@pytest.mark.parametrize("dtype", TYPES.values())
def test_small_float_is_a_scalar_argument_and_counts(generic, dtype):
    last, y = generic.count(np.zeros(3, dtype), 2)
    assert (last, y.tolist()) == (4, [2, 3, 4])


@pytest.mark.parametrize("name", TYPES)
def test_atomic_add_by_swapping_changes_only_its_own_element(name):
    """On the CPU, where another thread comes between each first read and its swap."""
    source = """
    #define __device__
    template <class T> T __ldg(const T*);
    unsigned atomicCAS(unsigned* word, unsigned expected, unsigned next) {
      static int calls;
      if (calls++ % 3 == 0) return ~expected;
      unsigned seen = *word;
      if (seen == expected) *word = next;
      return seen;
    }
    #include <tfk/device/float_intrinsics.h>
    template <class T> float add(tfk::cpu::InOut<T, "n"> x, int i) { return atomicAdd(&x(i), 2); }
    """
    add = tfk.load_inline("swapping", source, functions=f"add<{name}>").add
    for index in range(5):
        x = np.arange(8).astype(TYPES[name])
        assert add(x, index) == index
        assert x.tolist() == [each + 2 * (each == index) for each in range(8)]


@pytest.mark.nvcc
def test_they_mix_with_cudas_own_types():
    flags = ["-Werror", "all-warnings"]
    module = tfk.load_inline(
        "mixed", None, DEVICE, "converts", cuda_archs="7.5;9.0", extra_cuda_cflags=flags
    )
    assert module.converts()
