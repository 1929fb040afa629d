// Stand-ins for what a kernel's prototype or its launch may name, for a unit with no CUDA header.
#ifndef TFK_DETAIL_CUDA_TYPES_H_
#define TFK_DETAIL_CUDA_TYPES_H_

#include <tfk/detail/cuda_layouts.h>
#include <tfk/detail/cuda_vectors.h>

// clang-format off
// The conversions are templates, so that a unit which uses none does not compile them.
#define TFK_DETAIL_HALVES(name, Ours)                                            \
  struct name {                                                                  \
    name() = default;                                                            \
    template <class Small = ::tfk::Ours>                                         \
    name(float value) : __x(Small(value).bits) {}                                \
    template <class Small = ::tfk::Ours>                                         \
    operator float() const { return ::tfk::detail::BitCast<Small>(__x); }        \
    uint16_t __x;                                                                \
  };                                                                             \
  struct alignas(4) name##2 { name x, y; };
TFK_DETAIL_HALVES(__half, f16)
TFK_DETAIL_HALVES(__nv_bfloat16, bf16)

#define TFK_DETAIL_FP8(format)                    \
  struct __nv_fp8_##format { uint8_t __x; };      \
  struct __nv_fp8x2_##format { uint16_t __x; };   \
  struct __nv_fp8x4_##format { uint32_t __x; };
TFK_DETAIL_FP8(e4m3)
TFK_DETAIL_FP8(e5m2)
TFK_DETAIL_FP8(e8m0)
// clang-format on
#undef TFK_DETAIL_HALVES
#undef TFK_DETAIL_FP8

// A source that does not include CUDA's header for one of these may declare the name itself.
inline namespace tfk_cuda_names {

using half = __half;
using half2 = __half2;
using nv_half = __half;
using nv_half2 = __half2;
using __nv_half = __half;
using __nv_half2 = __half2;
using nv_bfloat16 = __nv_bfloat16;
using nv_bfloat162 = __nv_bfloat162;

// As CUDA's overloads: the usual arithmetic conversions, and a NaN loses.
template <class A, class B, class T = decltype(A() + B())>
  requires ::tfk::detail::kIsArithmetic<T>
constexpr T min(A a, B b) {
  return T(b) < T(a) || a != a ? T(b) : T(a);
}
template <class A, class B, class T = decltype(A() + B())>
  requires ::tfk::detail::kIsArithmetic<T>
constexpr T max(A a, B b) {
  return T(b) > T(a) || a != a ? T(b) : T(a);
}

}  // namespace tfk_cuda_names

TFK_DETAIL_FUNDAMENTAL_LAYOUTS(TFK_DETAIL_ASSERT_LAYOUT)
TFK_DETAIL_CUDA_LAYOUTS(TFK_DETAIL_ASSERT_LAYOUT)
TFK_DETAIL_CUDA_13_LAYOUTS(TFK_DETAIL_ASSERT_LAYOUT)
TFK_DETAIL_CUDA_FP16_LAYOUTS(TFK_DETAIL_ASSERT_LAYOUT)
TFK_DETAIL_CUDA_BF16_LAYOUTS(TFK_DETAIL_ASSERT_LAYOUT)
TFK_DETAIL_CUDA_FP8_LAYOUTS(TFK_DETAIL_ASSERT_LAYOUT)
TFK_DETAIL_CUDA_E8M0_LAYOUTS(TFK_DETAIL_ASSERT_LAYOUT)

#endif  // TFK_DETAIL_CUDA_TYPES_H_
