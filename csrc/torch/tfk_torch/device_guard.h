// Makes a GPU current until the end of a scope.
#pragma once

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <c10/core/Device.h>
#include <c10/cuda/CUDAException.h>
#include <tfk/detail/context.h>

namespace c10::cuda {

class OptionalCUDAGuard {
 public:
  OptionalCUDAGuard() = default;
  explicit OptionalCUDAGuard(Device device) { set_device(device); }
  explicit OptionalCUDAGuard(DeviceIndex index) { set_index(index); }
  template <class Optional, ::tfk::aten::Require<::tfk::aten::kIsOptionalLike<Optional>> = 0>
  explicit OptionalCUDAGuard(const Optional& device) {
    if (device) set_device(*device);
  }
  OptionalCUDAGuard(const OptionalCUDAGuard&) = delete;
  ~OptionalCUDAGuard() {
    if (switched_) ::tfk::aten::Contexts().set(previous_);
  }

  void set_device(Device device) {
    TORCH_CHECK(device.is_cuda(), "a CUDAGuard needs a CUDA device, and got ", device);
    set_index(device.index());
  }
  void set_index(DeviceIndex index) {
    if (index < 0) return;
    int switched = 0;
    void* previous = nullptr;
    C10_CUDA_CHECK(::tfk::aten::SwitchDevice(index, switched, previous));
    if (switched && !switched_) switched_ = true, previous_ = previous;
  }

 private:
  bool switched_ = false;
  void* previous_ = nullptr;
};

struct CUDAGuard : OptionalCUDAGuard {
  explicit CUDAGuard(Device device) : OptionalCUDAGuard(device) {}
  explicit CUDAGuard(DeviceIndex index) : OptionalCUDAGuard(index) {}
};

}  // namespace c10::cuda

namespace c10 {

// For a device of any kind. The CPU needs no switch.
class OptionalDeviceGuard {
 public:
  OptionalDeviceGuard() = default;
  explicit OptionalDeviceGuard(Device device) { reset_device(device); }
  template <class Optional, ::tfk::aten::Require<::tfk::aten::kIsOptionalLike<Optional>> = 0>
  explicit OptionalDeviceGuard(const Optional& device) {
    if (device) reset_device(*device);
  }

  void reset_device(Device device) {
    if (device.is_cuda()) guard_.set_device(device);
  }

 private:
  cuda::OptionalCUDAGuard guard_;
};

struct DeviceGuard : OptionalDeviceGuard {
  explicit DeviceGuard(Device device) : OptionalDeviceGuard(device) {}
};

}  // namespace c10
