// The current stream and the GPU's properties.
#pragma once

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <ATen/ATen.h>
#include <c10/cuda/CUDAStream.h>
#include <cuda_runtime.h>

namespace at::cuda {

// Asking takes a millisecond, so each answer is kept.
inline cudaDeviceProp* getDeviceProperties(DeviceIndex index) {
  static cudaDeviceProp* known[INT8_MAX + 1];
  if (index < 0) index = current_device();
  if (cudaDeviceProp* found = __atomic_load_n(&known[index], __ATOMIC_ACQUIRE)) return found;
  cudaDeviceProp asked;
  C10_CUDA_CHECK(cudaGetDeviceProperties(&asked, index));
  auto* kept = new cudaDeviceProp(asked);
  __atomic_store_n(&known[index], kept, __ATOMIC_RELEASE);
  return kept;
}

inline cudaDeviceProp* getCurrentDeviceProperties() { return getDeviceProperties(-1); }
inline int warp_size() { return getCurrentDeviceProperties()->warpSize; }

}  // namespace at::cuda
