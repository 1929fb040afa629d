// What a unit may ask of the CUDA driver, with no CUDA header.
#ifndef TFK_DETAIL_DRIVER_CALLS_H_
#define TFK_DETAIL_DRIVER_CALLS_H_

#include <tfk/detail/call.h>

namespace tfk::detail {

// All that the arguments of tfk::launch say.
struct LaunchPlan {
  unsigned grid[3], block[3];
  size_t shared_bytes;
  bool is_resident;  // The grid is as many blocks as can run at once.
  bool is_cooperative = false, is_dependent = false;
  unsigned cluster[3] = {1, 1, 1};
};

// Launches a CUfunction of the current context, which is on `device`, on the caller's stream.
void LaunchFunction(void* function, int device, LaunchPlan plan, void** arguments);

// Launches the kernel of the export that is being called, which `names` and `images` hold.
void LaunchExported(const char* const* names, const void* const* images, const LaunchPlan& plan,
                    void** arguments);

int CountMultiprocessors();

void InstallDriverHooks();

}  // namespace tfk::detail

#ifndef TFK_PREBUILT_SUPPORT
#include <tfk/support/driver_hooks.h>
#include <tfk/support/driver_images.h>
#endif
#endif  // TFK_DETAIL_DRIVER_CALLS_H_
