// The C++ types that can be a tensor's element, and their dtypes.
#ifndef TFK_DETAIL_ELEMENTS_H_
#define TFK_DETAIL_ELEMENTS_H_

#include <tfk/abi.h>
#include <tfk/floats.h>

namespace tfk::detail {

// It has no bits if T is no element. T may be any type, even an incomplete one.
template <class T>
constexpr DLDataType DTypeOf() {
  if constexpr (kSame<T, bool>) {
    return {kDLBool, 8, 1};
  } else if constexpr (kIsIntegral<T>) {
    return {kIsSigned<T> ? kDLInt : kDLUInt, 8 * sizeof(T), 1};
  } else if constexpr (kIsOneOf<T, float, double>) {
    return {kDLFloat, 8 * sizeof(T), 1};
  } else if constexpr (kIsOneOf<T, f16, __half>) {
    return {kDLFloat, 16, 1};
  } else if constexpr (kIsOneOf<T, bf16, __nv_bfloat16>) {
    return {kDLBfloat, 16, 1};
  } else if constexpr (kIsOneOf<T, f8_e4m3fn, __nv_fp8_e4m3>) {
    return {kDLFloat8_e4m3fn, 8, 1};
  } else if constexpr (kIsOneOf<T, f8_e5m2, __nv_fp8_e5m2>) {
    return {kDLFloat8_e5m2, 8, 1};
  } else if constexpr (requires(T number) { requires sizeof(T) == 2 * sizeof(number.imag()); }) {
    return {kDLComplex, 8 * sizeof(T), 1};
  } else if constexpr (requires { T::kTfkPlaceholder; }) {  // See templates.h.
    return T::kTfkPlaceholder;
  } else {
    return {};
  }
}

template <class T>
constexpr DLDataType ElementDType() {
  static_assert(DTypeOf<T>().bits != 0,
                "tfk: a tensor's element is an integer, bool, float, double, a complex, or "
                "tfk::f16, bf16, f8_e4m3fn or f8_e5m2");
  return DTypeOf<T>();
}

}  // namespace tfk::detail
#endif  // TFK_DETAIL_ELEMENTS_H_
