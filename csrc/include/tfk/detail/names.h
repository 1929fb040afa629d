// The names of dtypes and devices, for libraries and for the Python extension alike.
#ifndef TFK_DETAIL_NAMES_H_
#define TFK_DETAIL_NAMES_H_

#include <tfk/abi.h>
#include <tfk/detail/attributes.h>

namespace tfk::detail {

struct ShortName {
  char text[40];
};

ShortName NameOf(DLDataType dtype);

// The inverse of NameOf, for the known codes. It takes torch's name for a pair of fp4 too.
bool ParseDType(const char* text, size_t size, DLDataType* out);

const char* DeviceKindName(int32_t device_type);

ShortName NameOf(DLDevice device);

}  // namespace tfk::detail

#ifndef TFK_PREBUILT_SUPPORT
#include <tfk/support/names.h>
#endif
#endif  // TFK_DETAIL_NAMES_H_
