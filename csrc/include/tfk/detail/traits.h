// Standard-library types are recognised by their members, so that a source which uses none of
// them does not pay for their headers.
#ifndef TFK_DETAIL_TRAITS_H_
#define TFK_DETAIL_TRAITS_H_

#include <tfk/detail/type_traits.h>

namespace tfk::detail {

template <bool Condition>
using Require = EnableIf<Condition, int>;

template <class T>
inline constexpr bool kNever = false;

template <class T, class = void>
inline constexpr bool kIsStringLike = false;
template <class T>
inline constexpr bool
    kIsStringLike<T, Void<typename T::traits_type, decltype(Declval<const T&>().data())>> =
        kSame<decltype(Declval<const T&>().data()), const char*>;

// std::string, as opposed to std::string_view.
template <class T, class = void>
inline constexpr bool kOwnsString = false;
template <class T>
inline constexpr bool kOwnsString<T, Void<typename T::allocator_type>> = kIsStringLike<T>;

template <class T, class = void>
inline constexpr bool kIsVectorLike = false;
template <class T>
inline constexpr bool
    kIsVectorLike<T, Void<typename T::allocator_type, decltype(Declval<T&>().reserve(0)),
                          decltype(Declval<T&>().pop_back())>> = !kIsStringLike<T>;

template <class T, class = void>
inline constexpr bool kIsOptionalLike = false;
template <class T>
inline constexpr bool
    kIsOptionalLike<T, Void<typename T::value_type, decltype(Declval<T&>().has_value()),
                            decltype(Declval<T&>().reset())>> = true;

template <class T>
using IteratorValue = Bare<decltype(*++Declval<T&>())>;

template <int I>
struct Index {};

template <int... I>
struct Indices {};

template <int N, int... I>
struct CountTo : CountTo<N - 1, N - 1, I...> {};
template <int... I>
struct CountTo<0, I...> {
  using type = Indices<I...>;
};

template <int N>
using IndicesTo = typename CountTo<N>::type;

template <int I, class First, class... Rest>
struct Nth : Nth<I - 1, Rest...> {};
template <class First, class... Rest>
struct Nth<0, First, Rest...> {
  using type = First;
};

// Text that is put together at compile time.
template <size_t N>
struct Literal {
  char text[N];
};

template <size_t... N>
constexpr auto Join(const char (&... parts)[N]) {
  Literal<((N - 1) + ... + 1)> joined = {};
  const char* list[] = {parts...};
  size_t at = 0;
  for (const char* part : list) {
    while (*part) joined.text[at++] = *part++;
  }
  return joined;
}

}  // namespace tfk::detail
#endif  // TFK_DETAIL_TRAITS_H_
