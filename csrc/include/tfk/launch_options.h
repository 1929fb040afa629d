// The options of tfk::launch. tfk.h leaves them out, because a program that says
// `using namespace tfk;` may have a `cluster` of its own.
#ifndef TFK_LAUNCH_OPTIONS_H_
#define TFK_LAUNCH_OPTIONS_H_

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <tfk/detail/hide_letters.h>

#ifdef __CUDACC__
#include <tfk/launch.h>
#elif defined(TFK_DRIVER_LAUNCH)
#include <tfk/tfk.h>

#include <tfk/detail/cuda_types.h>
#endif

#include <tfk/detail/driver_calls.h>
#include <tfk/detail/extent.h>

namespace tfk {
namespace detail {

struct ResidentGrid {};
struct Cooperative {};
struct Dependent {};
struct Cluster {
  Extent extent;
};

inline void AddOption(LaunchPlan& plan, Cooperative) { plan.is_cooperative = true; }
inline void AddOption(LaunchPlan& plan, Dependent) { plan.is_dependent = true; }
inline void AddOption(LaunchPlan& plan, Cluster option) {
  dim3 sizes = option.extent.sizes;
  plan.cluster[0] = sizes.x, plan.cluster[1] = sizes.y, plan.cluster[2] = sizes.z;
}

// Takes the arguments of tfk::launch that follow the kernel.
struct Planned : LaunchPlan {
  template <class... Options>
  Planned(Extent blocks, Extent threads, size_t bytes = 0, Options... options)
      : LaunchPlan{{blocks.sizes.x, blocks.sizes.y, blocks.sizes.z},
                   {threads.sizes.x, threads.sizes.y, threads.sizes.z},
                   bytes,
                   false} {
    static_assert((... && kIsOneOf<Options, Cooperative, Dependent, Cluster>),
                  "tfk: a launch option is tfk::cooperative, tfk::cluster(x, y, z) or "
                  "tfk::dependent; the stream is always the caller's");
    (AddOption(*this, options), ...);
  }

  template <class Grid, class... Options, Require<kSame<Grid, ResidentGrid>> = 0>
  Planned(Grid, Extent threads, size_t bytes = 0, Options... options)
      : Planned(Extent(1), threads, bytes, options...) {
    is_resident = true;
  }
};

}  // namespace detail

/// As the grid: as many blocks as can run at once.
inline constexpr detail::ResidentGrid resident_grid;

/// Lets the whole grid synchronise. All its blocks must be able to run at once.
inline constexpr detail::Cooperative cooperative;

/// Lets the kernel start before the stream's previous kernel ends, on compute capability 9.0 and
/// later. It must call cudaGridDependencySynchronize() before it touches memory that others use.
inline constexpr detail::Dependent dependent;

/// Groups the blocks into clusters of this size.
inline detail::Cluster cluster(int64_t x, int64_t y = 1, int64_t z = 1) { return {{x, y, z}}; }

/// The number of multiprocessors of the call's GPU.
inline int sm_count() {
#ifdef TFK_SIMULATED_RUNTIME
  return detail::sim::kMultiprocessors;
#else
  return detail::CountMultiprocessors();
#endif
}

#ifdef __CUDACC__
namespace detail {

// The driver serves the options, so that they mean the same for a kernel that NVRTC compiled.
template <class... Parameters>
struct [[nodiscard]] PlannedLaunch {
  void operator()(Parameters... arguments) const {
#ifdef TFK_SIMULATE
    if (plan.is_cooperative || plan.cluster[0] * plan.cluster[1] * plan.cluster[2] != 1) {
      Fail("ValueError", "the simulator does not run grid sync or clusters");
    }
    dim3 grid(plan.is_resident ? sm_count() : plan.grid[0], plan.grid[1], plan.grid[2]);
    dim3 block(plan.block[0], plan.block[1], plan.block[2]);
    launch(kernel, grid, block, plan.shared_bytes)(arguments...);
#else
    void* addresses[] = {__builtin_addressof(arguments)..., nullptr};
    cudaFunction_t function;
    NoteLaunch(stream());  // So the call reports a failure of the next line.
    if (cudaGetFuncBySymbol(&function, reinterpret_cast<const void*>(kernel))) return;
    LaunchFunction(function, CurrentCudaDevice(), plan, addresses);
#endif
  }

  void (*kernel)(Parameters...);
  Planned plan;
};

}  // namespace detail

template <class... Parameters, class Option, class... Options>
detail::PlannedLaunch<Parameters...> launch(void (*kernel)(Parameters...), detail::Extent grid,
                                            detail::Extent block, size_t shared_bytes,
                                            Option option, Options... options) {
  return {kernel, {grid, block, shared_bytes, option, options...}};
}

template <class... Parameters, class Grid, class... Options,
          detail::Require<detail::kSame<Grid, detail::ResidentGrid>> = 0>
detail::PlannedLaunch<Parameters...> launch(void (*kernel)(Parameters...), Grid grid,
                                            detail::Extent block, size_t shared_bytes = 0,
                                            Options... options) {
  return {kernel, {grid, block, shared_bytes, options...}};
}
#endif

}  // namespace tfk

#include <tfk/detail/restore_letters.h>
#endif  // TFK_LAUNCH_OPTIONS_H_
