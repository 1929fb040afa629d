// A kind of device, and perhaps which one.
#pragma once

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <c10/util/Exception.h>

namespace c10 {

enum class DeviceType : int8_t { CPU = 0, CUDA = 1 };
constexpr DeviceType kCPU = DeviceType::CPU, kCUDA = DeviceType::CUDA;
using DeviceIndex = int8_t;

inline const char* NameIn(::tfk::aten::Is<DeviceType>, DeviceType type) {
  return type == kCUDA ? "cuda" : "cpu";
}

class Device {
 public:
  using Type = DeviceType;

  Device(DeviceType type, DeviceIndex index = -1) : type_(type), index_(index) {
    if (index < -1 || (type == kCPU && index > 0)) {
      ::tfk::aten::Fail("RuntimeError", "there is no device %s:%d", Kind(), index);
    }
  }
  Device(const char* name) : Device(Parse(name)) {}
  template <class String, ::tfk::aten::Require<::tfk::aten::kOwnsString<String>> = 0>
  Device(const String& name) : Device(name.c_str()) {}

  DeviceType type() const { return type_; }
  DeviceIndex index() const { return index_; }
  bool has_index() const { return index_ >= 0; }
  bool is_cpu() const { return type_ == kCPU; }
  bool is_cuda() const { return type_ == kCUDA; }
  bool operator==(const Device& other) const {
    return type_ == other.type_ && index_ == other.index_;
  }
  bool operator!=(const Device& other) const { return !(*this == other); }

  template <class String = std::string>
  String str() const {
    return ::tfk::aten::Printed(*this).text;
  }
  void PrintTo(::tfk::aten::Text& text) const {
    text.Format("%s", Kind());
    if (has_index()) text.Format(":%d", index_);
  }

 private:
  const char* Kind() const { return NameIn({}, type_); }

  TFK_COLD static Device Parse(const char* name) {
    if (!strcmp(name, "cpu")) return kCPU;
    if (!strcmp(name, "cpu:0")) return {kCPU, 0};
    if (!strcmp(name, "cuda")) return kCUDA;
    unsigned index;
    char more;
    if (sscanf(name, "cuda:%3u%c", &index, &more) != 1 || index > 127) {
      ::tfk::aten::Fail("RuntimeError", "'%s' is not \"cpu\", \"cuda\" or \"cuda:1\"", name);
    }
    return {kCUDA, static_cast<DeviceIndex>(index)};
  }

  DeviceType type_;
  DeviceIndex index_;
};

}  // namespace c10

namespace tfk::detail {

// An index of -1 goes only to the host, for which it is torch's current device.
template <>
struct Codec<c10::Device> : Codec<DLDevice> {
  static c10::Device From(DLDevice device) {
    if (device.device_type == kDLCPU) return c10::kCPU;
    return {c10::kCUDA, static_cast<c10::DeviceIndex>(device.device_id)};
  }
  static bool Fits(const TVMFFIAny& value, Mismatch& why) {
    return (value.type_index == kTVMFFIDevice && value.v_device.device_type <= kDLCUDA) ||
           why.Reject(value, "a CPU or CUDA device");
  }
  static c10::Device Read(const TVMFFIAny& value) { return From(value.v_device); }
  static TVMFFIAny Write(c10::Device device) {
    return Codec<DLDevice>::Write({device.is_cuda() ? kDLCUDA : kDLCPU, device.index()});
  }
};

}  // namespace tfk::detail
