// CUDA's math functions that libm lacks. Part of cuda.h. The fast ones are simply the exact ones.
#ifndef TFK_SIMULATOR_MATH_H_
#define TFK_SIMULATOR_MATH_H_

#include <fenv.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>

namespace tfk::detail::sim {

// `volatile` keeps the operation between the two changes of mode.
template <class Result, class Value, class Operation>
Result Rounded(int mode, Operation operation, Value a, Value b = 0, Value c = 0) {
  if (mode == FE_TONEAREST) return operation(a, b, c);
  volatile Value first = a, second = b, third = c;
  fesetround(mode);
  volatile Result result = operation(first, second, third);
  fesetround(FE_TONEAREST);
  return result;
}

// A GPU saturates. Of NaN it makes 0, except from a double or into 64 bits.
template <class Integer, class Real>
Integer Saturated(Real value) {
  constexpr Integer kTop = Integer(1ull << (8 * sizeof(Integer) - 1));
  constexpr Integer kLeast = kTop < 0 ? kTop : 0, kMost = ~kLeast;
  if (value != value) return sizeof(Real) == 8 || sizeof(Integer) == 8 ? kTop : 0;
  return value <= Real(kLeast) ? kLeast : value >= Real(kMost) ? kMost : Integer(value);
}

// By Newton's method on erf, or on erfc where that has the precision.
inline double InverseErfc(double tail) {
  if (!(tail > 0 && tail < 2)) return tail == 0 ? INFINITY : tail == 2 ? -INFINITY : NAN;
  if (tail > 1) return -InverseErfc(2 - tail);
  double x = sqrt(-log(tail));
  for (int step = 0; step < 12; ++step) {
    x += log(erfc(x) / tail) * erfc(x) * exp(x * x) / M_2_SQRTPI;
  }
  return x;
}

}  // namespace tfk::detail::sim

// clang-format off
#define TFK_DETAIL_REAL(name, result)                          \
  inline double name(double x) { return result; }              \
  inline float name##f(float x) { return name(double(x)); }    \
  inline float name(float x) { return name(double(x)); }
#if !__GLIBC_PREREQ(2, 42)
TFK_DETAIL_REAL(rsqrt, 1 / sqrt(x))
#endif
#if !__GLIBC_PREREQ(2, 41)
TFK_DETAIL_REAL(sinpi, x == floor(x) ? copysign(0, x) : sin(M_PI * remainder(x, 2)))
TFK_DETAIL_REAL(cospi, sinpi(0.5 - fabs(remainder(x, 2))))
#endif
TFK_DETAIL_REAL(rcbrt, 1 / cbrt(x))
TFK_DETAIL_REAL(normcdf, erfc(-x * M_SQRT1_2) / 2)
TFK_DETAIL_REAL(erfcinv, ::tfk::detail::sim::InverseErfc(x))
TFK_DETAIL_REAL(erfinv, fabs(x) < 1e-8 ? x / M_2_SQRTPI : copysign(erfcinv(1 - fabs(x)), x))
TFK_DETAIL_REAL(normcdfinv, -M_SQRT2 * erfcinv(2 * x))
#undef TFK_DETAIL_REAL
TFK_ALWAYS_INLINE void sincospi(double x, double* sine, double* cosine) { *sine = sinpi(x), *cosine = cospi(x); }
TFK_ALWAYS_INLINE void sincospif(float x, float* sine, float* cosine) { *sine = sinpif(x), *cosine = cospif(x); }
inline float rhypotf(float x, float y) { return 1 / hypotf(x, y); }
inline float norm3df(float x, float y, float z) { return hypot(hypot(double(x), double(y)), double(z)); }
inline float fdividef(float x, float y) { return x / y; }
inline float __fdividef(float x, float y) { return x / y; }
inline float __saturatef(float x) { return x > 0 ? fminf(x, 1) : 0; }
inline float __frsqrt_rn(float x) { return rsqrtf(x); }

// glibc declares these names, and does not define them.
#define __expf expf
#define __exp10f exp10f
#define __logf logf
#define __log2f log2f
#define __log10f log10f
#define __powf powf
#define __sinf sinf
#define __cosf cosf
#define __tanf tanf
#define __tanhf tanhf
#define __sincosf sincosf

#define TFK_DETAIL_ROUNDED(name, Result, Value, mode, result, parameters, ...)                 \
  template <class = void> /* So that the compiler skips those that are not used. */            \
  Result name parameters {                                                                     \
    auto operation = []([[maybe_unused]] Value a, [[maybe_unused]] Value b, [[maybe_unused]] Value c) { return Result(result); }; \
    return ::tfk::detail::sim::Rounded<Result, Value>(mode, operation, __VA_ARGS__);           \
  }
#define TFK_DETAIL_ARITHMETIC(letter, fma_name, Real, suffix, mode)                                      \
  TFK_DETAIL_ROUNDED(__##letter##add##suffix, Real, Real, mode, a + b, (Real x, Real y), x, y)           \
  TFK_DETAIL_ROUNDED(__##letter##sub##suffix, Real, Real, mode, a - b, (Real x, Real y), x, y)           \
  TFK_DETAIL_ROUNDED(__##letter##mul##suffix, Real, Real, mode, a * b, (Real x, Real y), x, y)           \
  TFK_DETAIL_ROUNDED(__##letter##div##suffix, Real, Real, mode, a / b, (Real x, Real y), x, y)           \
  TFK_DETAIL_ROUNDED(__##letter##rcp##suffix, Real, Real, mode, 1 / a, (Real x), x)                      \
  TFK_DETAIL_ROUNDED(__##letter##sqrt##suffix, Real, Real, mode, sqrt(a), (Real x), x)                   \
  TFK_DETAIL_ROUNDED(fma_name##suffix, Real, Real, mode, fma(a, b, c), (Real x, Real y, Real z), x, y, z)
#define TFK_DETAIL_CONVERSIONS(name, Integer, suffix, mode, to_whole)                                             \
  inline Integer __float2##name##suffix(float x) { return ::tfk::detail::sim::Saturated<Integer>(to_whole(x)); }  \
  inline Integer __double2##name##suffix(double x) { return ::tfk::detail::sim::Saturated<Integer>(to_whole(x)); } \
  TFK_DETAIL_ROUNDED(__##name##2float##suffix, float, Integer, mode, a, (Integer x), x)                           \
  TFK_DETAIL_ROUNDED(__##name##2double##suffix, double, Integer, mode, a, (Integer x), x)
#define TFK_DETAIL_MODE(suffix, mode, to_whole)                                    \
  TFK_DETAIL_ARITHMETIC(f, __fmaf, float, suffix, mode)                            \
  TFK_DETAIL_ARITHMETIC(d, __fma, double, suffix, mode)                            \
  TFK_DETAIL_ROUNDED(__double2float##suffix, float, double, mode, a, (double x), x) \
  TFK_DETAIL_CONVERSIONS(int, int, suffix, mode, to_whole)                         \
  TFK_DETAIL_CONVERSIONS(uint, unsigned, suffix, mode, to_whole)                   \
  TFK_DETAIL_CONVERSIONS(ll, long long, suffix, mode, to_whole)                    \
  TFK_DETAIL_CONVERSIONS(ull, unsigned long long, suffix, mode, to_whole)
TFK_DETAIL_MODE(_rn, FE_TONEAREST, rint)
TFK_DETAIL_MODE(_rz, FE_TOWARDZERO, trunc)
TFK_DETAIL_MODE(_ru, FE_UPWARD, ceil)
TFK_DETAIL_MODE(_rd, FE_DOWNWARD, floor)
#undef TFK_DETAIL_MODE
#undef TFK_DETAIL_CONVERSIONS
#undef TFK_DETAIL_ARITHMETIC
#undef TFK_DETAIL_ROUNDED

#define TFK_DETAIL_AS(name, To, From) \
  TFK_ALWAYS_INLINE To name(From x) { return __builtin_bit_cast(To, x); }
TFK_DETAIL_AS(__float_as_int, int, float) TFK_DETAIL_AS(__int_as_float, float, int)
TFK_DETAIL_AS(__float_as_uint, unsigned, float) TFK_DETAIL_AS(__uint_as_float, float, unsigned)
TFK_DETAIL_AS(__double_as_longlong, long long, double) TFK_DETAIL_AS(__longlong_as_double, double, long long)
#undef TFK_DETAIL_AS
inline int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
inline int __double2loint(double x) { return __double_as_longlong(x); }
inline double __hiloint2double(int high, int low) { return __longlong_as_double(uint64_t(high) << 32 | unsigned(low)); }

// The usual arithmetic conversions apply, and a NaN loses.
#define TFK_DETAIL_EXTREMES(Result, Left, Right)                                                         \
  constexpr Result min(Left a, Right b) { return (Result)b < (Result)a || a != a ? (Result)b : (Result)a; } \
  constexpr Result max(Left a, Right b) { return (Result)b > (Result)a || a != a ? (Result)b : (Result)a; }
#define TFK_DETAIL_MIXED(Narrow, Wide)                                              \
  TFK_DETAIL_EXTREMES(Narrow, Narrow, Narrow) TFK_DETAIL_EXTREMES(Wide, Wide, Wide) \
  TFK_DETAIL_EXTREMES(Wide, Narrow, Wide) TFK_DETAIL_EXTREMES(Wide, Wide, Narrow)
TFK_DETAIL_MIXED(int, unsigned) TFK_DETAIL_MIXED(long, unsigned long)
TFK_DETAIL_MIXED(long long, unsigned long long) TFK_DETAIL_MIXED(float, double)
#undef TFK_DETAIL_MIXED
#undef TFK_DETAIL_EXTREMES
inline unsigned umin(unsigned a, unsigned b) { return min(a, b); }
inline unsigned umax(unsigned a, unsigned b) { return max(a, b); }
inline long long llmin(long long a, long long b) { return min(a, b); }
inline long long llmax(long long a, long long b) { return max(a, b); }

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __mul24(int a, int b) { return (a << 8 >> 8) * (b << 8 >> 8); }
inline unsigned __umul24(unsigned a, unsigned b) { return (a & 0xffffff) * (b & 0xffffff); }
inline int __mulhi(int a, int b) { return int64_t{a} * b >> 32; }
inline unsigned __umulhi(unsigned a, unsigned b) { return uint64_t{a} * b >> 32; }
inline long long __mul64hi(long long a, long long b) { return __int128(a) * b >> 64; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) { return __uint128_t(a) * b >> 64; }
inline int __hadd(int a, int b) { return (int64_t{a} + b) >> 1; }
inline int __rhadd(int a, int b) { return (int64_t{a} + b + 1) >> 1; }
inline unsigned __uhadd(unsigned a, unsigned b) { return (uint64_t{a} + b) >> 1; }
inline unsigned __sad(int a, int b, unsigned sum) { return sum + labs(long{a} - b); }
inline unsigned __usad(unsigned a, unsigned b, unsigned sum) { return sum + labs(long{a} - b); }
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned by) { return (uint64_t{high} << 32 | low) << by % 32 >> 32; }
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned by) { return (uint64_t{high} << 32 | low) >> by % 32; }
// clang-format on

inline unsigned long long __brevll(unsigned long long x) {
  unsigned long long reversed = 0;
  for (int bit = 0; bit < 64; ++bit) reversed |= (x >> bit & 1) << (63 - bit);
  return reversed;
}
inline unsigned __brev(unsigned x) { return __brevll(x) >> 32; }

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  unsigned picked = 0;
  for (int byte = 0; byte < 4; ++byte) {
    picked |= ((uint64_t{high} << 32 | low) >> 8 * (selector >> 4 * byte & 7) & 255) << 8 * byte;
  }
  return picked;
}

inline int __dp4a(int a, int b, int sum) {
  for (int bit = 0; bit < 32; bit += 8) sum += int8_t(a >> bit) * int8_t(b >> bit);
  return sum;
}
inline int __dp4a(char4 a, char4 b, int sum) {
  return sum + a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
}
inline unsigned __dp4a(unsigned a, unsigned b, unsigned sum) {
  for (int bit = 0; bit < 32; bit += 8) sum += uint8_t(a >> bit) * uint8_t(b >> bit);
  return sum;
}

// Each works on the bytes (4) or the halves (2) of two words.
// clang-format off
#define TFK_DETAIL_PACKED(name, Item, result)                                  \
  template <class = void>                                                      \
  unsigned name(unsigned left, unsigned right) {                               \
    constexpr int kBits = 8 * sizeof(Item), kOnes = (1 << kBits) - 1;          \
    [[maybe_unused]] constexpr int kMost = Item(-1) < 0 ? kOnes / 2 : kOnes;   \
    unsigned packed = 0;                                                       \
    for (int bit = 0; bit < 32; bit += kBits) {                                \
      int a = Item(left >> bit), b = Item(right >> bit);                       \
      packed |= unsigned((result) & kOnes) << bit;                             \
    }                                                                          \
    return packed;                                                             \
  }
#define TFK_DETAIL_OF_SIGN(sign, count, Item)                                                 \
  TFK_DETAIL_PACKED(__vadd##sign##s##count, Item, min(max(a + b, kMost - kOnes), kMost))      \
  TFK_DETAIL_PACKED(__vsub##sign##s##count, Item, min(max(a - b, kMost - kOnes), kMost))      \
  TFK_DETAIL_PACKED(__vmax##sign##count, Item, max(a, b))                                     \
  TFK_DETAIL_PACKED(__vmin##sign##count, Item, min(a, b))                                     \
  TFK_DETAIL_PACKED(__vabsdiff##sign##count, Item, abs(a - b))
#define TFK_DETAIL_OF_COUNT(count, Signed, Unsigned)                                          \
  TFK_DETAIL_OF_SIGN(s, count, Signed) TFK_DETAIL_OF_SIGN(u, count, Unsigned)                 \
  TFK_DETAIL_PACKED(__vadd##count, Unsigned, a + b) TFK_DETAIL_PACKED(__vsub##count, Unsigned, a - b) \
  TFK_DETAIL_PACKED(__vcmpeq##count, Unsigned, -(a == b)) TFK_DETAIL_PACKED(__vcmpne##count, Unsigned, -(a != b))
TFK_DETAIL_OF_COUNT(4, int8_t, uint8_t)
TFK_DETAIL_OF_COUNT(2, int16_t, uint16_t)
#undef TFK_DETAIL_OF_COUNT
#undef TFK_DETAIL_OF_SIGN
#undef TFK_DETAIL_PACKED
// clang-format on

// math_constants.h
#define CUDART_INF_F __builtin_inff()
#define CUDART_NAN_F __builtin_nanf("")
#define CUDART_INF __builtin_inf()
#define CUDART_NAN __builtin_nan("")
#define CUDART_MAX_NORMAL_F __FLT_MAX__
#define CUDART_PI M_PI
#define CUDART_PI_F float(M_PI)
#define CUDART_L2E_F float(M_LOG2E)
#define CUDART_LN2_F float(M_LN2)
#define CUDART_SQRT_HALF_F float(M_SQRT1_2)
#define CUDART_SQRT_TWO_F float(M_SQRT2)

#endif  // TFK_SIMULATOR_MATH_H_
