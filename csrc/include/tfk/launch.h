// Launching a kernel on the caller's stream. For CUDA units only.
#ifndef TFK_LAUNCH_H_
#define TFK_LAUNCH_H_

#include <tfk/detail/cuda.h>

namespace tfk {

/// The caller's stream on the current device: `kernel<<<grid, block, 0, tfk::stream()>>>(...)`.
inline cudaStream_t stream() { return detail::CurrentStream(); }

namespace detail {

// A dim3 that refuses the 64-bit sizes which dim3 would silently cut short.
struct Extent {
  Extent(dim3 sizes) : sizes(sizes) {}
  template <class X, class Y = int, class Z = int, Require<std::is_integral_v<X>> = 0>
  Extent(X x, Y y = 1, Z z = 1) : sizes(Narrow(x), Narrow(y), Narrow(z)) {}

  static unsigned Narrow(int64_t size) {
    if (size < 0 || size > INT32_MAX) {
      Fail("ValueError", "a launch cannot have %ld blocks or threads on one axis", long(size));
    }
    return static_cast<unsigned>(size);
  }

  dim3 sizes;
};

// What a kernel gets without asking is 48 KB less its static shared memory.
TFK_WARM inline void AllowSharedMemory(const void* kernel, size_t bytes) {
  cudaFuncAttributes attributes;
  if (cudaFuncGetAttributes(&attributes, kernel) != cudaSuccess) return;  // The launch says why.
  if (bytes <= static_cast<size_t>(attributes.maxDynamicSharedSizeBytes)) return;
  if (bytes > INT32_MAX || cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                                static_cast<int>(bytes)) != cudaSuccess) {
    cudaGetLastError();
    Fail("RuntimeError", "this GPU cannot give a block %zu bytes of shared memory", bytes);
  }
}

template <class... Parameters>
struct [[nodiscard]] Launch {
  void operator()(Parameters... arguments) const {
    if (!grid.x || !grid.y || !grid.z) return;
    if (shared_bytes) AllowSharedMemory(reinterpret_cast<const void*>(kernel), shared_bytes);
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
