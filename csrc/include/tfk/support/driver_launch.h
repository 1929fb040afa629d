// A launch through the driver, with its options.
#ifndef TFK_SUPPORT_DRIVER_LAUNCH_H_
#define TFK_SUPPORT_DRIVER_LAUNCH_H_

#include <tfk/detail/driver_calls.h>
#include <tfk/detail/launch_rules.h>
#include <tfk/support/driver.h>

namespace tfk::detail {

struct DriverSharedMemory {
  static int Read(const void* kernel, int& fixed, int& allowed) {
    auto get = cu::Driver().FuncGetAttribute;
    return get(&fixed, cu::kSharedSizeBytes, const_cast<void*>(kernel)) ||
           get(&allowed, cu::kMaxDynamicSharedSizeBytes, const_cast<void*>(kernel));
  }
  static int Most(int device, int& bytes) {
    return cu::Driver().DeviceGetAttribute(&bytes, cu::kMaxSharedMemoryPerBlockOptin, device);
  }
  static int Allow(const void* kernel, int bytes) {
    return cu::Driver().FuncSetAttribute(const_cast<void*>(kernel), cu::kMaxDynamicSharedSizeBytes,
                                         bytes);
  }
};

TFK_WARM inline int CountMultiprocessors() {
  return cu::AttributeOf(cu::CurrentDevice(), cu::kMultiprocessorCount);
}

// Saturates, so that absurd sizes are refused and do not wrap round.
TFK_ALWAYS_INLINE int Volume(const unsigned (&sizes)[3]) {
  double volume = 1.0 * sizes[0] * sizes[1] * sizes[2];
  return volume < INT32_MAX ? static_cast<int>(volume) : INT32_MAX;
}

TFK_WARM inline void RequireOfGpu(int device, cu::DeviceAttribute ability, const char* need) {
  if (cu::AttributeOf(device, ability)) return;
  Fail("RuntimeError", "%s; this GPU is %d.%d", need,
       cu::AttributeOf(device, cu::kComputeCapabilityMajor),
       cu::AttributeOf(device, cu::kComputeCapabilityMinor));
}

TFK_WARM inline void CheckCluster(void* function, int device, const LaunchPlan& plan) {
  constexpr int kMostPortable = 8;
  const unsigned *grid = plan.grid, *size = plan.cluster;
  if (!Volume(plan.cluster)) {
    Fail("ValueError", "the cluster is (%u, %u, %u), but must have a block", size[0], size[1],
         size[2]);
  }
  if (grid[0] % size[0] || grid[1] % size[1] || grid[2] % size[2]) {
    Fail("ValueError",
         "the grid is (%u, %u, %u), which clusters of (%u, %u, %u) do not divide; round it up",
         grid[0], grid[1], grid[2], size[0], size[1], size[2]);
  }
  RequireOfGpu(device, cu::kClusterLaunch, "tfk::cluster needs compute capability 9.0 or later");
  if (Volume(plan.cluster) <= kMostPortable) return;
  cu::Check("cannot have a cluster of more than 8 blocks",
            cu::Driver().FuncSetAttribute(function, cu::kNonPortableClusterSizeAllowed, 1));
}

// How many clusters can run at once. With none asked for, each block is one.
TFK_WARM inline int CountResident(void* function, int device, const LaunchPlan& plan) {
  constexpr const char* kAction = "cannot tell how many blocks can run at once";
  int count = 0;
  if (Volume(plan.cluster) == 1) {
    cu::Check(kAction, cu::Driver().OccupancyMaxActiveBlocksPerMultiprocessor(
                           &count, function, Volume(plan.block), plan.shared_bytes));
    return count * cu::AttributeOf(device, cu::kMultiprocessorCount);
  }
  const unsigned *block = plan.block, *size = plan.cluster;
  cu::LaunchAttribute attribute = {cu::kClusterDimension, {size[0], size[1], size[2]}};
  cu::LaunchConfig config = {{size[0], size[1], size[2]},
                             {block[0], block[1], block[2]},
                             static_cast<unsigned>(plan.shared_bytes),
                             nullptr,
                             &attribute,
                             1};
  cu::Check(kAction, cu::Driver().OccupancyMaxActiveClusters(&count, function, &config));
  return count;
}

TFK_WARM inline void LaunchFunction(void* function, int device, LaunchPlan plan, void** arguments) {
  unsigned *grid = plan.grid, *block = plan.block, *size = plan.cluster;
  if (!HasBlocks(grid[0], grid[1], grid[2])) return;
  if (plan.shared_bytes) AllowSharedMemory<DriverSharedMemory>(function, device, plan.shared_bytes);
  if (plan.is_resident) memcpy(grid, size, sizeof plan.grid);

  cu::LaunchAttribute attributes[3];
  unsigned count = 0;
  if (Volume(plan.cluster) != 1) {
    CheckCluster(function, device, plan);
    attributes[count++] = {cu::kClusterDimension, {size[0], size[1], size[2]}};
  }
  if (plan.is_cooperative) {
    RequireOfGpu(device, cu::kCooperativeLaunch, "tfk::cooperative is not supported here");
    attributes[count++] = {cu::kCooperative, {1}};
  }
  // On an older GPU the kernel waits for the previous one, which is slower and just as right.
  if (plan.is_dependent && cu::AttributeOf(device, cu::kComputeCapabilityMajor) >= 9) {
    attributes[count++] = {cu::kProgrammaticStreamSerialization, {1}};
  }
  if (plan.is_resident && !(grid[0] *= CountResident(function, device, plan))) {
    Fail("ValueError",
         "tfk::resident_grid is empty, as this GPU cannot run a block of %d threads%s with %zu "
         "bytes "
         "of shared memory",
         Volume(plan.block), Volume(plan.cluster) > 1 ? " in such a cluster" : "",
         plan.shared_bytes);
  }

  cu::LaunchConfig config = {{grid[0], grid[1], grid[2]},
                             {block[0], block[1], block[2]},
                             static_cast<unsigned>(plan.shared_bytes),
                             tfk_stream(kDLCUDA, device),
                             count ? attributes : nullptr,
                             count};
  int status = cu::Driver().LaunchKernelEx(&config, function, arguments, nullptr);
  if (status == cu::kCooperativeLaunchTooLarge) {
    Fail("ValueError",
         "a cooperative grid has %d blocks, but only %d can run at once; use tfk::resident_grid",
         Volume(plan.grid), CountResident(function, device, plan) * Volume(plan.cluster));
  }
  cu::Check("launch failed", status);
}

}  // namespace tfk::detail
#endif  // TFK_SUPPORT_DRIVER_LAUNCH_H_
