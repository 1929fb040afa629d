#ifndef TVM_FFI_EXTRA_CUDA_BASE_H_
#define TVM_FFI_EXTRA_CUDA_BASE_H_

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <cuda_runtime.h>
#include <tvm/ffi/error.h>

namespace tvm::ffi {
using ::dim3;
}

/// Throws a RuntimeError unless a CUDA runtime call succeeds.
#define TVM_FFI_CHECK_CUDA_ERROR(call)                                                          \
  do {                                                                                          \
    if (cudaError_t tfk_error = (call)) {                                                       \
      cudaGetLastError();                                                                       \
      TVM_FFI_THROW(RuntimeError) << #call " failed: " << cudaGetErrorString(tfk_error) << " (" \
                                  << cudaGetErrorName(tfk_error) << ")";                        \
    }                                                                                           \
  } while (false)

#endif  // TVM_FFI_EXTRA_CUDA_BASE_H_
