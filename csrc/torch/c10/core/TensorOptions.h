// What a new tensor is to be. Whatever is not set is left to torch.
#pragma once

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <c10/core/Device.h>
#include <c10/core/ScalarType.h>
#include <tfk_torch/maybe.h>

namespace tfk::aten {
struct Maker;
}

namespace c10 {

enum class Layout : int8_t { Strided };
constexpr Layout kStrided = Layout::Strided;

enum class MemoryFormat : int8_t { Contiguous, Preserve, ChannelsLast, ChannelsLast3d };

class TensorOptions {
 public:
  TensorOptions() = default;
  TensorOptions(Layout) {}
  TensorOptions(ScalarType type) { dtype_ = type; }
  TensorOptions(TypeMeta type) : TensorOptions(type.toScalarType()) {}
  TensorOptions(Device place) { device_ = place, has_device_ = true; }
  TensorOptions(DeviceType kind) : TensorOptions(Device(kind)) {}
  TensorOptions(const char* place) : TensorOptions(Device(place)) {}
  TensorOptions(MemoryFormat format) { format_ = format, has_format_ = true; }

  [[nodiscard]] TensorOptions dtype(ScalarType type) const { return merge_in(type); }
  [[nodiscard]] TensorOptions dtype(TypeMeta type) const { return merge_in(type); }
  [[nodiscard]] TensorOptions device(Device place) const { return merge_in(place); }
  [[nodiscard]] TensorOptions device(DeviceType kind, DeviceIndex index) const {
    return device({kind, index});
  }
  [[nodiscard]] TensorOptions layout(Layout) const { return *this; }
  [[nodiscard]] TensorOptions memory_format(::tfk::aten::Maybe<MemoryFormat> format) const {
    TensorOptions changed = *this;
    changed.has_format_ = bool(format), changed.format_ = format.value_or(MemoryFormat::Preserve);
    return changed;
  }
  [[nodiscard]] TensorOptions requires_grad(bool wanted) const {
    TensorOptions changed = *this;
    changed.requires_grad_ = wanted;
    return changed;
  }
  [[nodiscard]] TensorOptions pinned_memory(bool wanted) const {
    TensorOptions changed = *this;
    changed.pinned_ = wanted;
    return changed;
  }

  bool has_dtype() const { return dtype_ != ScalarType::Undefined; }
  bool has_device() const { return has_device_; }
  TypeMeta dtype() const {
    return TypeMeta(has_dtype() ? dtype_ : ::tfk::aten::Ask<ScalarType>("default_dtype"));
  }
  Device device() const { return device_; }
  Layout layout() const { return kStrided; }

 private:
  friend struct ::tfk::aten::Maker;

  // These options, overridden by those that `other` sets.
  TensorOptions merge_in(const TensorOptions& other) const {
    TensorOptions merged = *this;
    if (other.has_dtype()) merged.dtype_ = other.dtype_;
    if (other.has_device_) merged.device_ = other.device_, merged.has_device_ = true;
    if (other.has_format_) merged.format_ = other.format_, merged.has_format_ = true;
    merged.requires_grad_ |= other.requires_grad_, merged.pinned_ |= other.pinned_;
    return merged;
  }

  ScalarType dtype_ = ScalarType::Undefined;
  Device device_ = kCPU;
  MemoryFormat format_ = MemoryFormat::Preserve;
  bool has_device_ = false, has_format_ = false, requires_grad_ = false, pinned_ = false;
};

inline TensorOptions dtype(ScalarType type) { return type; }
inline TensorOptions dtype(TypeMeta type) { return type; }
template <class T>
TensorOptions dtype() {
  return TypeMeta::Make<T>();
}
inline TensorOptions device(Device place) { return place; }
inline TensorOptions layout(Layout) { return {}; }
inline TensorOptions requires_grad(bool wanted = true) {
  return TensorOptions().requires_grad(wanted);
}

}  // namespace c10
