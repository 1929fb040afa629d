// Launching a kernel on the caller's stream. For CUDA units only.
#ifndef TFK_LAUNCH_H_
#define TFK_LAUNCH_H_

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <tfk/detail/cuda.h>

namespace tfk {

/// The caller's stream on the current device: `kernel<<<grid, block, 0, tfk::stream()>>>(...)`.
inline cudaStream_t stream() { return detail::CurrentStream(); }

namespace detail {

// A dim3 that refuses the 64-bit sizes which dim3 would silently cut short.
struct Extent {
  Extent(dim3 sizes) : sizes(sizes) {}
  template <class X, class Y = int, class Z = int, Require<kIsIntegral<X>> = 0>
  Extent(X x, Y y = 1, Z z = 1) : sizes(Narrow(x), Narrow(y), Narrow(z)) {}

  static unsigned Narrow(int64_t size) {
    if (size < 0 || size > INT32_MAX) {
      Fail("ValueError", "a launch cannot have %ld blocks or threads on one axis", long(size));
    }
    return static_cast<unsigned>(size);
  }

  dim3 sizes;
};

// Gives how much dynamic shared memory `kernel` may have now: without asking, 48 KB less its static
// share. If that is too little it opts in to all there is, so no thread lowers another's limit.
TFK_COLD inline size_t OptInToSharedMemory(const void* kernel, int device, size_t bytes) {
  cudaFuncAttributes has;
  if (cudaFuncGetAttributes(&has, kernel) != cudaSuccess) return 0;  // The launch says why.
  if (bytes <= size_t(has.maxDynamicSharedSizeBytes)) return has.maxDynamicSharedSizeBytes;
  int most;
  if (cudaDeviceGetAttribute(&most, cudaDevAttrMaxSharedMemoryPerBlockOptin, device)) return 0;
  most -= int(has.sharedSizeBytes);
  if (bytes > size_t(most)) {
    Fail("ValueError", "a block asks for %zu bytes of shared memory, and this GPU can give it %d",
         bytes, most);
  }
  return cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most) ? 0 : most;
}

// Remembers recent answers, so that a launch in a loop does not ask the runtime each time.
TFK_WARM inline void AllowSharedMemory(const void* kernel, size_t bytes) {
  struct Allowance {
    const void* kernel;
    int device;
    size_t bytes;
  };
  constexpr unsigned kRemembered = 8;
  static __thread Allowance recent[kRemembered];
  static __thread unsigned oldest;
  int device = CurrentCudaDevice();
  for (const Allowance& each : recent) {
    if (each.kernel == kernel && each.device == device && bytes <= each.bytes) return;
  }
  recent[oldest++ % kRemembered] = {kernel, device, OptInToSharedMemory(kernel, device, bytes)};
}

template <class... Parameters>
struct [[nodiscard]] Launch {
  void operator()(Parameters... arguments) const {
    if (!grid.x || !grid.y || !grid.z) return;
    if (grid.y > 65535 || grid.z > 65535) {
      Fail("ValueError",
           "the grid is (%u, %u, %u), but y and z stop at 65535; put the long axis in x", grid.x,
           grid.y, grid.z);
    }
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
