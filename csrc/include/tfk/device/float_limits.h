// std::numeric_limits of the small floats, for host and device. Part of floats.h.
#ifndef TFK_DEVICE_FLOAT_LIMITS_H_
#define TFK_DEVICE_FLOAT_LIMITS_H_

// <limits> would add a tenth to a small build, and libstdc++'s template can be named without it.
#if !defined(__CUDACC_RTC__) && __has_include(<bits/c++config.h>)
#include <bits/c++config.h>
#endif
#if defined(__GLIBCXX__) && !_GLIBCXX_INLINE_VERSION
namespace std {
template <class>
struct numeric_limits;
}
#elif !defined(__CUDACC_RTC__)
#include <limits>
#endif

namespace tfk::detail {

template <int Exponent, int Mantissa, bool Finite, class OfFloat>
struct Limits<SmallFloat<Exponent, Mantissa, Finite>, OfFloat> : OfFloat {
  using Small = SmallFloat<Exponent, Mantissa, Finite>;

  static constexpr bool has_infinity = !Finite, has_signaling_NaN = !Finite;
  static constexpr bool is_iec559 = Mantissa == 10;
  static constexpr int digits = Mantissa + 1;
  static constexpr int digits10 = Mantissa * 301 / 1000, max_digits10 = 2 + digits * 301 / 1000;
  static constexpr int min_exponent = 3 - (1 << (Exponent - 1));
  static constexpr int max_exponent = (1 << (Exponent - 1)) + Finite;
  static constexpr int min_exponent10 = (min_exponent - 1) * 301 / 1000;
  static constexpr int max_exponent10 = max_exponent * 301 / 1000;

  TFK_HOST_DEVICE static constexpr Small min() noexcept { return Of(1u << Mantissa); }
  TFK_HOST_DEVICE static constexpr Small max() noexcept { return Of(Small::kOverflow - 1); }
  TFK_HOST_DEVICE static constexpr Small lowest() noexcept {
    return Of(Small::kOverflow + Small::kMagnitude);
  }
  TFK_HOST_DEVICE static constexpr Small denorm_min() noexcept { return Of(1); }
  TFK_HOST_DEVICE static constexpr Small epsilon() noexcept { return 1.0f / (1 << Mantissa); }
  TFK_HOST_DEVICE static constexpr Small round_error() noexcept { return 0.5f; }
  // With no infinity it is the largest value, so that `-infinity()` still starts a maximum.
  TFK_HOST_DEVICE static constexpr Small infinity() noexcept {
    return Of(Small::kOverflow - Finite);
  }
  TFK_HOST_DEVICE static constexpr Small quiet_NaN() noexcept { return Of(Small::kMagnitude); }
  TFK_HOST_DEVICE static constexpr Small signaling_NaN() noexcept {
    return Of(Small::kOverflow + !Finite);
  }

 private:
  TFK_HOST_DEVICE static constexpr Small Of(uint32_t code) {
    return BitCast<Small>(static_cast<typename Small::Bits>(code));
  }
};

}  // namespace tfk::detail

namespace std {
// The base must depend on a parameter, as <limits> may not have been read yet.
template <int Exponent, int Mantissa, bool Finite>
struct numeric_limits<::tfk::detail::SmallFloat<Exponent, Mantissa, Finite>>
    : ::tfk::detail::Limits<::tfk::detail::SmallFloat<Exponent, Mantissa, Finite>,
                            numeric_limits<::tfk::detail::Conditional<Finite, float, float>>> {};
}  // namespace std

#endif  // TFK_DEVICE_FLOAT_LIMITS_H_
