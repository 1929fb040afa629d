// Runs simple CUDA kernels on the CPU, to check their indexing and barriers. It says nothing of
// a GPU's speed or memory model. Put it before a .cu source, and define TFK_TILE_H_ for the build.
//
// Blocks run one after another. Each thread is a fiber that runs until it must wait, which is as
// far ahead of the others as it could ever get, so a missing barrier gives a wrong result.
#include <math.h>
#include <ucontext.h>

#define __global__
#define __device__
#define __shared__ static

struct dim3 {
  dim3(int64_t x = 1, int64_t y = 1, int64_t z = 1) : x(x), y(y), z(z) {}
  unsigned x, y, z;
};

struct alignas(16) float4 {
  float x, y, z, w;
};

inline dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {

constexpr unsigned kWarpSize = 32, kMostThreads = 1024, kStackBytes = 32 << 10;
enum State { kReady, kAtWarpBarrier, kAtBlockBarrier, kDone };

inline ucontext_t scheduler, fibers[kMostThreads];
inline char stacks[kMostThreads][kStackBytes];
inline State states[kMostThreads];
inline float offered[kMostThreads];
inline unsigned running;
inline bool backwards;  // Flips at each launch, as either order can hide a race.

inline void Stop(State state) {
  states[running] = state;
  swapcontext(&fibers[running], &scheduler);
}

// Releases the threads from `first` to `last` if they all wait at `barrier`.
inline bool Release(unsigned first, unsigned last, State barrier) {
  for (unsigned i = first; i < last; ++i) {
    if (states[i] != barrier) return false;
  }
  for (unsigned i = first; i < last; ++i) states[i] = kReady;
  return true;
}

inline dim3 Unravel(int64_t index, dim3 sizes) {
  return {index % sizes.x, index / sizes.x % sizes.y, index / sizes.x / sizes.y};
}

inline void RunWarp(unsigned first, unsigned count) {
  do {
    for (unsigned i = 0; i < count; ++i) {
      running = first + (backwards ? count - 1 - i : i);
      threadIdx = Unravel(running, blockDim);
      if (states[running] == kReady) swapcontext(&scheduler, &fibers[running]);
    }
  } while (count == kWarpSize && Release(first, first + count, kAtWarpBarrier));
}

inline void RunBlock(void (*body)()) {
  unsigned threads = blockDim.x * blockDim.y * blockDim.z;
  unsigned warps = (threads + kWarpSize - 1) / kWarpSize;
  TVM_FFI_ICHECK(threads > 0 && threads <= kMostThreads);
  for (unsigned i = 0; i < threads; ++i) {
    getcontext(&fibers[i]);
    fibers[i].uc_stack = {stacks[i], 0, kStackBytes};
    makecontext(&fibers[i], body, 0);
    states[i] = kReady;
  }
  do {
    for (unsigned i = 0; i < warps; ++i) {
      unsigned first = (backwards ? warps - 1 - i : i) * kWarpSize;
      RunWarp(first, threads - first < kWarpSize ? threads - first : kWarpSize);
    }
  } while (Release(0, threads, kAtBlockBarrier));
  TVM_FFI_ICHECK(Release(0, threads, kDone)) << "only some threads reached a barrier";
}

}  // namespace emulator

inline void __syncthreads() { emulator::Stop(emulator::kAtBlockBarrier); }

inline float __shfl_xor_sync(unsigned, float value, int lanes) {
  emulator::offered[emulator::running] = value;
  emulator::Stop(emulator::kAtWarpBarrier);
  value = emulator::offered[emulator::running ^ lanes];
  emulator::Stop(emulator::kAtWarpBarrier);
  return value;
}

inline bool __isShared(const void* address) {
  return uintptr_t(address) - uintptr_t(emulator::stacks) >= sizeof emulator::stacks;
}

inline float rsqrtf(float value) { return 1 / sqrtf(value); }

namespace tfk {

template <class... Parameters>
auto launch(void (*kernel)(Parameters...), dim3 grid, dim3 block) {
  return [=](Parameters... arguments) {
    auto thread = [&] { kernel(arguments...); };
    static decltype(thread)* current;
    current = &thread, gridDim = grid, blockDim = block;
    emulator::backwards = !emulator::backwards;
    for (int64_t i = 0, blocks = int64_t{grid.x} * grid.y * grid.z; i < blocks; ++i) {
      blockIdx = emulator::Unravel(emulator::backwards ? blocks - 1 - i : i, grid);
      emulator::RunBlock([] { (*current)(), emulator::Stop(emulator::kDone); });
    }
  };
}

}  // namespace tfk

// The device's side of the tiles.
#undef TFK_TILE_H_
#define __CUDA_ARCH__ 800
#include <tfk/tile.h>
#undef __CUDA_ARCH__

// tfk::cuda::In and its like take CPU tensors.
#define cuda cpu
