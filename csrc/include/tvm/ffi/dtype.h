#ifndef TVM_FFI_DTYPE_H_
#define TVM_FFI_DTYPE_H_

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <tvm/ffi/string.h>

// DLDevice gets no operators here on purpose: published sources define their own.
TFK_HOST_DEVICE TFK_ALWAYS_INLINE constexpr bool operator==(const DLDataType& a,
                                                            const DLDataType& b) {
  return a.code == b.code && a.bits == b.bits && a.lanes == b.lanes;
}

TFK_HOST_DEVICE TFK_ALWAYS_INLINE constexpr bool operator!=(const DLDataType& a,
                                                            const DLDataType& b) {
  return !(a == b);
}

template <class Traits>
std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& stream,
                                             DLDataType dtype) {
  return stream << ::tfk::detail::NameOf(dtype).text;
}

namespace tvm::ffi {

/// "float32", "bfloat16", "float8_e4m3fn", "int8x4".
inline String DLDataTypeToString(DLDataType dtype) { return ::tfk::detail::NameOf(dtype).text; }

inline DLDataType StringToDLDataType(const String& name) {
  DLDataType dtype;
  if (!::tfk::detail::ParseDType(name.data(), name.size(), &dtype)) {
    ::tfk::detail::Fail("ValueError", "unknown dtype \"%s\"", name.c_str());
  }
  return dtype;
}

}  // namespace tvm::ffi
#endif  // TVM_FFI_DTYPE_H_
