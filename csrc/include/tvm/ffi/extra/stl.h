// std::tuple, pair, array, map, unordered_map, variant and function as parameters and results.
// std::string, std::optional and std::vector cross without this header, which includes them for
// sources that count on it.
#ifndef TVM_FFI_EXTRA_STL_H_
#define TVM_FFI_EXTRA_STL_H_

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <tvm/ffi/container/tuple.h>

#include <array>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

// The loader, which sets this macro, adds each of these only to a source that uses it.
#ifndef TFK_PREBUILT_SUPPORT
#include <tfk/detail/function.h>
#include <tfk/detail/std_variant.h>
#include <tvm/ffi/container/map.h>

#include <functional>
#include <map>
#include <unordered_map>
#endif

namespace tfk::detail {

template <class T, class = IndicesTo<std::tuple_size_v<T>>>
struct StdTupleCodec;

template <class T, int... I>
struct StdTupleCodec<T, Indices<I...>> : TupleCodec<std::tuple_element_t<I, T>...> {
  static T Read(const TVMFFIAny& value) {
    return T{Codec<std::tuple_element_t<I, T>>::Read(tfk_array_items(value.v_obj)[I])...};
  }
  static TVMFFIAny Write(const T& tuple) {
    Sequence items;
    (items.Append(std::get<I>(tuple)), ...);
    return items.ToValue();
  }
};

template <class... Ts>
struct Codec<std::tuple<Ts...>> : StdTupleCodec<std::tuple<Ts...>> {};
template <class A, class B>
struct Codec<std::pair<A, B>, EnableIf<kReadable<A> && kReadable<B>>>
    : StdTupleCodec<std::pair<A, B>> {};
template <class T, size_t N>
struct Codec<std::array<T, N>> : StdTupleCodec<std::array<T, N>> {};

}  // namespace tfk::detail
#endif  // TVM_FFI_EXTRA_STL_H_
