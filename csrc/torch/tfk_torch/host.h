// Asks torch, through the host, for views, fills and copies.
#pragma once

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <c10/macros/Macros.h>
#include <tfk/detail/codec.h>
#include <tfk/detail/message.h>
#include <tfk/detail/torch_abi.h>

namespace tfk::aten {

TFK_PER_LIBRARY __thread const TFKTorch* lent_torch = nullptr;

// An error that the host has recorded, so that it keeps its Python type. A program may catch it.
struct HostError : ::tvm::ffi::Error {
  explicit HostError(const char* message) : Error("RuntimeError", message) {}
};

[[noreturn]] void FailInHost(const char* message);

TFK_ALWAYS_INLINE const TFKTorch& Torch(const char* wanted) {
  if (TFK_UNLIKELY(!lent_torch || !tfk_current_call)) {
    Fail("RuntimeError",
         "%s needs torch, which is there only during a call through tvm_ffi_kernels, and only on "
         "the calling thread",
         wanted);
  }
  return *lent_torch;
}

void ReleaseObject(TVMFFIObject* object);

// A value that is released with its scope.
struct Held {
  explicit Held(TVMFFIAny owned = {}) : value(owned) {}
  Held(const Held&) = delete;
  ~Held() {
    if (value.type_index >= kTVMFFIStaticObjectBegin) ReleaseObject(value.v_obj);
  }

  TVMFFIAny value;
};
static_assert(sizeof(Held) == sizeof(TVMFFIAny));

void Run(const char* name, const Held* args, int count, Held* result);

// An argument of `Ask`. Text is borrowed, and null text is None.
template <class T>
TFK_ALWAYS_INLINE TVMFFIAny Argument(const T& value) {
  if constexpr (kIsCText<T>) {
    const char* text = value;
    return Tagged(text ? kTVMFFIRawStr : kTVMFFINone, text);
  } else {
    return Codec<T>::Write(value);
  }
}

template <class Result, class... Args>
Result Ask(const char* name, const Args&... args) {
  const Held values[] = {Held(Argument(args))..., Held()};
  if constexpr (kSame<Result, void>) {
    Run(name, values, sizeof...(Args), nullptr);
  } else {
    Held result;
    Run(name, values, sizeof...(Args), &result);
    return Codec<Result>::Read(result.value);
  }
}

}  // namespace tfk::aten

#ifndef TFK_PREBUILT_SUPPORT
#include <tfk_torch/support/host.h>
#endif
