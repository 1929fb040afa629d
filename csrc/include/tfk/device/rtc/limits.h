// std::numeric_limits for NVRTC: of the integers, float, double and the small floats.
#ifndef TFK_DEVICE_RTC_LIMITS_H_
#define TFK_DEVICE_RTC_LIMITS_H_

#include <tfk/device/floats.h>
#include <tfk/device/rtc/constants.h>

namespace std {

// Any other type is an error, where the standard one would give zeros.
template <class T>
struct numeric_limits {
  static_assert(tfk::detail::kIsIntegral<T> || tfk::detail::kIsOneOf<T, float, double>,
                "tfk: std::numeric_limits does not know this type");

 private:
  static constexpr T Pick(double of_float, double of_double) {
    return tfk::detail::kSame<T, float> ? T(of_float) : is_integer ? T() : T(of_double);
  }

 public:
  static constexpr bool is_specialized = true, is_bounded = true;
  static constexpr bool is_integer = tfk::detail::kIsIntegral<T>, is_exact = is_integer;
  static constexpr bool is_signed = tfk::detail::kIsSigned<T>, is_iec559 = !is_integer;
  static constexpr bool has_infinity = is_iec559, has_quiet_NaN = is_iec559;
  static constexpr int radix = 2;
  static constexpr int digits = tfk::detail::kSame<T, bool> ? 1
                                : is_integer                ? 8 * sizeof(T) - is_signed
                                : sizeof(T) == 4            ? FLT_MANT_DIG
                                                            : DBL_MANT_DIG;
  static constexpr int digits10 = (digits - !is_integer) * 301 / 1000;
  static constexpr int max_digits10 = is_integer ? 0 : 2 + digits * 301 / 1000;
  static constexpr int max_exponent = is_integer ? 0 : sizeof(T) == 4 ? FLT_MAX_EXP : DBL_MAX_EXP;
  static constexpr int min_exponent = is_integer ? 0 : 3 - max_exponent;
  static constexpr int max_exponent10 = max_exponent * 301 / 1000;
  static constexpr int min_exponent10 = (min_exponent - 1) * 301 / 1000;

  static constexpr T max() noexcept {
    return is_integer ? T(~0ul >> (64 - digits)) : Pick(FLT_MAX, DBL_MAX);
  }
  static constexpr T lowest() noexcept { return is_signed ? T(-max() - is_integer) : T(); }
  static constexpr T min() noexcept { return is_integer ? lowest() : Pick(FLT_MIN, DBL_MIN); }
  static constexpr T denorm_min() noexcept { return Pick(FLT_TRUE_MIN, DBL_TRUE_MIN); }
  static constexpr T epsilon() noexcept { return Pick(FLT_EPSILON, DBL_EPSILON); }
  static constexpr T round_error() noexcept { return Pick(0.5, 0.5); }
  static constexpr T infinity() noexcept { return Special(0x7f800000, 0x7ff0000000000000); }
  static constexpr T quiet_NaN() noexcept { return Special(0x7fc00000, 0x7ff8000000000000); }

 private:
  static constexpr T Special(uint32_t of_float, uint64_t of_double) {
    if constexpr (is_integer) {
      return T();
    } else if constexpr (sizeof(T) == 4) {
      return __builtin_bit_cast(T, of_float);
    } else {
      return __builtin_bit_cast(T, of_double);
    }
  }
};

template <class T>
struct numeric_limits<const T> : numeric_limits<T> {};

}  // namespace std

#include <tfk/device/float_limits.h>
#endif  // TFK_DEVICE_RTC_LIMITS_H_
