// Checks of the CUDA runtime's results.
#pragma once

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <c10/util/Exception.h>
#include <cuda_runtime_api.h>

namespace tfk::aten {

inline void CheckCuda(cudaError_t error, const char* file, int line) {
  if (C10_LIKELY(error == cudaSuccess)) return;
  cudaGetLastError();  // Or the next launch would be blamed.
  FailAt("RuntimeError", Text().Format("CUDA error: %s", cudaGetErrorString(error)).c_str(), file,
         line);
}

}  // namespace tfk::aten

#define C10_CUDA_CHECK(...) ::tfk::aten::CheckCuda(__VA_ARGS__, __FILE__, __LINE__)
#define C10_CUDA_KERNEL_LAUNCH_CHECK() C10_CUDA_CHECK(cudaGetLastError())
#define AT_CUDA_CHECK C10_CUDA_CHECK
