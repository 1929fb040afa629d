// The bodies of tfk/detail/names.h.
#ifndef TFK_SUPPORT_NAMES_H_
#define TFK_SUPPORT_NAMES_H_

#include <stdio.h>
#include <string.h>
#include <tfk/detail/dtype_names.h>
#include <tfk/detail/names.h>

namespace tfk::detail {

TFK_COLD inline ShortName NameOf(DLDataType dtype) {
  ShortName name;
  strcpy(name.text, Spell(dtype).text);
  return name;
}

TFK_COLD inline bool ParseDType(const char* text, size_t size, DLDataType* out) {
  constexpr char kTorchsPair[] = "float4_e2m1fn_x2";
  if (size == strlen(kTorchsPair) && !memcmp(text, kTorchsPair, size)) {
    *out = {kDLFloat4_e2m1fn, 4, 2};
    return true;
  }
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
