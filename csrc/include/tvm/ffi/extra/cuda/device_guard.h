#ifndef TVM_FFI_EXTRA_CUDA_DEVICE_GUARD_H_
#define TVM_FFI_EXTRA_CUDA_DEVICE_GUARD_H_

#include <tvm/ffi/extra/cuda/base.h>

namespace tvm::ffi {

/// Makes a device current for a scope. An exported function is already on its tensors' device.
class CUDADeviceGuard {
 public:
  explicit CUDADeviceGuard(int device_id) {
    int current;
    TVM_FFI_CHECK_CUDA_ERROR(cudaGetDevice(&current));
    if (current == device_id) return;
    TVM_FFI_CHECK_CUDA_ERROR(cudaSetDevice(device_id));
    previous_ = current;
  }
  CUDADeviceGuard(const CUDADeviceGuard&) = delete;
  CUDADeviceGuard& operator=(const CUDADeviceGuard&) = delete;
  ~CUDADeviceGuard() {
    if (previous_ >= 0) cudaSetDevice(previous_);
  }

 private:
  int previous_ = -1;
};

}  // namespace tvm::ffi
#endif  // TVM_FFI_EXTRA_CUDA_DEVICE_GUARD_H_
