// The C++ types that can be a tensor's element, and their dtypes.
#ifndef TFK_DETAIL_ELEMENTS_H_
#define TFK_DETAIL_ELEMENTS_H_

#include <tfk/abi.h>
#include <tfk/detail/type_name.h>
#include <tfk/floats.h>

namespace tfk::detail {

template <class T, class Part>
inline constexpr bool kIsPairOf = requires {
  requires sizeof(T) == 2 * sizeof(Part);
  requires kSame<decltype(T::x), Part> && kSame<decltype(T::y), Part>;
};

// By name, because declaring these would clash with a user's own `float2` or alias `cutlass`.
template <class T>
constexpr DLDataType DTypeByName() {
  constexpr auto name = NameOfType<T>();
  if (name.Is("cutlass::half_t")) return {kDLFloat, 16, 1};
  if (name.Is("cutlass::bfloat16_t")) return {kDLBfloat, 16, 1};
  if (name.Is("cutlass::float_e4m3_t")) return {kDLFloat8_e4m3fn, 8, 1};
  if (name.Is("cutlass::float_e5m2_t")) return {kDLFloat8_e5m2, 8, 1};
  if (name.Is("cutlass::float_ue8m0_t")) return {kDLFloat8_e8m0fnu, 8, 1};
  if (name.Is("__nv_fp4x2_e2m1") || name.Is("cutlass::Array<cutlass::float_e2m1_t, 2>") ||
      name.Is("cutlass::Array<cutlass::float_e2m1_t, 2, false>")) {
    return {kDLFloat4_e2m1fn, 4, 2};
  }
  // These are cuComplex and cuDoubleComplex.
  if (name.Is("float2") && kIsPairOf<T, float>) return {kDLComplex, 64, 1};
  if (name.Is("double2") && kIsPairOf<T, double>) return {kDLComplex, 128, 1};
  return {};
}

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
  } else if constexpr (kIsOneOf<T, f8_e8m0fnu, __nv_fp8_e8m0>) {
    return {kDLFloat8_e8m0fnu, 8, 1};
  } else if constexpr (kSame<T, f4_e2m1fn_x2>) {
    return {kDLFloat4_e2m1fn, 4, 2};
  } else if constexpr (requires { requires sizeof(T) == 2 * sizeof(Declval<T>().imag()); }) {
    // DLPack's complex numbers are pairs of IEEE floats. A part that we do not know may be one.
    constexpr DLDataType part = DTypeOf<Bare<decltype(Declval<T>().imag())>>();
    if ((part.bits && part.code != kDLFloat) || sizeof(T) > 16) return {};
    return {kDLComplex, uint8_t(8 * sizeof(T)), 1};
  } else if constexpr (requires { T::kTfkPlaceholder; }) {  // See templates.h.
    return T::kTfkPlaceholder;
  } else {
    return DTypeByName<T>();
  }
}

template <class T>
constexpr DLDataType ElementDType() {
  if constexpr (DTypeOf<T>().bits == 0) {
    constexpr bool is_one_fp4 =
        NameOfType<T>().Is("cutlass::float_e2m1_t") || NameOfType<T>().Is("__nv_fp4_e2m1");
    static_assert(!is_one_fp4,
                  "tfk: this fp4 type takes a byte, and a tensor packs two values in one; use "
                  "tfk::f4_e2m1fn_x2, and cast data() for a library that takes packed memory");
    static_assert(is_one_fp4,
                  "tfk: a tensor's element is an integer, bool, float, double, a complex of IEEE "
                  "floats, or tfk::f16, bf16, f8_e4m3fn, f8_e5m2, f8_e8m0fnu or f4_e2m1fn_x2");
  }
  return DTypeOf<T>();
}

}  // namespace tfk::detail
#endif  // TFK_DETAIL_ELEMENTS_H_
