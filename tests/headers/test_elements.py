"""Packed fp4, e8m0, and the element types of other libraries."""

import sys

import ml_dtypes
import numpy as np
import pytest
import torch

import tvm_ffi_kernels as tfk
from tests.headers.test_headers import compile_only
from tests.helpers.processes import run
from tests.optional_programs import HOST_COMPILERS

SOURCE = """
using namespace tfk::cpu;
using Pair = tfk::f4_e2m1fn_x2;
using Scale = tfk::f8_e8m0fnu;
static_assert(sizeof(Pair) == 1 && Pair(1, -5)[1] == -4 && Scale(3) == 4);

void pack(In<float, "n 2"> x, Out<Pair, "n"> y) {
  for (int64_t i = 0; i < x.size(0); ++i) y(i) = {x(i, 0), x(i, 1)};
}
void unpack(In<Pair, "n", tfk::strided> x, Out<float, "n 2"> y, Scale by = 1) {
  for (int64_t i = 0; i < x.size(0); ++i) y(i, 0) = x(i)[0] * by, y(i, 1) = x(i)[1] * by;
}
void to_scale(In<float, "n"> x, Out<Scale, "n"> y) {
  for (int64_t i = 0; i < x.size(0); ++i) y(i) = x(i);
}
void from_scale(In<Scale, "n"> x, Out<float, "n"> y) {
  for (int64_t i = 0; i < x.size(0); ++i) y(i) = x(i);
}
void copy_pairs(In<Pair, "n"> x, Out<Pair, "n"> y) { memcpy(y.data(), x.data(), x.size(0)); }
auto blank(In<float, "n"> x) { return tfk::zeros<Pair>(x, {x.size(0), 2}); }
int64_t scratch(In<float, "n"> x) { return tfk::zeros<Pair>(x, {3}).numel(); }
"""
NAMED = """
#include <complex>
#include <tfk/detail/dtype_names.h>
#include <tfk/tfk.h>
template <class T> constexpr bool Has(const char* name) {
  constexpr DLDataType dtype = tfk::detail::DTypeOf<T>();
  return std::string_view(name) == (dtype.bits ? tfk::detail::Spell(dtype).text : "");
}
static_assert(Has<std::complex<float>>("complex64") && Has<std::complex<int>>(""));
static_assert(Has<std::complex<long double>>("") && Has<void>("") && Has<struct Unknown>(""));
static_assert(Has<float*>("") && Has<float[2]>("") && Has<void()>("") && Has<float&>(""));
"""
CUDAS = """
#include <cuComplex.h>
#include <cuda_fp4.h>
#include <cuda/std/complex>
#include <thrust/complex.h>
static_assert(Has<__nv_fp8_e8m0>("float8_e8m0fnu") && Has<__nv_fp4x2_e2m1>("float4_e2m1fnx2"));
static_assert(Has<cuComplex>("complex64") && Has<cuDoubleComplex>("complex128"));
static_assert(Has<cuda::std::complex<float>>("complex64"));
static_assert(Has<thrust::complex<double>>("complex128"));
static_assert(Has<cuda::std::complex<__half>>("complex32"));
static_assert(Has<cuda::std::complex<__nv_bfloat16>>(""));
static_assert(Has<__nv_fp4_e2m1>("") && Has<__half2>("") && Has<float4>("") && Has<int2>(""));

__global__ void Requantise(tfk::f4_e2m1fn_x2* pair, tfk::f8_e8m0fnu* scale) {
  *pair = {(*pair)[1] * *scale, (*pair)[0]};
  *scale = (*pair)[0];
}
using namespace tfk::cuda;
void take(In<cuComplex, "n">, In<__nv_fp4x2_e2m1, "n">, In<__nv_fp8_e8m0, "n">) {}

int cudas_pair(float first, float second) { return __nv_fp4x2_e2m1(float2{first, second}).__x; }
int our_pair(float first, float second) { return tfk::f4_e2m1fn_x2(first, second).bits; }
"""
CUTLASS_IN_OUTLINE = """
namespace cutlass {
struct half_t { short bits; };
struct bfloat16_t { short bits; };
struct float_e4m3_t; struct float_e5m2_t; struct float_ue8m0_t; struct float_e2m1_t {};
template <class T, int N, bool = false> struct Array;
template <class T> struct complex { T parts[2]; T& imag(); };
}"""
CUTLASSES = """
static_assert(Has<cutlass::half_t>("float16") && Has<cutlass::bfloat16_t>("bfloat16"));
static_assert(Has<cutlass::float_e4m3_t>("float8_e4m3fn"));
static_assert(Has<cutlass::float_e5m2_t>("float8_e5m2"));
static_assert(Has<cutlass::float_ue8m0_t>("float8_e8m0fnu") && Has<cutlass::float_e2m1_t>(""));
static_assert(Has<cutlass::Array<cutlass::float_e2m1_t, 2>>("float4_e2m1fnx2"));
static_assert(Has<cutlass::Array<cutlass::float_e2m1_t, 4>>(""));
static_assert(Has<cutlass::complex<float>>("complex64"));
static_assert(Has<cutlass::complex<cutlass::half_t>>("complex32"));
static_assert(Has<cutlass::complex<cutlass::bfloat16_t>>(""));
"""
BYTES = torch.arange(256).to(torch.uint8)


@pytest.fixture(scope="module")
def mod():
    names = "pack unpack to_scale from_scale copy_pairs blank scratch"
    return tfk.load_inline("elements", SOURCE, functions=names.split())


@pytest.fixture(scope="module")
def floats():
    """Every bfloat16, among which is each tie of these formats, and the floats on either side."""
    bits = (np.arange(1 << 16, dtype=np.uint32) << 16)[:, None] + np.uint32([2**32 - 1, 0, 1])
    return bits.ravel().view(np.float32)


def test_every_pair_of_fp4_is_read_low_half_first(mod):
    halves = np.stack([BYTES.numpy() & 15, BYTES.numpy() >> 4], 1)
    expected = halves.view(ml_dtypes.float4_e2m1fn).astype(np.float32)
    pairs = BYTES.view(torch.float4_e2m1fn_x2)
    assert mod.unpack(pairs).numpy().tobytes() == expected.tobytes()
    assert mod.unpack(pairs[::3], by=4).tolist() == (4 * expected[::3]).tolist()


def test_floats_round_to_fp4_as_in_ml_dtypes(mod, floats):
    packed = mod.pack(torch.from_numpy(floats).view(-1, 2))
    assert (packed.dtype, packed.shape) == (torch.float4_e2m1fn_x2, (floats.size // 2,))
    codes = packed.view(torch.uint8).numpy()
    expected = np.where(np.isnan(floats), 6, floats).astype(ml_dtypes.float4_e2m1fn)
    np.testing.assert_array_equal(np.stack([codes & 15, codes >> 4], 1).ravel(), expected.view("B"))


def test_every_e8m0_is_read_as_in_torch(mod):
    scales = BYTES.view(torch.float8_e8m0fnu)
    np.testing.assert_array_equal(mod.from_scale(scales), scales.float())


def test_floats_round_to_e8m0_as_in_torch(mod, floats):
    x = torch.from_numpy(floats)
    scales = mod.to_scale(x)
    assert scales.dtype == torch.float8_e8m0fnu
    assert torch.equal(scales.view(torch.uint8), x.to(torch.float8_e8m0fnu).view(torch.uint8))


def test_numpy_has_e8m0_through_ml_dtypes(mod):
    scales = mod.to_scale(np.float32([0.25, 8]))
    assert (scales.dtype, mod.from_scale(scales).tolist()) == (ml_dtypes.float8_e8m0fnu, [0.25, 8])


def test_overlapping_pairs_are_refused(mod):
    pairs = BYTES.clone().view(torch.float4_e2m1fn_x2)
    mod.copy_pairs(pairs[:4], pairs[4:8])
    assert pairs[4:9].view(torch.uint8).tolist() == [0, 1, 2, 3, 8]
    with pytest.raises(ValueError, match="y is written, but shares memory with x"):
        mod.copy_pairs(pairs[:4], pairs[3:7])


def test_pairs_may_be_scratch_where_they_cannot_be_a_result(mod):
    assert mod.blank(torch.ones(1)).view(torch.uint8).tolist() == [[0, 0]]
    assert mod.scratch(np.ones(1, np.float32)) == 3
    with pytest.raises(TypeError, match="the result is float4_e2m1fnx2, which numpy does not have"):
        mod.blank(np.ones(1, np.float32))


def test_pair_has_one_name_and_answers_to_torchs(mod):
    assert mod.pack.signatures[0].parameters[1].dtype == "float4_e2m1fnx2"
    packed = [tfk._core.parse_dtype(f"float4_e2m1fn{end}") for end in ("x2", "_x2", "_x4")]
    assert packed == [0x20411, 0x20411, None]


@pytest.mark.parametrize("compiler", HOST_COMPILERS)
def test_cutlass_types_are_known_by_name_and_a_lone_fp4_is_refused(compiler):
    lone = "auto refused = tfk::detail::ElementDType<cutlass::float_e2m1_t>();"
    source = NAMED + CUTLASS_IN_OUTLINE + CUTLASSES + lone
    done = compile_only(source, "-std=c++20", "-DTFK_PREBUILT_SUPPORT", compiler=compiler)
    (error,) = [line for line in done.stderr.splitlines() if "error:" in line]
    assert "a tensor packs two values in one; use tfk::f4_e2m1fn_x2" in error


@pytest.mark.network
@pytest.mark.nvcc
def test_real_cutlass_types_are_elements(tmp_path):
    install = ["install", "--no-deps", "--target", tmp_path, "nvidia-cutlass==4.2.0.0"]
    run(sys.executable, "-m", "pip", *install)
    source = f"""#include <cutlass/array.h>
    #include <cutlass/complex.h>
    #include <cutlass/numeric_types.h>
    {NAMED} {CUTLASSES}
    using namespace tfk::cpu;
    using Pair = cutlass::Array<cutlass::float_e2m1_t, 2>;
    void unpack(In<Pair, "n"> x, Out<cutlass::half_t, "n 2"> y) {{
      for (int i = 0; i < y.numel(); ++i) y(i / 2, i % 2) = float(x(i / 2)[i % 2].get());
    }}"""
    folders = [tmp_path / "cutlass_library/source/include"]
    mod = tfk.load_inline(
        "cutlass", "", source, functions="unpack", extra_include_paths=folders, cuda_archs="8.0"
    )
    pairs = torch.tensor([0xF2], dtype=torch.uint8).view(torch.float4_e2m1fn_x2)
    assert mod.unpack(pairs).tolist() == [[1, -6]]


@pytest.mark.nvcc
def test_cudas_types_are_elements_and_its_fp4_has_our_bits():
    functions = ["take", "cudas_pair", "our_pair"]
    mod = tfk.load_inline("cudas", "", NAMED + CUDAS, functions=functions, cuda_archs="8.0")
    dtypes = [each.dtype for each in mod.take.signatures[0].parameters]
    assert dtypes == ["complex64", "float4_e2m1fnx2", "float8_e8m0fnu"]
    pairs = [(value / 8, -1) for value in range(-60, 60)] + [(np.nan, -np.inf), (-np.nan, -0.0)]
    assert [mod.our_pair(*each) for each in pairs] == [mod.cudas_pair(*each) for each in pairs]


@pytest.mark.parametrize(
    ("definition", "bits"),
    [
        ("float2 { float x, y; }", 64),
        ("double2 { double x, y; }", 128),
        ("float2 { int x, y; }", 0),
        ("float2 { int a, b; }", 0),
        ("double2 { long x, y; }", 0),
        ("float2", 0),
    ],
)
def test_a_float2_is_complex_only_if_its_members_are_cudas(definition, bits):
    name = definition.split()[0]
    source = f"struct {definition}; static_assert(tfk::detail::DTypeOf<{name}>().bits == {bits});"
    assert compile_only(f"#include <tfk/detail/elements.h>\n{source}", "-std=c++20").stderr == ""
