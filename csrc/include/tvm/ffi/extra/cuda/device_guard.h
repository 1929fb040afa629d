#ifndef TVM_FFI_EXTRA_CUDA_DEVICE_GUARD_H_
#define TVM_FFI_EXTRA_CUDA_DEVICE_GUARD_H_

#include <tfk/detail/context.h>
#include <tvm/ffi/extra/cuda/base.h>

namespace tvm::ffi {

/// Makes a device current for a scope. An exported function is already on its tensors' device.
class CUDADeviceGuard {
 public:
  explicit CUDADeviceGuard(int device_id) {
    if (::tfk::detail::IsOnDevice(device_id)) return;
    previous_ = ::tfk::detail::CurrentContext();
    TVM_FFI_CHECK_CUDA_ERROR(cudaSetDevice(device_id));
    switched_ = true;
  }
  CUDADeviceGuard(const CUDADeviceGuard&) = delete;
  CUDADeviceGuard& operator=(const CUDADeviceGuard&) = delete;
  ~CUDADeviceGuard() {
    if (switched_) ::tfk::detail::RestoreContext(previous_);
  }

 private:
  void* previous_ = nullptr;
  bool switched_ = false;
};

}  // namespace tvm::ffi
#endif  // TVM_FFI_EXTRA_CUDA_DEVICE_GUARD_H_
