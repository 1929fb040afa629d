// cuda_fp16.h, cuda_bf16.h and cuda_fp8.h for the simulator. Arithmetic is done in double, and
// rounded once.
#ifndef TFK_SIMULATOR_HALVES_H_
#define TFK_SIMULATOR_HALVES_H_

#pragma GCC system_header

#include <math.h>
#include <tfk/detail/hide_letters.h>
#include <tfk/floats.h>
#include <tfk/simulator/runtime.h>

namespace tfk::detail::sim {

// Rounds to odd, so that a second rounding to fewer bits gives what a single one would.
inline float ToOddFloat(double exact) {
  float near = exact;
  if (near == exact || exact != exact || BitCast<uint32_t>(near) & 1) return near;
  return BitCast<float>(BitCast<uint32_t>(near) + (fabs(near) < fabs(exact) ? 1 : -1));
}

// `direction` is 1 for up, -1 for down, and 0 for towards zero.
template <class Small>
uint16_t Directed(float exact, int direction) {
  Small near = exact;
  bool is_away = direction == (exact < 0 ? -1 : 1);
  return near.bits + (is_away ? fabsf(near) < fabsf(exact) : -(fabsf(near) > fabsf(exact)));
}

}  // namespace tfk::detail::sim

// clang-format off
#define TFK_DETAIL_TYPES(Half, Ours)                                                              \
  struct Half##_raw { unsigned short x; };                                                        \
  struct alignas(4) Half##2_raw { unsigned short x, y; };                                         \
  struct Half {                                                                                   \
    Half() = default;                                                                             \
    TFK_ALWAYS_INLINE constexpr Half(Half##_raw raw) : __x(raw.x) {}                              \
    TFK_ALWAYS_INLINE Half(float value) : __x(::tfk::Ours(value).bits) {}                         \
    template <class Number, ::tfk::detail::Require<::tfk::detail::kIsArithmetic<Number>> = 0>     \
    TFK_ALWAYS_INLINE Half(Number value) : Half(::tfk::detail::sim::ToOddFloat(value)) {}         \
    TFK_ALWAYS_INLINE operator float() const { return ::tfk::detail::BitCast<::tfk::Ours>(__x); } \
    TFK_ALWAYS_INLINE operator Half##_raw() const { return {__x}; }                               \
    unsigned short __x;                                                                           \
  };                                                                                              \
  struct alignas(4) Half##2 {                                                                     \
    Half##2() = default;                                                                          \
    TFK_ALWAYS_INLINE constexpr Half##2(Half low, Half high) : x(low), y(high) {}                 \
    TFK_ALWAYS_INLINE Half##2(Half##2_raw raw) : x(Half##_raw{raw.x}), y(Half##_raw{raw.y}) {}    \
    TFK_ALWAYS_INLINE operator Half##2_raw() const { return {x.__x, y.__x}; }                     \
    Half x, y;                                                                                    \
  };
TFK_DETAIL_TYPES(__half, f16)
TFK_DETAIL_TYPES(__nv_bfloat16, bf16)
using half = __half;
using half2 = __half2;
using nv_half = __half;
using nv_half2 = __half2;
using nv_bfloat16 = __nv_bfloat16;
using nv_bfloat162 = __nv_bfloat162;

#define TFK_DETAIL_UNARY(Half, one, two, result)                                       \
  inline Half one(Half first) { double a = float(first); return result; }              \
  inline Half##2 two(Half##2 a) { return {one(a.x), one(a.y)}; }
#define TFK_DETAIL_BINARY(Half, one, two, result)                                                    \
  inline Half one(Half first, Half second) { double a = float(first), b = float(second); return result; } \
  inline Half##2 two(Half##2 a, Half##2 b) { return {one(a.x, b.x), one(a.y, b.y)}; }
#define TFK_DETAIL_TERNARY(Half, suffix, result)                                                      \
  inline Half __hfma##suffix(Half a, Half b, Half c) { double sum = fma(double(a), double(b), double(c)); return result; } \
  inline Half##2 __hfma2##suffix(Half##2 a, Half##2 b, Half##2 c) { return {__hfma##suffix(a.x, b.x, c.x), __hfma##suffix(a.y, b.y, c.y)}; }
#define TFK_DETAIL_ARITHMETIC(Half, name, sign)                      \
  TFK_DETAIL_BINARY(Half, __h##name, __h##name##2, a sign b)         \
  TFK_DETAIL_BINARY(Half, __h##name##_rn, __h##name##2_rn, a sign b) \
  TFK_DETAIL_BINARY(Half, __h##name##_sat, __h##name##2_sat, fmin(fmax(a sign b, 0), 1))
#define TFK_DETAIL_COMPARISON(Half, name, sign)                                                          \
  inline bool __h##name(Half a, Half b) { return float(a) sign float(b) && !__hisnan(a) && !__hisnan(b); } \
  inline bool __h##name##u(Half a, Half b) { return float(a) sign float(b) || __hisnan(a) || __hisnan(b); } \
  inline Half##2 __h##name##2(Half##2 a, Half##2 b) { return {__h##name(a.x, b.x), __h##name(a.y, b.y)}; } \
  inline unsigned __h##name##2_mask(Half##2 a, Half##2 b) { return 0xffffu * __h##name(a.x, b.x) | 0xffff0000u * __h##name(a.y, b.y); } \
  inline bool __hb##name##2(Half##2 a, Half##2 b) { return __h##name(a.x, b.x) && __h##name(a.y, b.y); }
#define TFK_DETAIL_MATH(Half, name, result) TFK_DETAIL_UNARY(Half, h##name, h2##name, result)
#define TFK_DETAIL_INTEGERS(Half, word, name, Integer)                                               \
  inline Half __##name##2##word##_rn(Integer a) { return a; }                                        \
  inline Integer __##word##2##name##_rn(Half a) { return ::tfk::detail::sim::Saturated<Integer>(rintf(a)); }  \
  inline Integer __##word##2##name##_rz(Half a) { return ::tfk::detail::sim::Saturated<Integer>(truncf(a)); } \
  inline Integer __##word##2##name##_ru(Half a) { return ::tfk::detail::sim::Saturated<Integer>(ceilf(a)); }  \
  inline Integer __##word##2##name##_rd(Half a) { return ::tfk::detail::sim::Saturated<Integer>(floorf(a)); }

#define TFK_DETAIL_FUNCTIONS(Half, word, Ours)                                                         \
  inline float __##word##2float(Half a) { return a; }                                                  \
  inline Half __float2##word(float a) { return a; }                                                    \
  inline Half __double2##word(double a) { return a; }                                                  \
  inline Half __float2##word##_rn(float a) { return a; }                                               \
  inline Half __float2##word##_rz(float a) { return Half##_raw{::tfk::detail::sim::Directed<::tfk::Ours>(a, 0)}; }  \
  inline Half __float2##word##_ru(float a) { return Half##_raw{::tfk::detail::sim::Directed<::tfk::Ours>(a, 1)}; }  \
  inline Half __float2##word##_rd(float a) { return Half##_raw{::tfk::detail::sim::Directed<::tfk::Ours>(a, -1)}; } \
  inline unsigned short __##word##_as_ushort(Half a) { return a.__x; }                                 \
  inline short __##word##_as_short(Half a) { return a.__x; }                                           \
  inline Half __ushort_as_##word(unsigned short bits) { return Half##_raw{bits}; }                     \
  inline Half __short_as_##word(short bits) { return __ushort_as_##word(bits); }                       \
  inline Half##2 make_##word##2(Half low, Half high) { return {low, high}; }                           \
  inline Half##2 __halves2##word##2(Half low, Half high) { return {low, high}; }                       \
  inline Half##2 __##word##2##word##2(Half a) { return {a, a}; }                                       \
  inline Half##2 __float2##word##2_rn(float a) { return {a, a}; }                                      \
  inline Half##2 __floats2##word##2_rn(float low, float high) { return {low, high}; }                  \
  inline Half##2 __float22##word##2_rn(float2 a) { return {a.x, a.y}; }                                \
  inline float2 __##word##22float2(Half##2 a) { return {a.x, a.y}; }                                   \
  inline float __low2float(Half##2 a) { return a.x; }                                                  \
  inline float __high2float(Half##2 a) { return a.y; }                                                 \
  inline Half __low2##word(Half##2 a) { return a.x; }                                                  \
  inline Half __high2##word(Half##2 a) { return a.y; }                                                 \
  inline Half##2 __low2##word##2(Half##2 a) { return {a.x, a.x}; }                                     \
  inline Half##2 __high2##word##2(Half##2 a) { return {a.y, a.y}; }                                    \
  inline Half##2 __lows2##word##2(Half##2 a, Half##2 b) { return {a.x, b.x}; }                         \
  inline Half##2 __highs2##word##2(Half##2 a, Half##2 b) { return {a.y, b.y}; }                        \
  inline Half##2 __lowhigh2highlow(Half##2 a) { return {a.y, a.x}; }                                   \
  inline bool __hisnan(Half a) { return isnan(float(a)); }                                             \
  inline Half##2 __hisnan2(Half##2 a) { return {__hisnan(a.x), __hisnan(a.y)}; }                       \
  inline int __hisinf(Half a) { return isinf(float(a)) ? (float(a) < 0 ? -1 : 1) : 0; }                \
  TFK_DETAIL_ARITHMETIC(Half, add, +) TFK_DETAIL_ARITHMETIC(Half, sub, -)                              \
  TFK_DETAIL_ARITHMETIC(Half, mul, *) TFK_DETAIL_BINARY(Half, __hdiv, __h2div, a / b)                  \
  TFK_DETAIL_BINARY(Half, __hmax, __hmax2, fmax(a, b)) TFK_DETAIL_BINARY(Half, __hmin, __hmin2, fmin(a, b)) \
  TFK_DETAIL_BINARY(Half, __hmax_nan, __hmax2_nan, isunordered(a, b) ? NAN : fmax(a, b))               \
  TFK_DETAIL_BINARY(Half, __hmin_nan, __hmin2_nan, isunordered(a, b) ? NAN : fmin(a, b))               \
  TFK_DETAIL_TERNARY(Half, , sum) TFK_DETAIL_TERNARY(Half, _sat, fmin(fmax(sum, 0), 1))                \
  TFK_DETAIL_TERNARY(Half, _relu, sum < 0 ? 0 : sum)                                                   \
  TFK_DETAIL_UNARY(Half, __hneg, __hneg2, -a) TFK_DETAIL_UNARY(Half, __habs, __habs2, fabs(a))         \
  TFK_DETAIL_COMPARISON(Half, eq, ==) TFK_DETAIL_COMPARISON(Half, ne, !=)                              \
  TFK_DETAIL_COMPARISON(Half, lt, <) TFK_DETAIL_COMPARISON(Half, le, <=)                               \
  TFK_DETAIL_COMPARISON(Half, gt, >) TFK_DETAIL_COMPARISON(Half, ge, >=)                               \
  TFK_DETAIL_MATH(Half, exp, exp(a)) TFK_DETAIL_MATH(Half, exp2, exp2(a))                              \
  TFK_DETAIL_MATH(Half, exp10, exp10(a)) TFK_DETAIL_MATH(Half, log, log(a))                            \
  TFK_DETAIL_MATH(Half, log2, log2(a)) TFK_DETAIL_MATH(Half, log10, log10(a))                          \
  TFK_DETAIL_MATH(Half, sqrt, sqrt(a)) TFK_DETAIL_MATH(Half, rsqrt, 1 / sqrt(a))                       \
  TFK_DETAIL_MATH(Half, rcp, 1 / a) TFK_DETAIL_MATH(Half, sin, sin(a))                                 \
  TFK_DETAIL_MATH(Half, cos, cos(a)) TFK_DETAIL_MATH(Half, tanh, tanh(a))                              \
  TFK_DETAIL_MATH(Half, floor, floor(a)) TFK_DETAIL_MATH(Half, ceil, ceil(a))                          \
  TFK_DETAIL_MATH(Half, trunc, trunc(a)) TFK_DETAIL_MATH(Half, rint, rint(a))
TFK_DETAIL_FUNCTIONS(__half, half, f16)
TFK_DETAIL_FUNCTIONS(__nv_bfloat16, bfloat16, bf16)

#define TFK_DETAIL_OPERATOR(Type, sign, function)                                           \
  inline Type operator sign(Type a, Type b) { return function(a, b); }                      \
  TFK_ALWAYS_INLINE Type& operator sign##=(Type& a, Type b) { return a = function(a, b); }
#define TFK_DETAIL_OPERATORS(Type, two, all, divide)                                        \
  TFK_DETAIL_OPERATOR(Type, +, __hadd##two) TFK_DETAIL_OPERATOR(Type, -, __hsub##two)       \
  TFK_DETAIL_OPERATOR(Type, *, __hmul##two) TFK_DETAIL_OPERATOR(Type, /, divide)            \
  inline Type operator+(Type a) { return a; }                                               \
  inline Type operator-(Type a) { return __hneg##two(a); }                                  \
  inline bool operator==(Type a, Type b) { return all##eq##two(a, b); }                     \
  inline bool operator<(Type a, Type b) { return all##lt##two(a, b); }                      \
  inline bool operator<=(Type a, Type b) { return all##le##two(a, b); }                     \
  inline bool operator>(Type a, Type b) { return all##gt##two(a, b); }                      \
  inline bool operator>=(Type a, Type b) { return all##ge##two(a, b); }
#define TFK_DETAIL_STEP(Half, sign, by)                                                     \
  TFK_ALWAYS_INLINE Half& operator sign(Half& a) { return a += Half(by); }                  \
  TFK_ALWAYS_INLINE Half operator sign(Half& a, int) { Half old = a; return sign a, old; }
#define TFK_DETAIL_SCALAR_OPERATORS(Half)                                                   \
  TFK_DETAIL_OPERATORS(Half, , __h, __hdiv)                                                 \
  TFK_DETAIL_STEP(Half, ++, 1.f) TFK_DETAIL_STEP(Half, --, -1.f)                            \
  inline bool operator!=(Half a, Half b) { return __hneu(a, b); }
#ifndef __CUDA_NO_HALF_OPERATORS__
TFK_DETAIL_SCALAR_OPERATORS(__half)
#endif
#ifndef __CUDA_NO_HALF2_OPERATORS__
TFK_DETAIL_OPERATORS(__half2, 2, __hb, __h2div)
#endif
#ifndef __CUDA_NO_BFLOAT16_OPERATORS__
TFK_DETAIL_SCALAR_OPERATORS(__nv_bfloat16)
#endif
#ifndef __CUDA_NO_BFLOAT162_OPERATORS__
TFK_DETAIL_OPERATORS(__nv_bfloat162, 2, __hb, __h2div)
#endif

#define CUDART_ZERO_FP16 __ushort_as_half(0)
#define CUDART_ONE_FP16 __ushort_as_half(0x3c00)
#define CUDART_MAX_NORMAL_FP16 __ushort_as_half(0x7bff)
#define CUDART_INF_FP16 __ushort_as_half(0x7c00)
#define CUDART_NAN_FP16 __ushort_as_half(0x7fff)
#define CUDART_ZERO_BF16 __ushort_as_bfloat16(0)
#define CUDART_ONE_BF16 __ushort_as_bfloat16(0x3f80)
#define CUDART_MAX_NORMAL_BF16 __ushort_as_bfloat16(0x7f7f)
#define CUDART_INF_BF16 __ushort_as_bfloat16(0x7f80)
#define CUDART_NAN_BF16 __ushort_as_bfloat16(0x7fff)

#ifdef __CUDACC__
#define TFK_DETAIL_ON_DEVICE(Half, word)                                                   \
  TFK_DETAIL_SHUFFLES(Half) TFK_DETAIL_SHUFFLES(Half##2)                                   \
  TFK_DETAIL_IN_SCOPE(atomicAdd, Half, false, __hadd(old, value))                          \
  TFK_DETAIL_IN_SCOPE(atomicAdd, Half##2, false, __hadd2(old, value))                      \
  TFK_DETAIL_INTEGERS(Half, word, int, int) TFK_DETAIL_INTEGERS(Half, word, uint, unsigned) \
  TFK_DETAIL_INTEGERS(Half, word, short, short) TFK_DETAIL_INTEGERS(Half, word, ll, long long) \
  TFK_DETAIL_INTEGERS(Half, word, ushort, unsigned short)
TFK_DETAIL_ON_DEVICE(__half, half)
TFK_DETAIL_ON_DEVICE(__nv_bfloat16, bfloat16)
#endif

// CUDA's 8-bit floats saturate.
#define TFK_DETAIL_FP8(Byte, Ours, largest)                                                        \
  struct Byte {                                                                                    \
    Byte() = default;                                                                              \
    TFK_ALWAYS_INLINE explicit Byte(float a) : __x(::tfk::Ours(fabsf(a) > largest ? copysignf(largest, a) : a).bits) {} \
    TFK_ALWAYS_INLINE explicit operator float() const { return ::tfk::detail::BitCast<::tfk::Ours>(__x); } \
    TFK_ALWAYS_INLINE explicit operator __half() const { return float(*this); }                    \
    TFK_ALWAYS_INLINE explicit operator __nv_bfloat16() const { return float(*this); }             \
    unsigned char __x;                                                                             \
  };
TFK_DETAIL_FP8(__nv_fp8_e4m3, f8_e4m3fn, 448)
TFK_DETAIL_FP8(__nv_fp8_e5m2, f8_e5m2, 57344)
using __nv_fp8_storage_t = unsigned char;
enum __nv_saturation_t { __NV_SATFINITE = 1 };
enum __nv_fp8_interpretation_t { __NV_E4M3, __NV_E5M2 };
inline __nv_fp8_storage_t __nv_cvt_float_to_fp8(float a, __nv_saturation_t, __nv_fp8_interpretation_t kind) {
  return kind == __NV_E4M3 ? __nv_fp8_e4m3(a).__x : __nv_fp8_e5m2(a).__x;
}
inline __half_raw __nv_cvt_fp8_to_halfraw(__nv_fp8_storage_t bits, __nv_fp8_interpretation_t kind) {
  using ::tfk::detail::BitCast;
  return __half(kind == __NV_E4M3 ? float(BitCast<__nv_fp8_e4m3>(bits)) : float(BitCast<__nv_fp8_e5m2>(bits)));
}
// clang-format on

#include <tfk/detail/restore_letters.h>
#endif  // TFK_SIMULATOR_HALVES_H_
