// What holds for a launch through the runtime and for one through the driver.
#ifndef TFK_DETAIL_LAUNCH_RULES_H_
#define TFK_DETAIL_LAUNCH_RULES_H_

#include <tfk/detail/failure.h>

namespace tfk::detail {

// Whether there is anything to launch. Refuses a grid that no GPU takes.
inline bool HasBlocks(unsigned x, unsigned y, unsigned z) {
  if (!x || !y || !z) return false;
  if (y > 65535 || z > 65535) {
    Fail("ValueError",
         "the grid is (%u, %u, %u), but y and z stop at 65535; put the long axis in x", x, y, z);
  }
  return true;
}

// Gives how much dynamic shared memory `kernel` may have now: without asking, 48 KB less its static
// share. If that is too little it opts in to all there is, so no thread lowers another's limit.
// Each function of `Api` gives a status. After a failure, the launch says why.
template <class Api>
TFK_COLD size_t OptInToSharedMemory(const void* kernel, int device, size_t bytes) {
  int fixed, allowed, most;
  if (Api::Read(kernel, fixed, allowed)) return 0;
  if (bytes <= size_t(allowed)) return allowed;
  if (Api::Most(device, most)) return 0;
  most -= fixed;
  if (bytes > size_t(most)) {
    Fail("ValueError", "a block asks for %zu bytes of shared memory, and this GPU can give it %d",
         bytes, most);
  }
  return Api::Allow(kernel, most) ? 0 : most;
}

// Remembers recent answers, so that a launch in a loop does not ask each time.
template <class Api>
TFK_WARM void AllowSharedMemory(const void* kernel, int device, size_t bytes) {
  struct Allowance {
    const void* kernel;
    int device;
    size_t bytes;
  };
  constexpr unsigned kRemembered = 8;
  static __thread Allowance recent[kRemembered];
  static __thread unsigned oldest;
  for (const Allowance& each : recent) {
    if (each.kernel == kernel && each.device == device && bytes <= each.bytes) return;
  }
  recent[oldest++ % kRemembered] = {kernel, device,
                                    OptInToSharedMemory<Api>(kernel, device, bytes)};
}

// Ends the error of a library that has no code for the GPU. `archs` may be null.
TFK_COLD inline void AdviseOnArchs(Text& text, const char* gpu, int major, int minor,
                                   const char* archs) {
  text.Format("; the GPU is %s (%d.%d)", gpu, major, minor);
  if (archs) text.Format(" and the library holds code for %s", archs);
  text.Format("; build it with \"%d.%d\" in cuda_archs", major, minor);
}

}  // namespace tfk::detail
#endif  // TFK_DETAIL_LAUNCH_RULES_H_
