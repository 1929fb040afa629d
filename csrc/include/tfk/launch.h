// Launching a kernel on the caller's stream. For CUDA units only.
#ifndef TFK_LAUNCH_H_
#define TFK_LAUNCH_H_

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <tfk/detail/cuda.h>
#include <tfk/detail/extent.h>

namespace tfk {

/// The caller's stream on the current device: `kernel<<<grid, block, 0, tfk::stream()>>>(...)`.
inline cudaStream_t stream() { return detail::CurrentStream(); }

namespace detail {

struct RuntimeSharedMemory {
  static int Read(const void* kernel, int& fixed, int& allowed) {
    cudaFuncAttributes has;
    if (cudaError_t error = cudaFuncGetAttributes(&has, kernel)) return error;
    fixed = int(has.sharedSizeBytes), allowed = has.maxDynamicSharedSizeBytes;
    return 0;
  }
  static int Most(int device, int& bytes) {
    return cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, device);
  }
  static int Allow(const void* kernel, int bytes) {
    return cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
  }
};

template <class... Parameters>
struct [[nodiscard]] Launch {
  void operator()(Parameters... arguments) const {
    if (!HasBlocks(grid.x, grid.y, grid.z)) return;
    if (shared_bytes) {
      AllowSharedMemory<RuntimeSharedMemory>(reinterpret_cast<const void*>(kernel),
                                             CurrentCudaDevice(), shared_bytes);
    }
    kernel<<<grid, block, shared_bytes, stream()>>>(arguments...);
  }

  void (*kernel)(Parameters...);
  dim3 grid, block;
  size_t shared_bytes;
};

}  // namespace detail

/// `tfk::launch(kernel, grid, block, shared_bytes)(arguments...)` launches on the caller's
/// stream, opts in to as much shared memory as it asks for, and does nothing for an empty grid.
template <class... Parameters>
detail::Launch<Parameters...> launch(void (*kernel)(Parameters...), detail::Extent grid,
                                     detail::Extent block, size_t shared_bytes = 0) {
  return {kernel, grid.sizes, block.sizes, shared_bytes};
}

}  // namespace tfk
#endif  // TFK_LAUNCH_H_
