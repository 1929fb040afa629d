// Variant, and how an argument chooses among alternatives.
#ifndef TVM_FFI_CONTAINER_VARIANT_H_
#define TVM_FFI_CONTAINER_VARIANT_H_

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <tfk/detail/hide_letters.h>

#include <tvm/ffi/container/tuple.h>

#include <optional>
#include <utility>

namespace tfk::detail {

template <class T, class = void>
inline constexpr bool kIsMapping = false;
template <class T>
inline constexpr bool kIsMapping<T, Void<typename T::mapped_type>> = true;

template <class T>
inline constexpr bool kIsArray = kIsVectorLike<T>;
template <class T>
inline constexpr bool kIsArray<::tvm::ffi::Array<T>> = true;

template <class T>
bool IsExactly(const TVMFFIAny& value);

template <class... Ts>
bool AreTupleItemsExact(const TupleCodec<Ts...>*, const TVMFFIAny& value) {
  const TVMFFIAny* item = tfk_array_items(value.v_obj);
  return (IsExactly<Ts>(*item++) && ...);
}
inline bool AreTupleItemsExact(const void*, const TVMFFIAny&) { return true; }

// Of a value that fits T: whether it does so with no rounding, and no conversion of a number, a
// dtype or bytes.
template <class T>
struct Unconverted {
  static bool Is(const TVMFFIAny& value) {
    if constexpr (kSame<T, float> || __is_base_of(Codec<float>, Codec<T>)) {
      return value.type_index == kTVMFFIFloat && float(Codec<T>::Read(value)) == value.v_float64;
    } else if constexpr (kIsArithmetic<T> || __is_enum(T) || kSame<T, DLDataType>) {
      return value.type_index == Codec<T>::Write(T()).type_index;
    } else if constexpr (kIsStringLike<T>) {
      return IsStr(value);
    } else if constexpr (kIsOptionalLike<T>) {
      return value.type_index == kTVMFFINone || IsExactly<typename T::value_type>(value);
    } else if constexpr (kIsArray<T>) {
      return ItemsAre<typename T::value_type>(value, 0, 1);
    } else if constexpr (kIsMapping<T>) {
      return ItemsAre<typename T::key_type>(value, 0, 2) &&
             ItemsAre<typename T::mapped_type>(value, 1, 2);
    } else {
      return AreTupleItemsExact(static_cast<Codec<T>*>(nullptr), value);
    }
  }

  template <class Item>
  static bool ItemsAre(const TVMFFIAny& value, int64_t first, int64_t step) {
    for (int64_t i = first; i < tfk_array_cell(value.v_obj)->size; i += step) {
      if (!IsExactly<Item>(tfk_array_items(value.v_obj)[i])) return false;
    }
    return true;
  }
};

template <class T>
bool IsExactly(const TVMFFIAny& value) {
  Mismatch why;
  return Codec<T>::Fits(value, why) && Unconverted<T>::Is(value);
}

template <class First, class... Rest>
struct VariantCodec {
  static constexpr auto Name() {
    constexpr auto name =
        Join(Codec<First>::kName.text, Join(" | ", Codec<Rest>::kName.text).text...);
    // That spelling marks a bare kernel's grid, which an operator always passes as a list.
    if constexpr (__builtin_strcmp(name.text, "list[int] | int") == 0) {
      return Join("int | list[int]");
    } else {
      return name;
    }
  }
  static constexpr auto kName = Name();

  static bool Fits(const TVMFFIAny& value, Mismatch& why) {
    return Choose(value) >= 0 || why.Reject(value, kName.text);
  }

  // The first alternative that needs no conversion, or else the first that fits, or else -1.
  static int Choose(const TVMFFIAny& value) {
    Mismatch why;
    int index = 0;
    if ((IsExactly<First>(value) || ... || (++index, IsExactly<Rest>(value)))) return index;
    index = 0;
    return (Codec<First>::Fits(value, why) || ... || (++index, Codec<Rest>::Fits(value, why)))
               ? index
               : -1;
  }

  // Gives `make(index as a constant, alternative)`.
  template <int I = 0, class Make>
  static auto Visit(const TVMFFIAny& value, int index, Make make) {
    if constexpr (I < sizeof...(Rest)) {
      if (index != I) return Visit<I + 1>(value, index, make);
    }
    return make(std::integral_constant<size_t, I>(),
                Codec<typename Nth<I, First, Rest...>::type>::Read(value));
  }
};

}  // namespace tfk::detail

namespace tvm::ffi {

/// A value of one of these types. An argument takes the first that it is, or else the first that it
/// converts to.
template <class... Ts>
class Variant {
  static_assert(
      (::tfk::detail::kWritable<Ts> && ...),
      "tfk: a Variant owns its value, so it cannot hold this type; use Tensor for a tensor");

  template <class T>
  using IfHeld = ::tfk::detail::Require<::tfk::detail::kIsOneOf<T, Ts...>>;

 public:
  template <class T, IfHeld<T> = 0>
  Variant(T value) : value_(value), held_(IndexOf<T>()) {}

  /// Empty if it holds another type.
  template <class T, IfHeld<T> = 0>
  std::optional<T> as() const {
    // As in Python, a number has no width.
    bool is_number = ::tfk::detail::kIsArithmetic<T> && ::tfk::detail::IsExactly<T>(value_.raw());
    if (held_ != IndexOf<T>() && !is_number) return std::nullopt;
    return ::tfk::detail::Codec<T>::Read(value_.raw());
  }

  /// With the conversions of a parameter; a TypeError if there is none.
  template <class T, IfHeld<T> = 0>
  T get() const {
    return value_.template cast<T>();
  }

  bool same_as(const Variant& other) const {
    return memcmp(&value_.raw(), &other.value_.raw(), sizeof(TVMFFIAny)) == 0;
  }

 private:
  template <class, class>
  friend struct ::tfk::detail::Codec;

  template <class T>
  static constexpr int IndexOf() {
    int index = 0;
    (void)((::tfk::detail::kSame<T, Ts> || !++index) || ...);
    return index;
  }

  Any value_;
  int held_;  // A list's items are converted only as they are read, so the value cannot say.
};

}  // namespace tvm::ffi

namespace tfk::detail {

template <class... Ts>
struct Codec<::tvm::ffi::Variant<Ts...>> : VariantCodec<Ts...> {
  using Value = ::tvm::ffi::Variant<Ts...>;
  using Base = VariantCodec<Ts...>;
  static Value Read(const TVMFFIAny& value) {
    return Base::Visit(value, Base::Choose(value), [](auto, auto held) { return Value(held); });
  }
  static TVMFFIAny Write(const Value& variant) { return OwnedCopy(variant.value_.raw()); }
};

}  // namespace tfk::detail

#include <tfk/detail/restore_letters.h>

#endif  // TVM_FFI_CONTAINER_VARIANT_H_
