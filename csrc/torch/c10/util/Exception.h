// TORCH_CHECK and its kin.
#pragma once

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <c10/macros/Macros.h>
#include <tfk_torch/host.h>
#include <tvm/ffi/error.h>

namespace tfk::aten {

// An enum of torch's has a `NameIn` beside it, so that printing one needs no <ostream>.
template <class T, class = void>
inline constexpr bool kIsNamed = false;
template <class T>
inline constexpr bool kIsNamed<T, Void<decltype(NameIn(Declval<Is<T>>(), Declval<T>()))>> = true;

template <class T>
TFK_ALWAYS_INLINE void Put(Message& message, const T& value) {
  if constexpr (kIsNamed<T>) {
    message << NameIn(Is<T>(), value);
  } else if constexpr (kIsOneOf<T, signed char, unsigned char>) {
    message << static_cast<char>(value);
  } else {
    message << value;
  }
}

// The text of its arguments, as a stream would print them.
struct Printed {
  template <class... Ts>
  TFK_COLD explicit Printed(const Ts&... parts) {
    Message message("", "", 0);
    (Put(message, parts), ...);
    text = message.Copy();
  }
  explicit Printed(const char* only) : text(Allocated(strdup(only ? only : ""))) {}
  Printed(const Printed&) = delete;
  ~Printed() { free(text); }

  char* text;
};

[[noreturn]] TFK_COLD inline void FailCheck(const char* kind, const char* file, int line,
                                            const char* otherwise, const Printed& message) {
  FailAt(kind, *message.text ? message.text : otherwise, file, line);
}

}  // namespace tfk::aten

namespace c10 {

using Error = ::tvm::ffi::Error;

template <class String = std::string, class... Ts>
String str(const Ts&... parts) {
  return ::tfk::aten::Printed(parts...).text;
}

template <class Char, class T,
          ::tfk::aten::Require<::tfk::aten::kPrintsItself<T> || ::tfk::aten::kIsNamed<T>> = 0>
std::basic_ostream<Char>& operator<<(std::basic_ostream<Char>& stream, const T& value) {
  return stream << ::tfk::aten::Printed(value).text;
}

}  // namespace c10

#define TFK_TORCH_FAIL(kind, otherwise, ...) \
  ::tfk::aten::FailCheck(#kind, __FILE__, __LINE__, otherwise, ::tfk::aten::Printed(__VA_ARGS__))

// Like torch's, it is a whole statement without a semicolon, and sources rely on that.
#define TFK_TORCH_CHECK(kind, condition, ...)                                                \
  if (C10_UNLIKELY(!(condition))) {                                                          \
    TFK_TORCH_FAIL(kind, "Expected " #condition " to be true, but got false.", __VA_ARGS__); \
  }

#define TORCH_CHECK(condition, ...) TFK_TORCH_CHECK(RuntimeError, condition, __VA_ARGS__)
#define TORCH_CHECK_INDEX(condition, ...) TFK_TORCH_CHECK(IndexError, condition, __VA_ARGS__)
#define TORCH_CHECK_TYPE(condition, ...) TFK_TORCH_CHECK(TypeError, condition, __VA_ARGS__)
#define TORCH_CHECK_VALUE(condition, ...) TFK_TORCH_CHECK(ValueError, condition, __VA_ARGS__)
#define TORCH_CHECK_NOT_IMPLEMENTED(condition, ...) \
  TFK_TORCH_CHECK(NotImplementedError, condition, __VA_ARGS__)
#define TORCH_INTERNAL_ASSERT TORCH_CHECK

// clang-format off
#define AT_ASSERT(...) do { TORCH_CHECK(__VA_ARGS__) } while (false)
// clang-format on
#define AT_ASSERTM AT_ASSERT
#define AT_ERROR(...) TFK_TORCH_FAIL(RuntimeError, "", __VA_ARGS__)

#define TORCH_CHECK_EQ(a, b) TVM_FFI_CHECK_EQ(a, b, RuntimeError)
#define TORCH_CHECK_NE(a, b) TVM_FFI_CHECK_NE(a, b, RuntimeError)
#define TORCH_CHECK_LT(a, b) TVM_FFI_CHECK_LT(a, b, RuntimeError)
#define TORCH_CHECK_LE(a, b) TVM_FFI_CHECK_LE(a, b, RuntimeError)
#define TORCH_CHECK_GT(a, b) TVM_FFI_CHECK_GT(a, b, RuntimeError)
#define TORCH_CHECK_GE(a, b) TVM_FFI_CHECK_GE(a, b, RuntimeError)

#define TORCH_WARN(...) ::tfk::aten::Ask<void>("warn", ::tfk::aten::Printed(__VA_ARGS__).text);
