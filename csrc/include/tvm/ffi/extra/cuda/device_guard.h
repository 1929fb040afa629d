#ifndef TVM_FFI_EXTRA_CUDA_DEVICE_GUARD_H_
#define TVM_FFI_EXTRA_CUDA_DEVICE_GUARD_H_

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <tfk/detail/context.h>
#include <tvm/ffi/extra/cuda/base.h>

namespace tvm::ffi {

/// Makes a device current for a scope. An exported function is already on its tensors' device.
class CUDADeviceGuard {
 public:
  explicit CUDADeviceGuard(int device_id) {
    using ::tfk::detail::SwitchDevice;
    TVM_FFI_CHECK_CUDA_ERROR(SwitchDevice(device_id, switched_, previous_));
  }
  CUDADeviceGuard(const CUDADeviceGuard&) = delete;
  CUDADeviceGuard& operator=(const CUDADeviceGuard&) = delete;
  ~CUDADeviceGuard() {
    if (switched_) ::tfk::detail::Contexts().set(previous_);
  }

 private:
  void* previous_ = nullptr;
  int switched_ = 0;
};

}  // namespace tvm::ffi
#endif  // TVM_FFI_EXTRA_CUDA_DEVICE_GUARD_H_
