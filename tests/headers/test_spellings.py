"""Ways to spell our types that nvcc must hand to the host compiler intact. None of it is run.

nvcc prints a type as it was first written, so each case has an element type of its own: a span
that an earlier case had made would hide the fault.
"""

import pytest

import tvm_ffi_kernels as tfk

pytestmark = pytest.mark.nvcc

# A typed parameter, then the span that it derives from.
PAIRS = [
    ('In<float, "n">', "const float, 1"),
    ('Out<float, "n">', "float, 1"),
    ('InOut<double, "a b">', "double, 2"),
    ('In<double, "">', "const double, 0"),
    ('In<int8_t, "a b c", tfk::strided>', "const int8_t, 3, tfk::strided"),
    ('InOut<int16_t, "... n", tfk::rows, tfk::aligned<16>>', "int16_t, 2, tfk::rows"),
    ('InOut<const int32_t, "n">', "const int32_t, 1, tfk::contiguous"),
    ('tfk::cpu::In<tfk::bf16, "n">', "const tfk::bf16, 1"),
]
AFTER_A_TYPED_PARAMETER = """
void typed_{n}({typed} x) {{ (void)x.data(); }}
__global__ void Kernel{n}(tfk::Span<{span}> x) {{}}
void spelled_{n}({typed} x) {{
  tfk::Span<{span}> span = x;
  Kernel{n}<<<1, 1>>>(span);
}}
"""
OTHERS = """
void optional(Optional<In<uint8_t, "n">> x) { (void)x.has_value(); }
__global__ void AfterOptional(tfk::Span<const uint8_t, 1> x) {}

template <class T>
void generic(In<T, "a b"> x) { (void)x.data(); }
void instance(In<uint16_t, "a b"> x) { generic<uint16_t>(x); }
__global__ void AfterTemplate(tfk::Span<const uint16_t, 2> x) {}

template <class T, int Rank, class Layout>
__global__ void Deduced(tfk::Span<T, Rank, Layout> x) {}
void deduced(In<uint32_t, "n"> x) { Deduced<<<1, 1>>>(x); }
__global__ void AfterDeduction(tfk::Span<const uint32_t, 1> x) {}

void sliced(InOut<int64_t, "a b"> x) { (void)x.slice({0, 0}, {1, 1}); }
__global__ void AfterSlice(tfk::Span<int64_t, 2, tfk::rows> x) {}

__global__ void Tiled(In<uint64_t, "a b"> x) {
  uint64_t tile[2][2];
  tfk::load_tile(tile, x, {0, 0});
}
__global__ void AfterTile(tfk::Span<const uint64_t, 2> x, tfk::Span<uint64_t, 2> y) {
  uint64_t tile[2][2];
  tfk::load_tile(tile, x, {0, 0});
  tfk::store_tile(y, {0, 0}, tile);
}
"""


def test_a_span_can_be_spelled_after_a_typed_parameter_has_made_it():
    cases = [
        AFTER_A_TYPED_PARAMETER.format(n=n, typed=typed, span=span)
        for n, (typed, span) in enumerate(PAIRS)
    ]
    names = ["optional", "instance", "deduced", *(f"spelled_{n}" for n in range(len(PAIRS)))]
    sources = ["using namespace tfk::cuda;", *cases, OTHERS]
    module = tfk.load_inline("spellings", None, sources, names, cuda_archs="8.0")
    assert module.__all__ == sorted(names)
