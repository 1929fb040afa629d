// tvm::ffi::Error and the check macros. Each macro takes a trailing `<< message`, and its kind is
// a bare name such as ValueError.
#ifndef TVM_FFI_ERROR_H_
#define TVM_FFI_ERROR_H_

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <tfk/detail/message.h>
#include <tvm/ffi/string.h>

namespace tfk::detail {

template <class T>
inline constexpr bool kIsWhole = kIsIntegral<T> || __is_enum(T);

template <class A, class B>
TFK_COLD char* OperandsText(const A& a, const B& b) {
  Message text("", "", 0);
  text << " (" << a << " vs. " << b << ")";
  return text.Copy();
}

// Each gives null if the comparison holds, and else both operands as text. Integers and enums
// compare by value, so -1 is less than any size_t.
#define TFK_DETAIL_COMPARISON(Name, op)                         \
  template <class A, class B>                                   \
  TFK_ALWAYS_INLINE char* Name(const A& a, const B& b) {        \
    bool holds;                                                 \
    if constexpr (kIsWhole<A> && kIsWhole<B>) {                 \
      holds = __extension__(__int128(a) op __int128(b));        \
    } else {                                                    \
      holds = a op b;                                           \
    }                                                           \
    return TFK_UNLIKELY(!holds) ? OperandsText(a, b) : nullptr; \
  }
TFK_DETAIL_COMPARISON(UnlessEQ, ==)
TFK_DETAIL_COMPARISON(UnlessNE, !=)
TFK_DETAIL_COMPARISON(UnlessLT, <)
TFK_DETAIL_COMPARISON(UnlessLE, <=)
TFK_DETAIL_COMPARISON(UnlessGT, >)
TFK_DETAIL_COMPARISON(UnlessGE, >=)
#undef TFK_DETAIL_COMPARISON

template <class T>
T NotNull(T&& value, const char* kind, const char* message, const char* file, int line) {
  if (value == nullptr) FailAt(kind, message, file, line);
  return static_cast<T&&>(value);
}

}  // namespace tfk::detail

#define TVM_FFI_THROW(Kind) \
  ::tfk::detail::Thrower() & ::tfk::detail::Message(#Kind, __FILE__, __LINE__)
#define TVM_FFI_LOG_AND_THROW(Kind) \
  ::tfk::detail::Thrower() & ::tfk::detail::Message(#Kind, __FILE__, __LINE__, true)

// `while`, unlike `if`, cannot capture the user's `else`. Each check ends in a string literal,
// because published sources put another literal straight after it, with no `<<`.
#define TVM_FFI_CHECK(condition, Kind) \
  while (TFK_UNLIKELY(!(condition))) TVM_FFI_THROW(Kind) << "Check failed: " #condition ": "

#define TFK_DETAIL_CHECK(Unless, a, b, text, Kind)                                 \
  while (char* tfk_operands = ::tfk::detail::Unless(a, b))                         \
  ::tfk::detail::Thrower() &                                                       \
      (::tfk::detail::Message(#Kind, __FILE__, __LINE__) << "Check failed: " text) \
              .Adopt(tfk_operands)                                                 \
          << ": "

#define TVM_FFI_CHECK_EQ(a, b, Kind) TFK_DETAIL_CHECK(UnlessEQ, a, b, #a " == " #b, Kind)
#define TVM_FFI_CHECK_NE(a, b, Kind) TFK_DETAIL_CHECK(UnlessNE, a, b, #a " != " #b, Kind)
#define TVM_FFI_CHECK_LT(a, b, Kind) TFK_DETAIL_CHECK(UnlessLT, a, b, #a " < " #b, Kind)
#define TVM_FFI_CHECK_LE(a, b, Kind) TFK_DETAIL_CHECK(UnlessLE, a, b, #a " <= " #b, Kind)
#define TVM_FFI_CHECK_GT(a, b, Kind) TFK_DETAIL_CHECK(UnlessGT, a, b, #a " > " #b, Kind)
#define TVM_FFI_CHECK_GE(a, b, Kind) TFK_DETAIL_CHECK(UnlessGE, a, b, #a " >= " #b, Kind)
#define TVM_FFI_CHECK_NOTNULL(pointer, Kind) \
  ::tfk::detail::NotNull(pointer, #Kind, "Check failed: " #pointer " is null", __FILE__, __LINE__)

#define TVM_FFI_ICHECK(condition) TVM_FFI_CHECK(condition, InternalError)
#define TVM_FFI_ICHECK_EQ(a, b) TVM_FFI_CHECK_EQ(a, b, InternalError)
#define TVM_FFI_ICHECK_NE(a, b) TVM_FFI_CHECK_NE(a, b, InternalError)
#define TVM_FFI_ICHECK_LT(a, b) TVM_FFI_CHECK_LT(a, b, InternalError)
#define TVM_FFI_ICHECK_LE(a, b) TVM_FFI_CHECK_LE(a, b, InternalError)
#define TVM_FFI_ICHECK_GT(a, b) TVM_FFI_CHECK_GT(a, b, InternalError)
#define TVM_FFI_ICHECK_GE(a, b) TVM_FFI_CHECK_GE(a, b, InternalError)
#define TVM_FFI_ICHECK_NOTNULL(pointer) TVM_FFI_CHECK_NOTNULL(pointer, InternalError)

#ifdef NDEBUG
#define TFK_DETAIL_IF_DEBUG while (false)
#define TVM_FFI_DCHECK_NOTNULL(pointer) (pointer)
#else
#define TFK_DETAIL_IF_DEBUG
#define TVM_FFI_DCHECK_NOTNULL(pointer) TVM_FFI_ICHECK_NOTNULL(pointer)
#endif
#define TVM_FFI_DCHECK(condition) TFK_DETAIL_IF_DEBUG TVM_FFI_ICHECK(condition)
#define TVM_FFI_DCHECK_EQ(a, b) TFK_DETAIL_IF_DEBUG TVM_FFI_ICHECK_EQ(a, b)
#define TVM_FFI_DCHECK_NE(a, b) TFK_DETAIL_IF_DEBUG TVM_FFI_ICHECK_NE(a, b)
#define TVM_FFI_DCHECK_LT(a, b) TFK_DETAIL_IF_DEBUG TVM_FFI_ICHECK_LT(a, b)
#define TVM_FFI_DCHECK_LE(a, b) TFK_DETAIL_IF_DEBUG TVM_FFI_ICHECK_LE(a, b)
#define TVM_FFI_DCHECK_GT(a, b) TFK_DETAIL_IF_DEBUG TVM_FFI_ICHECK_GT(a, b)
#define TVM_FFI_DCHECK_GE(a, b) TFK_DETAIL_IF_DEBUG TVM_FFI_ICHECK_GE(a, b)

#endif  // TVM_FFI_ERROR_H_
