// The bodies of tfk/detail/failure.h.
#ifndef TFK_SUPPORT_FAILURE_H_
#define TFK_SUPPORT_FAILURE_H_

#include <dlfcn.h>
#include <tfk/detail/failure.h>
#include <tfk/detail/function_abi.h>

#include <exception>

TFK_COLD inline tvm::ffi::Error::Error(int line, const char* file, const char* kind,
                                       const char* message)
    : file_(file), line_(line), origin_(nullptr) {
  kind_.Format("%s", kind);
  message_.Format("%s", message);
}

TFK_COLD inline tvm::ffi::Error::Error(const Error& other)
    : std::exception(),
      kind_(other.kind_),
      message_(other.message_),
      file_(other.file_),
      line_(other.line_),
      origin_(other.origin_) {
  TVMFFIObjectIncRef(origin_);
}

TFK_COLD inline tvm::ffi::Error& tvm::ffi::Error::operator=(const Error& other) {
  Error copy(other);
  kind_.Swap(copy.kind_), message_.Swap(copy.message_);
  file_ = other.file_, line_ = other.line_;
  copy.origin_ = origin_, origin_ = other.origin_;
  return *this;
}

TFK_COLD inline tvm::ffi::Error::~Error() { TVMFFIObjectDecRef(origin_); }

TFK_COLD inline const char* tvm::ffi::Error::what() const noexcept { return message_.c_str(); }

namespace tfk::detail {

TFK_COLD inline Text::Text(const Text& other) { Append(other.data_, other.size_); }

TFK_COLD inline Text::~Text() { free(data_); }

TFK_COLD inline bool Text::Grow(size_t extra) {
  char* grown = static_cast<char*>(realloc(data_, size_ + extra + 1));
  if (grown) data_ = grown;
  return grown != nullptr;
}

TFK_COLD inline Text& Text::Append(const char* data, size_t size) {
  if (size && Grow(size)) {
    memcpy(data_ + size_, data, size);
    data_[size_ += size] = 0;
  }
  return *this;
}

TFK_COLD inline void Text::FormatList(const char* format, va_list arguments) {
  va_list copy;
  va_copy(copy, arguments);
  int size = vsnprintf(nullptr, 0, format, copy);
  va_end(copy);
  if (size > 0 && Grow(size)) size_ += vsnprintf(data_ + size_, size + 1, format, arguments);
}

TFK_COLD inline Text& Text::Format(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  FormatList(format, arguments);
  va_end(arguments);
  return *this;
}

TFK_COLD inline Text TupleText(const int64_t* values, size_t count) {
  Text text;
  text.Format("(");
  for (size_t i = 0; i < count; ++i) text.Format(i ? ", %ld" : "%ld", long(values[i]));
  text.Format(count == 1 ? ",)" : ")");
  return text;
}

struct AlreadyRaised : std::exception {
  const char* what() const noexcept override { return "the caller reported an error"; }
};

TFK_COLD inline void FailAsRaised() { throw AlreadyRaised(); }

TFK_COLD inline void FailAt(const char* kind, const char* message, const char* file, int line) {
  throw ::tvm::ffi::Error(line, file, kind, message);
}

TFK_COLD inline void Fail(const char* kind, const char* format, ...) {
  Text message;
  va_list arguments;
  va_start(arguments, format);
  message.FormatList(format, arguments);
  va_end(arguments);
  FailAt(kind, message.c_str(), nullptr, 0);
}

TFK_COLD inline void FailIndex(int64_t index, size_t size) {
  Fail("IndexError", "index %ld is out of range for size %zu", long(index), size);
}

// Gives a callable's own exception back to the runtime that it came from, if that is the caller.
TFK_COLD inline void RestoreError(TVMFFIObject* origin) {
  TFKHost* host = tfk_current_host();
  if (origin->__padding == kTFKExtendedMark) {
    auto* error = reinterpret_cast<TFKError*>(origin);
    if (host && error->restore) error->restore(error, host);
  } else if (void* set = host ? nullptr : dlsym(RTLD_DEFAULT, "TVMFFIErrorSetRaised")) {
    reinterpret_cast<void (*)(TVMFFIObject*)>(set)(origin);
  }
}

TFK_COLD inline void ReportException(const char* function, const char* file, int line) {
  Text text;
  text.Format("%s(): ", function);
  try {
    throw;
  } catch (const AlreadyRaised&) {
  } catch (const ::tvm::ffi::Error& error) {
    tfk_raise(error.kind_.c_str(), text.Format("%s", error.what()).c_str(),
              error.file_ ? error.file_ : file, error.file_ ? error.line_ : line);
    if (error.origin_) RestoreError(error.origin_);
  } catch (const std::exception& error) {
    tfk_raise("InternalError", text.Format("%s", error.what()).c_str(), file, line);
  } catch (...) {
    // What has no exception_ptr is the unwinding of a thread that is exiting: it must go on.
    if (!std::current_exception()) throw;
    text.Format("threw something that is not a std::exception");
    tfk_raise("InternalError", text.c_str(), file, line);
  }
}

}  // namespace tfk::detail
#endif  // TFK_SUPPORT_FAILURE_H_
