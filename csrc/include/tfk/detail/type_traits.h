// The few type traits that these headers need. <type_traits> itself takes the compiler longer to
// read than a small kernel takes to optimise.
#ifndef TFK_DETAIL_TYPE_TRAITS_H_
#define TFK_DETAIL_TYPE_TRAITS_H_

#ifndef __CUDACC_RTC__
#include <stddef.h>
#endif

namespace tfk::detail {

template <class T>
struct Is {
  using type = T;
};

// As a parameter's type, it keeps T from being deduced.
template <class T>
using Identity = typename Is<T>::type;

template <class...>
using Void = void;

template <class T>
T&& Declval();

template <bool Condition, class T>
struct Enabled {};
template <class T>
struct Enabled<true, T> : Is<T> {};
template <bool Condition, class T = void>
using EnableIf = typename Enabled<Condition, T>::type;

template <bool Condition, class Yes, class No>
struct Chosen : Is<No> {};
template <class Yes, class No>
struct Chosen<true, Yes, No> : Is<Yes> {};
template <bool Condition, class Yes, class No>
using Conditional = typename Chosen<Condition, Yes, No>::type;

template <class T>
struct Stripped : Is<T> {};
template <class T>
struct Stripped<const T> : Is<T> {};
template <class T>
struct Stripped<T&> : Stripped<T> {};
template <class T>
struct Stripped<T&&> : Stripped<T> {};

// Without reference or const.
template <class T>
using Bare = typename Stripped<T>::type;

template <class A, class B>
inline constexpr bool kSame = false;
template <class T>
inline constexpr bool kSame<T, T> = true;

template <class T, class... Others>
inline constexpr bool kIsOneOf = (kSame<T, Others> || ...);

template <class T>
void Accept(T);
template <class From, class To, class = void>
inline constexpr bool kConvertible = false;
template <class From, class To>
inline constexpr bool kConvertible<From, To, decltype(Accept<To>(Declval<From>()))> = true;

template <class T>
struct Pointee : Is<T> {};
template <class T>
struct Pointee<T*> : Is<T> {};
template <class T>
inline constexpr bool kIsPointer = !kSame<typename Pointee<T>::type, T>;

template <class T>
inline constexpr bool kIsNull = kSame<T, decltype(nullptr)>;

template <class T>
inline constexpr bool kIsIntegral =
    kIsOneOf<T, bool, char, signed char, unsigned char, short, unsigned short, int, unsigned, long,
             unsigned long, long long, unsigned long long, wchar_t, char16_t, char32_t>;
template <class T>
inline constexpr bool kIsIntegral<volatile T> = kIsIntegral<T>;
template <class T>
inline constexpr bool kIsFloatingPoint = kIsOneOf<T, float, double, long double>;
template <class T>
inline constexpr bool kIsArithmetic = kIsIntegral<T> || kIsFloatingPoint<T>;

// Of an integer type.
template <class T>
inline constexpr bool kIsSigned = T(-1) < T(1);

template <class T>
struct CArray {
  using Item = T;
  static constexpr int kRank = 0;
};
template <class T, size_t N>
struct CArray<T[N]> {
  using Item = typename CArray<T>::Item;
  static constexpr int kRank = CArray<T>::kRank + 1;
};

}  // namespace tfk::detail
#endif  // TFK_DETAIL_TYPE_TRAITS_H_
