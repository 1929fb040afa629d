// A bool, an integer or a float, whichever it was made from.
#pragma once

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <c10/core/ScalarType.h>

namespace c10 {

class Scalar {
 public:
  Scalar() : Scalar(0) {}
  template <class T, ::tfk::aten::Require<::tfk::aten::kIsArithmetic<T>> = 0>
  Scalar(T number) : value_(::tfk::aten::Codec<T>::Write(number)) {}
  template <class Format>
  Scalar(ReducedFloat<Format> number) : Scalar(float(number)) {}

  bool isBoolean() const { return value_.type_index == kTVMFFIBool; }
  bool isFloatingPoint() const { return value_.type_index == kTVMFFIFloat; }
  bool isIntegral(bool include_bool) const {
    return value_.type_index == kTVMFFIInt || (include_bool && isBoolean());
  }

  template <class T>
  T to() const {
    if (!Fits<T>()) {
      ::tfk::aten::Fail("RuntimeError", "value cannot be converted to type %s without overflow",
                        toString(CppTypeToScalarType<T>::value));
    }
    if (isFloatingPoint()) return static_cast<T>(value_.v_float64);
    return value_.zero_padding == kTFKUnsigned ? static_cast<T>(value_.v_uint64)
                                               : static_cast<T>(value_.v_int64);
  }
  bool toBool() const { return to<bool>(); }
  int toInt() const { return to<int>(); }
  int64_t toLong() const { return to<int64_t>(); }
  float toFloat() const { return to<float>(); }
  double toDouble() const { return to<double>(); }

 private:
  friend struct ::tfk::aten::Codec<Scalar>;

  double Number() const { return ::tfk::aten::Codec<double>::Read(value_); }

  template <class T>
  bool Fits() const {
    using namespace ::tfk::aten;
    double number = Number();
    if constexpr (kIsOneOf<T, bool, double>) {
      return true;
    } else if constexpr (kIsIntegral<T>) {
      constexpr uint64_t kMost = ~uint64_t{0} >> (64 - 8 * sizeof(T) + kIsSigned<T>);
      if (isFloatingPoint()) {
        return number >= (kIsSigned<T> ? -1 - double(kMost) : 0) && number <= double(kMost) &&
               number < 1 + double(kMost);
      }
      // torch lets a negative integer wrap into an unsigned type.
      return number < 0 ? 0 - value_.v_uint64 <= kMost + kIsSigned<T> : value_.v_uint64 <= kMost;
    } else {
      double most = kSame<T, Half> ? 65504 : kSame<T, BFloat16> ? 0x1.fep127 : FLT_MAX;
      return !__builtin_isfinite(number) || __builtin_fabs(number) <= most;
    }
  }

  TVMFFIAny value_;
};

}  // namespace c10

namespace tfk::detail {

template <>
struct Codec<c10::Scalar> : Codec<double> {
  static c10::Scalar Read(const TVMFFIAny& value) {
    c10::Scalar scalar;
    scalar.value_ = value;
    return scalar;
  }
  static TVMFFIAny Write(const c10::Scalar& scalar) { return scalar.value_; }
};

}  // namespace tfk::detail
