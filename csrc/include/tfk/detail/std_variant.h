// std::variant as a parameter or a result.
#ifndef TFK_DETAIL_STD_VARIANT_H_
#define TFK_DETAIL_STD_VARIANT_H_

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <tvm/ffi/container/variant.h>

#include <variant>

namespace tfk::detail {

template <>
struct Codec<std::monostate> : Codec<std::nullptr_t> {
  static std::monostate Read(const TVMFFIAny&) { return {}; }
  static TVMFFIAny Write(std::monostate) { return Tagged(kTVMFFINone); }
};

template <class... Ts>
struct Codec<std::variant<Ts...>, EnableIf<(kReadable<Ts> && ...)>> : VariantCodec<Ts...> {
  using Value = std::variant<Ts...>;
  using Base = VariantCodec<Ts...>;
  static Value Read(const TVMFFIAny& value) {
    return Base::Visit(value, Base::Choose(value), [](auto index, auto held) {
      return Value(std::in_place_index<decltype(index)::value>, std::move(held));
    });
  }
  template <bool kOwns = (kWritable<Ts> && ...), Require<kOwns> = 0>
  static TVMFFIAny Write(const Value& variant) {
    return std::visit([](const auto& held) { return Codec<Bare<decltype(held)>>::Write(held); },
                      variant);
  }
};

}  // namespace tfk::detail
#endif  // TFK_DETAIL_STD_VARIANT_H_
