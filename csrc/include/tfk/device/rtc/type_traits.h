// The common part of <type_traits> for NVRTC.
#ifndef TFK_DEVICE_RTC_TYPE_TRAITS_H_
#define TFK_DEVICE_RTC_TYPE_TRAITS_H_

#include <tfk/device/base.h>

namespace std {

template <class T, T Value>
struct integral_constant {
  using value_type = T;
  using type = integral_constant;
  static constexpr T value = Value;
  constexpr operator T() const noexcept { return Value; }
  constexpr T operator()() const noexcept { return Value; }
};
template <bool Value>
using bool_constant = integral_constant<bool, Value>;
using true_type = bool_constant<true>;
using false_type = bool_constant<false>;

template <class...>
using void_t = void;

template <bool Condition, class Yes, class No>
struct conditional : tfk::detail::Chosen<Condition, Yes, No> {};
template <bool Condition, class Yes, class No>
using conditional_t = typename conditional<Condition, Yes, No>::type;

template <bool Condition, class T = void>
struct enable_if : tfk::detail::Enabled<Condition, T> {};
template <bool Condition, class T = void>
using enable_if_t = typename enable_if<Condition, T>::type;

template <class T>
struct remove_const : tfk::detail::Is<T> {};
template <class T>
struct remove_const<const T> : tfk::detail::Is<T> {};
template <class T>
using remove_const_t = typename remove_const<T>::type;

template <class T>
struct remove_cv : remove_const<T> {};
template <class T>
struct remove_cv<volatile T> : remove_const<T> {};
template <class T>
using remove_cv_t = typename remove_cv<T>::type;

template <class T>
struct remove_reference : tfk::detail::Is<T> {};
template <class T>
struct remove_reference<T&> : tfk::detail::Is<T> {};
template <class T>
struct remove_reference<T&&> : tfk::detail::Is<T> {};
template <class T>
using remove_reference_t = typename remove_reference<T>::type;
template <class T>
using remove_cvref_t = remove_cv_t<remove_reference_t<T>>;

template <class A, class B>
inline constexpr bool is_same_v = tfk::detail::kSame<A, B>;
template <class A, class B>
struct is_same : bool_constant<is_same_v<A, B>> {};

#define TFK_DETAIL_TRAIT(name, ...)             \
  template <class T>                            \
  inline constexpr bool name##_v = __VA_ARGS__; \
  template <class T>                            \
  struct name : bool_constant<name##_v<T>> {};

TFK_DETAIL_TRAIT(is_const, !is_same_v<T, remove_const_t<T>>)
TFK_DETAIL_TRAIT(is_pointer, tfk::detail::kIsPointer<remove_cv_t<T>>)
TFK_DETAIL_TRAIT(is_integral,
                 tfk::detail::kIsIntegral<remove_cv_t<T>> || is_same_v<remove_cv_t<T>, char8_t>)
TFK_DETAIL_TRAIT(is_floating_point, tfk::detail::kIsFloatingPoint<remove_cv_t<T>>)
TFK_DETAIL_TRAIT(is_arithmetic, is_integral_v<T> || is_floating_point_v<T>)
TFK_DETAIL_TRAIT(is_signed, tfk::detail::kIsSigned<conditional_t<is_arithmetic_v<T>, T, unsigned>>)
TFK_DETAIL_TRAIT(is_unsigned, is_arithmetic_v<T> && !is_signed_v<T>)
TFK_DETAIL_TRAIT(is_trivially_copyable, __is_trivially_copyable(T))

#undef TFK_DETAIL_TRAIT

}  // namespace std
#endif  // TFK_DEVICE_RTC_TYPE_TRAITS_H_
