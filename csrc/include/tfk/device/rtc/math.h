// <cmath> for NVRTC. It has the functions for float and for double, though not in std, and lacks
// the overloads that take integers or mixed types as double.
#ifndef TFK_DEVICE_RTC_MATH_H_
#define TFK_DEVICE_RTC_MATH_H_

#include <tfk/device/base.h>
#include <tfk/device/rtc/constants.h>

namespace tfk::detail {
template <class... Numbers>
concept Widened = (kIsArithmetic<Numbers> && ...) && !(kSame<Numbers, float> && ...) &&
                  !(kSame<Numbers, double> && ...);
}

// NVRTC's pow(float, int) gives a float, and its tests give an int, where C++ and nvcc give a
// double and a bool. No overload can hide those, so the names are taken over.
inline float __std_pow(float x, float y) { return powf(x, y); }
inline double __std_pow(double x, double y) { return pow(x, y); }
#define TFK_DETAIL_TEST(name)                           \
  inline bool __std_##name(float x) { return name(x); } \
  inline bool __std_##name(double x) { return name(x); }
TFK_DETAIL_TEST(isfinite);
TFK_DETAIL_TEST(isinf);
TFK_DETAIL_TEST(isnan);
TFK_DETAIL_TEST(signbit);
#define pow __std_pow
#define isfinite __std_isfinite
#define isinf __std_isinf
#define isnan __std_isnan
#define signbit __std_signbit

#define TFK_DETAIL_WIDEN(name)                \
  template <class... Numbers>                 \
    requires tfk::detail::Widened<Numbers...> \
  auto name(Numbers... numbers) {             \
    return name(double(numbers)...);          \
  }                                           \
  namespace std {                             \
  using ::name;                               \
  }
#define TFK_DETAIL_MATH(name) \
  TFK_DETAIL_WIDEN(name) namespace std { using ::name##f; }

// clang-format off
TFK_DETAIL_MATH(acos); TFK_DETAIL_MATH(acosh); TFK_DETAIL_MATH(asin); TFK_DETAIL_MATH(asinh);
TFK_DETAIL_MATH(atan); TFK_DETAIL_MATH(atan2); TFK_DETAIL_MATH(atanh); TFK_DETAIL_MATH(cbrt);
TFK_DETAIL_MATH(ceil); TFK_DETAIL_MATH(copysign); TFK_DETAIL_MATH(cos); TFK_DETAIL_MATH(cosh);
TFK_DETAIL_MATH(erf); TFK_DETAIL_MATH(erfc); TFK_DETAIL_MATH(exp); TFK_DETAIL_MATH(exp2);
TFK_DETAIL_MATH(expm1); TFK_DETAIL_MATH(fabs); TFK_DETAIL_MATH(fdim); TFK_DETAIL_MATH(floor);
TFK_DETAIL_MATH(fma); TFK_DETAIL_MATH(fmax); TFK_DETAIL_MATH(fmin); TFK_DETAIL_MATH(fmod);
TFK_DETAIL_MATH(hypot); TFK_DETAIL_MATH(ilogb); TFK_DETAIL_MATH(lgamma); TFK_DETAIL_MATH(llrint);
TFK_DETAIL_MATH(llround); TFK_DETAIL_MATH(log); TFK_DETAIL_MATH(log10); TFK_DETAIL_MATH(log1p);
TFK_DETAIL_MATH(log2); TFK_DETAIL_MATH(logb); TFK_DETAIL_MATH(lrint); TFK_DETAIL_MATH(lround);
TFK_DETAIL_MATH(nearbyint); TFK_DETAIL_MATH(nextafter); TFK_DETAIL_MATH(pow);
TFK_DETAIL_MATH(remainder); TFK_DETAIL_MATH(rint); TFK_DETAIL_MATH(round); TFK_DETAIL_MATH(sin);
TFK_DETAIL_MATH(sinh); TFK_DETAIL_MATH(sqrt); TFK_DETAIL_MATH(tan); TFK_DETAIL_MATH(tanh);
TFK_DETAIL_MATH(tgamma); TFK_DETAIL_MATH(trunc); TFK_DETAIL_WIDEN(isfinite);
TFK_DETAIL_WIDEN(isinf); TFK_DETAIL_WIDEN(isnan); TFK_DETAIL_WIDEN(signbit);
// clang-format on

#undef TFK_DETAIL_MATH
#undef TFK_DETAIL_TEST
#undef TFK_DETAIL_WIDEN

namespace std {
using ::abs, ::labs, ::llabs, ::nan, ::nanf;
using ::frexp, ::frexpf, ::ldexp, ::ldexpf, ::modf, ::modff, ::remquo, ::remquof;
using ::scalbln, ::scalblnf, ::scalbn, ::scalbnf;
}  // namespace std

#endif  // TFK_DEVICE_RTC_MATH_H_
