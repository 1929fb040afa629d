"""What the simulator makes of a source's text: both sides of __CUDA_ARCH__, and refusals."""

from pathlib import Path

import numpy as np
import pytest

import tvm_ffi_kernels as tfk

SIDES = """
#if __CUDA_ARCH__ >= 800
#include <cuda_bf16.h>
constexpr int kOnlyOnDevice = 8;
#else
constexpr int kOnlyOnDevice = 7;
#endif
#ifndef __CUDA_ARCH__
#include <string>
static int OnlyOnHost() { return std::string("abc").size(); }
#endif
#ifdef __CUDA_ARCH__
#define ARCH __CUDA_ARCH__
#else
#define ARCH 0
#endif

namespace sides {
template <class T>
struct Asker {
  __host__ __device__ Asker() : unused{0} {}
  __host__ __device__ T Arch() const { return ARCH; }
  T unused;
};
}
extern __shared__ int words[];
extern __shared__ int words[];
__shared__ int at_file_scope, also[2];

extern "C" __global__ void Ask(int* y, int turns = 3) {
  auto twice = [] __device__(int value) { return 2 * value; };
  int sum = 0;
  if (turns) for (int i = 0; i < turns; ++i) sum += i; else sum = -1;
  do sum += 10; while (sum < 20);
  while (int left = 25 - sum) { sum += left; }
again:
  if (++sum < 27) goto again; else asm volatile("" ::: "memory");
  y[0] = sides::Asker<int>().Arch(), y[1] = kOnlyOnDevice;
  y[2] = words[0] = at_file_scope = also[1] = twice(sum);
}
template <class T> constexpr int Bytes(int) { return 4; }
template <class T> struct Of {};

int ask(tfk::cuda::Out<int, "3"> y) {
  const char* text = "k<<<1, 1>>>(); __shared__";
  Ask << <1, 1,
         Bytes<Of<Of<int>>>(0)>> >(
      y.data());
#ifdef __CUDA_ARCH__
  return -1;
#else
  return sides::Asker<int>().Arch() + OnlyOnHost() + strlen(text);
#endif
}
"""
KERNEL = "[[tfk::launch(1, 32)]] __global__ void k(float* x) {\n%s\n}"


@pytest.mark.parametrize(("archs", "expected"), [(None, [800, 8]), ("7.5", [750, 7])])
def test_each_side_sees_its_own_cuda_arch(archs, expected):
    module = tfk.load_inline("sides", None, SIDES, "ask", simulate=True, cuda_archs=archs)
    on_host, y = module.ask(np.zeros(3, np.int32))
    assert (on_host, y.tolist()) == (28, [*expected, 54])


def test_constant_that_differs_between_the_sides_is_refused_if_the_host_uses_it():
    source = SIDES.replace("+ strlen(text)", "+ kOnlyOnDevice")
    with pytest.raises(tfk.BuildError, match=r"sides.cu:6: error: kOnlyOnDevice depends on __CUDA"):
        tfk.load_inline("sides", None, source, "ask", simulate=True)


@pytest.fixture(scope="module")
def spellings():
    return tfk.load("spellings", Path(__file__).with_name("spellings.cu"), "*", simulate=True)


SPELLED = {
    "callees": [12, 0, 0],
    "sizes_before_arguments": [1, 1, 3],
    "reference_parameters": [5, 0, 0],
    "shared_declarations": [4, 2, 7],
    "device_variables": [4, 1, 0],
    "lambda_in_a_host_function": [1, 0, 0],
}


@pytest.mark.parametrize("name", SPELLED)
def test_spelling_means_what_it_does_to_nvcc(spellings, name):
    spellings[name](y := np.zeros(3, np.int32))
    assert y.tolist() == SPELLED[name]


REFUSED = {
    "inline PTX": KERNEL % 'asm volatile("mov.b32 %0, 1;" : "=f"(*x));',
    "tensor cores": "\n#include <mma.h>\n" + KERNEL % "",
    "textures": KERNEL % "*x = tex2D<float>(0, 1, 2);",
    "grid sync": "#include <cooperative_groups.h>\n"
    + KERNEL.replace("\n", "") % "cooperative_groups::this_grid().sync();",
    "clusters": "\n" + KERNEL.replace("32)", "32, 0, tfk::cluster(2))") % "",
    "CUDA's libraries": "\n#include <cublas_v2.h>\n" + KERNEL % "",
    "malloc or new": KERNEL % "x = new float;",
}


@pytest.mark.parametrize("what", REFUSED)
def test_what_cannot_be_simulated_is_refused_by_name_at_its_line(what):
    with pytest.raises(tfk.BuildError, match=rf"k.cu:2\b.* the simulator does not run {what}"):
        tfk.load_inline("k", None, REFUSED[what], "k", simulate=True)


def test_header_of_cuda_that_has_no_stand_in_is_refused():
    with pytest.raises(tfk.BuildError, match=r"thrust/copy.h(?s:.*)simulator does not run this"):
        tfk.load_inline("k", None, "#include <thrust/copy.h>\n" + KERNEL % "", "k", simulate=True)


def test_linking_a_cuda_library_is_refused():
    with pytest.raises(tfk.BuildError, match=r"does not run CUDA's libraries \(libcublas\)"):
        tfk.load_inline("k", None, KERNEL % "", "k", simulate=True, extra_ldflags="-lcublas")


def test_flags_for_nvcc_and_ptx_that_is_never_used_do_not_get_in_the_way():
    source = '__device__ inline void Unused() { asm("trap;"); }\n' + KERNEL % "x[threadIdx.x] = N;"
    flags = ["-O3", "--use_fast_math", "-arch=sm_90", "-DN=3", "-Xcompiler", "-Wall,-Werror"]
    module = tfk.load_inline(
        "k", None, source, "k", simulate=True, extra_cuda_cflags=flags, extra_ldflags="-lcuda"
    )
    module.k(x := np.zeros(32, np.float32))
    assert (x == 3).all()


def test_compile_error_is_shown_at_the_users_line():
    with pytest.raises(tfk.BuildError, match=r"k.cu:3:\d+: error: 'missing' was not declared"):
        tfk.load_inline(
            "k", None, KERNEL % "__shared__ int a[2];\n*x = missing;", "k", simulate=True
        )


@pytest.mark.nvcc
@pytest.mark.parametrize("name", ["idioms", "faults", "spellings"])
def test_nvcc_builds_the_same_text(name):
    source = Path(__file__).with_name(f"{name}.cu")
    assert tfk.build(name, source, "*", cuda_archs="8.0", extra_cuda_cflags="--extended-lambda")
