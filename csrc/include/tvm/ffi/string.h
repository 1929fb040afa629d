#ifndef TVM_FFI_STRING_H_
#define TVM_FFI_STRING_H_

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <tvm/ffi/object.h>

#include <iosfwd>

namespace tvm::ffi {

/// Immutable bytes with a NUL after them. A String is Python's str, in UTF-8; Bytes is bytes.
template <int32_t kTypeIndex>
class ByteString : public ObjectRef {
 public:
  using ObjectRef::ObjectRef;
  ByteString() = default;
  ByteString(const char* data, size_t size)
      : ObjectRef(::tfk::detail::Adopted{
            ::tfk::detail::Allocated(tfk_new_bytes(kTypeIndex, data, size))}) {}
  ByteString(const char* text) : ByteString(text, strlen(text)) {}
  ByteString(std::nullptr_t) = delete;
  template <class S, ::tfk::detail::Require<::tfk::detail::kIsStringLike<S>> = 0>
  ByteString(const S& text) : ByteString(text.data(), text.size()) {}

  template <class S, ::tfk::detail::Require<::tfk::detail::kOwnsString<S>> = 0>
  operator S() const {
    return S(data(), size());
  }

  const char* data() const { return object_ ? cell().data : ""; }
  const char* c_str() const { return data(); }
  size_t size() const { return object_ ? cell().size : 0; }
  size_t length() const { return size(); }
  bool empty() const { return size() == 0; }
  const char* begin() const { return data(); }
  const char* end() const { return data() + size(); }
  char operator[](size_t index) const { return data()[index]; }
  char at(size_t index) const {
    if (index >= size()) ::tfk::detail::FailIndex(index, size());
    return data()[index];
  }

  int compare(const ByteString& other) const {
    int order = memcmp(data(), other.data(), size() < other.size() ? size() : other.size());
    return order ? order : (size() > other.size()) - (size() < other.size());
  }

  friend bool operator==(const ByteString& a, const ByteString& b) { return a.compare(b) == 0; }
  friend bool operator!=(const ByteString& a, const ByteString& b) { return a.compare(b) != 0; }
  friend bool operator<(const ByteString& a, const ByteString& b) { return a.compare(b) < 0; }
  friend bool operator<=(const ByteString& a, const ByteString& b) { return a.compare(b) <= 0; }
  friend bool operator>(const ByteString& a, const ByteString& b) { return a.compare(b) > 0; }
  friend bool operator>=(const ByteString& a, const ByteString& b) { return a.compare(b) >= 0; }
  friend ByteString operator+(const ByteString& a, const ByteString& b) {
    ::tfk::detail::Text joined;
    joined.Append(a.data(), a.size()).Append(b.data(), b.size());
    if (joined.size() != a.size() + b.size()) ::tfk::detail::Fail("MemoryError", "out of memory");
    return ByteString(joined.c_str(), joined.size());
  }

  void PrintTo(::tfk::detail::Text& text) const { text.Append(data(), size()); }

 private:
  const TVMFFIByteArray& cell() const {
    return *reinterpret_cast<const TVMFFIByteArray*>(object_ + 1);
  }
};

using Bytes = ByteString<kTVMFFIBytes>;

template <class Traits>
std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& stream,
                                             const String& text) {
  return stream.write(text.data(), text.size());
}

}  // namespace tvm::ffi
#endif  // TVM_FFI_STRING_H_
