// Launches a kernel that NVRTC compiled, from a unit with no CUDA header and no CUDA runtime.
#ifndef TFK_DETAIL_DRIVER_LAUNCH_H_
#define TFK_DETAIL_DRIVER_LAUNCH_H_

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <tfk/tfk.h>

#include <tfk/detail/hide_letters.h>

#include <tfk/detail/cuda_types.h>
#include <tfk/launch_options.h>

extern "C" {
// The lowered names, by each declaration's `tfk_kernel`.
extern __attribute__((visibility("hidden"))) const char* const tfk_kernel_names[];
// Cubins and PTX, the best first, and then null.
extern __attribute__((visibility("hidden"))) const void* const tfk_device_images[];
}

namespace tfk::detail {

template <class Kernel>
struct LaunchLoaded;

// `LaunchLoaded<Kernel>(grid, block, ...)(arguments...)` is as tfk::launch.
template <class... Parameters>
struct [[nodiscard]] LaunchLoaded<void(Parameters...)> : Planned {
  using Planned::Planned;

  void operator()(Parameters... arguments) const {
    void* addresses[] = {__builtin_addressof(arguments)..., nullptr};
    LaunchExported(tfk_kernel_names, tfk_device_images, *this, addresses);
  }
};

TFK_COLD __attribute__((constructor)) static void InstallHooksAtLoad() { InstallDriverHooks(); }

}  // namespace tfk::detail

#include <tfk/detail/restore_letters.h>
#endif  // TFK_DETAIL_DRIVER_LAUNCH_H_
