// Exports a function only if it can be called from outside, for a notebook cell's functions.
#ifndef TFK_DETAIL_OFFER_H_
#define TFK_DETAIL_OFFER_H_

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <tfk/tfk.h>

namespace tfk::detail {

// A write through a reference would be lost, unless it is to a tensor's elements.
template <class Arg, class T = Bare<Arg>>
inline constexpr bool kArgumentCrosses =
    kIsTypedParameter<T> || kSame<T, ::tvm::ffi::TensorView> || kSame<T, ::tvm::ffi::Tensor> ||
    (kReadable<T> && !kSame<Arg, T&>);

template <class Result, class... Args>
constexpr bool Crosses(Result (*)(Args...), bool must_be_typed) {
  return (kSame<Result, void> || kWritable<Bare<Result>>) && (... && kArgumentCrosses<Args>) &&
         (!must_be_typed || (... || kIsTypedParameter<Bare<Args>>));
}

// The entry is inline, so the library has its symbol only if its address is taken here.
template <class Declaration, class Entry, bool kMustBeTyped>
TFK_COLD static bool Offer([[maybe_unused]] const char* name,
                           [[maybe_unused]] const char* file = __builtin_FILE(),
                           [[maybe_unused]] int line = __builtin_LINE()) {
  if constexpr (Crosses(decltype(Declaration::tfk_function)(), kMustBeTyped)) {
    [[maybe_unused]] TVMFFISafeCallType volatile kept = Entry::tfk_address();
    [[maybe_unused]] static auto implemented =
        Exported(name, Declaration::tfk_function, file, line);
    Described<Declaration>::Add(name);
  }
  return true;
}

}  // namespace tfk::detail

#define TFK_DETAIL_OFFERED_ENTRY(name)                                           \
  extern "C" __attribute__((visibility("default"))) inline int __tvm_ffi_##name( \
      void* host, const TVMFFIAny* args, int32_t num_args, TVMFFIAny* result) {  \
    static const ::tfk::detail::Export& first = ::tfk::detail::Find(#name);      \
    return ::tfk::detail::Call(first, host, args, num_args, result);             \
  }                                                                              \
  struct tfk_entry_##name {                                                      \
    static TVMFFISafeCallType tfk_address() { return __tvm_ffi_##name; }         \
  };

#define TFK_DETAIL_OFFER(name, id, declaration, must_be_typed) \
  [[maybe_unused]] static const bool tfk_offered_##id =        \
      ::tfk::detail::Offer<declaration, ::tfk_entry_##name, must_be_typed>(#name);

#endif  // TFK_DETAIL_OFFER_H_
