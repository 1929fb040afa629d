// The bodies of tfk/detail/names.h.
#ifndef TFK_SUPPORT_NAMES_H_
#define TFK_SUPPORT_NAMES_H_

#include <stdio.h>
#include <string.h>
#include <tfk/detail/names.h>

namespace tfk::detail {

// By type code. From the first float8 on, the name states the width.
inline constexpr const char* kTypeCodeNames[] = {"int",
                                                 "uint",
                                                 "float",
                                                 "handle",
                                                 "bfloat",
                                                 "complex",
                                                 "bool",
                                                 "float8_e3m4",
                                                 "float8_e4m3",
                                                 "float8_e4m3b11fnuz",
                                                 "float8_e4m3fn",
                                                 "float8_e4m3fnuz",
                                                 "float8_e5m2",
                                                 "float8_e5m2fnuz",
                                                 "float8_e8m0fnu",
                                                 "float6_e2m3fn",
                                                 "float6_e3m2fn",
                                                 "float4_e2m1fn"};
inline constexpr int kTypeCodes = sizeof kTypeCodeNames / sizeof *kTypeCodeNames;
inline constexpr int kFirstNamedWidth = 7;

// The width that a code's name implies, or 0 where a number follows the name.
TFK_ALWAYS_INLINE constexpr int ImpliedBits(int code) {
  return code == kDLBool ? 8 : code >= kFirstNamedWidth ? kTypeCodeNames[code][5] - '0' : 0;
}

TFK_COLD inline ShortName NameOf(DLDataType dtype) {
  ShortName name;
  int size;
  if (dtype.code >= kTypeCodes) {
    size = snprintf(name.text, sizeof name.text, "code%d_%d", dtype.code, dtype.bits);
  } else if (dtype.bits == ImpliedBits(dtype.code)) {
    size = snprintf(name.text, sizeof name.text, "%s", kTypeCodeNames[dtype.code]);
  } else {
    size = snprintf(name.text, sizeof name.text, "%s%d", kTypeCodeNames[dtype.code], dtype.bits);
  }
  if (dtype.lanes != 1) snprintf(name.text + size, sizeof name.text - size, "x%d", dtype.lanes);
  return name;
}

TFK_COLD inline bool ParseDType(const char* text, size_t size, DLDataType* out) {
  for (int code = 0; code < kTypeCodes; ++code) {
    size_t at = strlen(kTypeCodeNames[code]);
    if (size < at || memcmp(text, kTypeCodeNames[code], at) != 0) continue;
    unsigned numbers[2] = {unsigned(ImpliedBits(code)), 1};
    for (int field = 0; at < size; ++at) {
      if (text[at] == 'x') {
        numbers[field = 1] = 0;
      } else {
        numbers[field] = numbers[field] * 10 + unsigned(text[at] - '0');
      }
    }
    // Naming the guess again rejects whatever the loop above let through.
    *out = {uint8_t(code), uint8_t(numbers[0]), uint16_t(numbers[1])};
    ShortName name = NameOf(*out);
    if (out->bits && out->lanes && strlen(name.text) == size && !memcmp(name.text, text, size)) {
      return true;
    }
  }
  return false;
}

TFK_COLD inline const char* DeviceKindName(int32_t device_type) {
  switch (device_type) {
    case kDLCPU:
      return "cpu";
    case kDLCUDA:
      return "cuda";
    case kDLCUDAHost:
      return "cuda_host";
    case kDLCUDAManaged:
      return "cuda_managed";
    case kDLROCM:
      return "rocm";
    default:
      return nullptr;
  }
}

TFK_COLD inline ShortName NameOf(DLDevice device) {
  ShortName name = {"cpu"};
  const char* kind = DeviceKindName(device.device_type);
  if (!kind) {
    snprintf(name.text, sizeof name.text, "device%d:%d", int(device.device_type), device.device_id);
  } else if (device.device_type != kDLCPU) {
    snprintf(name.text, sizeof name.text, "%s:%d", kind, device.device_id);
  }
  return name;
}

}  // namespace tfk::detail
#endif  // TFK_SUPPORT_NAMES_H_
