// The exception that kernels throw, and the text that goes into it.
#ifndef TFK_DETAIL_FAILURE_H_
#define TFK_DETAIL_FAILURE_H_

#include <stdarg.h>
#include <tfk/detail/names.h>
#include <tfk/detail/traits.h>
#include <tvm/ffi/c_api.h>

#include <exception>

namespace tfk::detail {

// A growing string. Out of memory, it drops what does not fit rather than fail while failing.
class Text {
 public:
  Text() = default;
  TFK_COLD Text(const Text& other) { Append(other.data_, other.size_); }
  Text& operator=(const Text&) = delete;
  TFK_COLD ~Text() { free(data_); }

  TFK_COLD Text& Append(const char* data, size_t size) {
    if (size && Grow(size)) {
      memcpy(data_ + size_, data, size);
      data_[size_ += size] = 0;
    }
    return *this;
  }

  TFK_COLD void FormatList(const char* format, va_list arguments) {
    va_list copy;
    va_copy(copy, arguments);
    int size = vsnprintf(nullptr, 0, format, copy);
    va_end(copy);
    if (size > 0 && Grow(size)) size_ += vsnprintf(data_ + size_, size + 1, format, arguments);
  }

  TFK_COLD __attribute__((format(printf, 2, 3))) Text& Format(const char* format, ...) {
    va_list arguments;
    va_start(arguments, format);
    FormatList(format, arguments);
    va_end(arguments);
    return *this;
  }

  TFK_COLD const char* c_str() const { return data_ ? data_ : ""; }
  size_t size() const { return size_; }

 private:
  TFK_COLD bool Grow(size_t extra) {
    char* grown = static_cast<char*>(realloc(data_, size_ + extra + 1));
    if (grown) data_ = grown;
    return grown != nullptr;
  }

  char* data_ = nullptr;
  size_t size_ = 0;
};

// As Python writes a tuple: "(2, 3)", "(4,)", "()".
TFK_COLD inline Text TupleText(const int64_t* values, size_t count) {
  Text text;
  text.Format("(");
  for (size_t i = 0; i < count; ++i) text.Format(i ? ", %ld" : "%ld", long(values[i]));
  text.Format(count == 1 ? ",)" : ")");
  return text;
}

// Thrown after the host has recorded an error of its own, which must not be replaced.
struct AlreadyRaised : std::exception {
  TFK_COLD ~AlreadyRaised() override {}
  TFK_COLD const char* what() const noexcept override { return "the caller reported an error"; }
};

class Failure;

}  // namespace tfk::detail

namespace tvm::ffi {

template <int32_t kTypeIndex>
class ByteString;
using String = ByteString<kTVMFFIStr>;

/// Becomes the built-in Python exception that `kind` names, or else a RuntimeError.
class Error : public std::exception {
 public:
  template <class S = String>
  Error(const std::common_type_t<S>& kind, const std::common_type_t<S>& message,
        const std::common_type_t<S>& /*backtrace*/ = {}, const char* file = __builtin_FILE(),
        int line = __builtin_LINE())
      : Error(::tfk::detail::Index<0>(), kind.c_str(), message.c_str(), file, line) {}
  TFK_COLD Error(const Error& other)
      : Error({}, other.kind_.c_str(), other.message_.c_str(), other.file_, other.line_) {}
  TFK_COLD ~Error() override {}

  template <class S = String>
  S kind() const {
    return kind_.c_str();
  }
  template <class S = String>
  S message() const {
    return message_.c_str();
  }
  TFK_COLD const char* what() const noexcept override { return message_.c_str(); }

 private:
  friend class ::tfk::detail::Failure;

  TFK_COLD Error(::tfk::detail::Index<0>, const char* kind, const char* message, const char* file,
                 int line)
      : file_(file), line_(line) {
    kind_.Format("%s", kind);
    message_.Format("%s", message);
  }

  ::tfk::detail::Text kind_, message_;
  const char* file_;
  int line_;
};

}  // namespace tvm::ffi

namespace tfk::detail {

class Failure {
 public:
  [[noreturn]] TFK_COLD static void Throw(const char* kind, const char* message, const char* file,
                                          int line) {
    throw ::tvm::ffi::Error(Index<0>(), kind, message, file, line);
  }

  // Hands the exception being handled to the host. One that does not say where it was thrown is
  // blamed on `file` and `line`, unless the kernel has not started and `file` is null.
  TFK_COLD static void Report(const char* function, const char* file, int line) {
    Text text;
    text.Format("%s(): ", function);
    try {
      throw;
    } catch (const AlreadyRaised&) {
    } catch (const ::tvm::ffi::Error& error) {
      tfk_raise(error.kind_.c_str(), text.Format("%s", error.what()).c_str(),
                error.file_ ? error.file_ : file, error.file_ ? error.line_ : line);
    } catch (const std::exception& error) {
      tfk_raise("InternalError", text.Format("%s", error.what()).c_str(), file, line);
    } catch (...) {
      // What has no exception_ptr is the unwinding of a thread that is exiting: it must go on.
      if (!std::current_exception()) throw;
      text.Format("threw something that is not a std::exception");
      tfk_raise("InternalError", text.c_str(), file, line);
    }
  }
};

[[noreturn]] TFK_COLD __attribute__((format(printf, 2, 3))) inline void Fail(const char* kind,
                                                                             const char* format,
                                                                             ...) {
  Text message;
  va_list arguments;
  va_start(arguments, format);
  message.FormatList(format, arguments);
  va_end(arguments);
  Failure::Throw(kind, message.c_str(), nullptr, 0);
}

[[noreturn]] TFK_COLD inline void FailAsRaised() { throw AlreadyRaised(); }

[[noreturn]] TFK_COLD inline void FailIndex(int64_t index, size_t size) {
  Fail("IndexError", "index %ld is out of range for size %zu", long(index), size);
}

template <class T>
TFK_ALWAYS_INLINE T* Allocated(T* memory) {
  if (!memory) Fail("MemoryError", "out of memory");
  return memory;
}

}  // namespace tfk::detail
#endif  // TFK_DETAIL_FAILURE_H_
