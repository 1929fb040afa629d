#ifndef TVM_FFI_CONTAINER_TUPLE_H_
#define TVM_FFI_CONTAINER_TUPLE_H_

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <tvm/ffi/container/array.h>

namespace tvm::ffi {

/// A fixed number of values, each of its own type. It travels as an array.
template <class... Ts>
class Tuple : public ::tfk::detail::Sequence {
  template <size_t I>
  using Item = typename ::tfk::detail::Nth<I, Ts...>::type;

 public:
  using Sequence::Sequence;
  Tuple() { (Append(Ts()), ...); }
  template <class... Us, ::tfk::detail::Require<sizeof...(Us) == sizeof...(Ts)> = 0,
            ::tfk::detail::Require<(!::tfk::detail::kSame<::tfk::detail::Bare<Us>, Tuple> && ...) &&
                                   (::tfk::detail::kConvertible<Us, Ts> && ...)> = 0>
  Tuple(Us&&... items) {
    (Append<Ts>(static_cast<Us&&>(items)), ...);
  }

  template <size_t I>
  Item<I> get() const {
    return ::tfk::detail::Codec<Item<I>>::Read(At(I));
  }
  template <size_t I>
  void Set(const Item<I>& item) {
    Replace(I, item);
  }
};

template <class... Ts>
Tuple(Ts...) -> Tuple<Ts...>;

}  // namespace tvm::ffi

namespace tfk::detail {

template <class First, class... Rest>
struct TupleCodec {
  static constexpr auto kName =
      Join("tuple[", Codec<First>::kName.text, Join(", ", Codec<Rest>::kName.text).text..., "]");
  static bool Fits(const TVMFFIAny& value, Mismatch& why) {
    if (value.type_index != kTVMFFIArray ||
        tfk_array_cell(value.v_obj)->size != 1 + sizeof...(Rest)) {
      return why.Reject(value, kName.text);
    }
    const TVMFFIAny* items = tfk_array_items(value.v_obj);
    int64_t at = 0;
    return (Codec<First>::Fits(items[0], why) && ... && Codec<Rest>::Fits(items[++at], why)) ||
           why.Within(at);
  }
};

template <class... Ts>
struct Codec<::tvm::ffi::Tuple<Ts...>, EnableIf<(kReadable<Ts> && ...)>> : TupleCodec<Ts...> {
  static ::tvm::ffi::Tuple<Ts...> Read(const TVMFFIAny& value) {
    return ::tvm::ffi::Tuple<Ts...>(Shared(value.v_obj));
  }
  static TVMFFIAny Write(const Sequence& items) { return items.ToValue(); }
};

}  // namespace tfk::detail

// For structured bindings.
namespace std {
template <class T>
struct tuple_size;
template <size_t I, class T>
struct tuple_element;

template <class... Ts>
struct tuple_size<::tvm::ffi::Tuple<Ts...>> {
  static constexpr size_t value = sizeof...(Ts);
};
template <size_t I, class... Ts>
struct tuple_element<I, ::tvm::ffi::Tuple<Ts...>> : ::tfk::detail::Nth<I, Ts...> {};
}  // namespace std

#endif  // TVM_FFI_CONTAINER_TUPLE_H_
