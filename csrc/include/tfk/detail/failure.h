// The exception that kernels throw, and the text that goes into it.
#ifndef TFK_DETAIL_FAILURE_H_
#define TFK_DETAIL_FAILURE_H_

#include <stdarg.h>
#include <stdio.h>
#include <tfk/detail/names.h>
#include <tfk/detail/traits.h>
#include <tvm/ffi/c_api.h>

#include <new>  // It defines std::exception too, with far less else than <exception>.

namespace tfk::detail {

// A growing string. Out of memory, it drops what does not fit rather than fail while failing.
class Text {
 public:
  Text() = default;
  Text(const Text& other);
  Text& operator=(const Text&) = delete;
  ~Text();

  Text& Append(const char* data, size_t size);
  __attribute__((format(printf, 2, 3))) Text& Format(const char* format, ...);
  void FormatList(const char* format, va_list arguments);

  void Swap(Text& other) {
    char* data = data_;
    size_t size = size_;
    data_ = other.data_, size_ = other.size_;
    other.data_ = data, other.size_ = size;
  }

  const char* c_str() const { return data_ ? data_ : ""; }
  size_t size() const { return size_; }

 private:
  bool Grow(size_t extra);

  char* data_ = nullptr;
  size_t size_ = 0;
};

// As Python writes a tuple: "(2, 3)", "(4,)", "()".
Text TupleText(const int64_t* values, size_t count);

[[noreturn]] void FailAt(const char* kind, const char* message, const char* file, int line);
[[noreturn]] __attribute__((format(printf, 2, 3))) void Fail(const char* kind, const char* format,
                                                             ...);
[[noreturn]] void FailIndex(int64_t index, size_t size);

// For when the host has recorded an error of its own, which must not be replaced.
[[noreturn]] void FailAsRaised();

// Hands the exception being handled to the host. One that does not say where it was thrown is
// blamed on `file` and `line`, unless the kernel has not started and `file` is null.
void ReportException(const char* function, const char* file, int line);

struct ErrorObjects;

template <class T>
TFK_ALWAYS_INLINE T* Allocated(T* memory) {
  if (!memory) Fail("MemoryError", "out of memory");
  return memory;
}

}  // namespace tfk::detail

namespace tvm::ffi {

template <int32_t kTypeIndex>
class ByteString;
using String = ByteString<kTVMFFIStr>;

/// Becomes the built-in Python exception that `kind` names, or else a RuntimeError.
class Error : public std::exception {
 public:
  template <class S = String>
  Error(const ::tfk::detail::Identity<S>& kind, const ::tfk::detail::Identity<S>& message,
        const ::tfk::detail::Identity<S>& /*backtrace*/ = {}, const char* file = __builtin_FILE(),
        int line = __builtin_LINE())
      : Error(line, file, kind.c_str(), message.c_str()) {}
  Error(const Error& other);
  Error& operator=(const Error& other);
  ~Error() override;

  template <class S = String>
  S kind() const {
    return kind_.c_str();
  }
  template <class S = String>
  S message() const {
    return message_.c_str();
  }
  const char* what() const noexcept override;

 private:
  friend struct ::tfk::detail::ErrorObjects;
  friend void ::tfk::detail::FailAt(const char*, const char*, const char*, int);
  friend void ::tfk::detail::ReportException(const char*, const char*, int);

  Error(int line, const char* file, const char* kind, const char* message);

  ::tfk::detail::Text kind_, message_;
  const char* file_;
  int line_;
  TVMFFIObject* origin_;  // Null, or the error object of the Function that failed. Owned.
};

}  // namespace tvm::ffi

#ifndef TFK_PREBUILT_SUPPORT
#include <tfk/support/failure.h>
#endif
#endif  // TFK_DETAIL_FAILURE_H_
