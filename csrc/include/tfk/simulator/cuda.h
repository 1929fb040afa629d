// What nvcc gives every CUDA source, for the simulator. TFK_SIMULATE is 2 with checks, else 1.
//
// The keywords that stand for themselves are rewritten after preprocessing, into calls of what is
// here; see _codegen/simulator/rewriting.py.
#ifndef TFK_SIMULATOR_CUDA_H_
#define TFK_SIMULATOR_CUDA_H_

#pragma GCC system_header

#define __global__ __global__
#define __device__ __device__
#define __host__ __host__
#define __shared__ __shared__
#define __constant__ __constant__
#define __managed__ __managed__
#define __launch_bounds__ __launch_bounds__
#define __grid_constant__
#define __maxnreg__(count)
#define __noinline__

#include <string.h>

// The compiler does not show the accesses of these. std::copy and std::fill use the builtins.
#if TFK_SIMULATE == 2
extern "C" {
void* memcpy(void*, const void*, size_t) noexcept __asm__("tfk_checked_memmove");
void* memmove(void*, const void*, size_t) noexcept __asm__("tfk_checked_memmove");
void* memset(void*, int, size_t) noexcept __asm__("tfk_checked_memset");
void* tfk_checked_memmove(void*, const void*, size_t) noexcept;
void* tfk_checked_memset(void*, int, size_t) noexcept;
#define TFK_DETAIL_WITH_OUTPUTS(f, Real)                                        \
  void sincos##f(Real, Real*, Real*) noexcept __asm__("tfk_checked_sincos" #f); \
  Real frexp##f(Real, int*) noexcept __asm__("tfk_checked_frexp" #f);           \
  Real modf##f(Real, Real*) noexcept __asm__("tfk_checked_modf" #f);            \
  Real remquo##f(Real, Real, int*) noexcept __asm__("tfk_checked_remquo" #f);
TFK_DETAIL_WITH_OUTPUTS(f, float)
TFK_DETAIL_WITH_OUTPUTS(, double)
#undef TFK_DETAIL_WITH_OUTPUTS
}
// clang copies and clears a struct, even a float4, by calling these under their own names.
#ifdef __clang__
__asm__(
    ".set memcpy, tfk_checked_memmove; .set memmove, tfk_checked_memmove;"
    ".set memset, tfk_checked_memset");
#endif
#define __builtin_memmove tfk_checked_memmove
#define __builtin_memset tfk_checked_memset
#endif
#define __assert_fail tfk_assert_fail

#include <assert.h>
#include <stdio.h>
#include <tfk/detail/hide_letters.h>
#include <tfk/detail/traits.h>
#include <tfk/simulator/runtime.h>

// Constant for as long as a thread lasts, so their reads need no checks.
#pragma GCC visibility push(hidden)
extern "C" const uint3 threadIdx, blockIdx;
extern "C" const dim3 blockDim, gridDim;
#pragma GCC visibility pop
constexpr int warpSize = 32;

namespace tfk::detail::sim {

TFK_PER_LIBRARY extern const Gpu gpu = {TFK_SIMULATED_ARCH, TFK_SIMULATE == 2};

// As on a GPU, each thread gets the arguments' bytes, and no constructor or destructor runs.
template <class Body>
void RunBody(const void* body) {
  union Copy {
    TFK_ALWAYS_INLINE Copy() {}
    TFK_ALWAYS_INLINE ~Copy() {}
    struct {
      char all[sizeof(Body)];
    } bytes;
    Body body;
  } copy;
  copy.bytes = *static_cast<const decltype(copy.bytes)*>(body);
  copy.body();
}

// Takes the arguments of __launch_bounds__.
constexpr int MostThreads(int threads = kMostThreads, int = 0, int = 0) { return threads; }

template <class Body>
TFK_ALWAYS_INLINE void AsKernel(const char* name, int most_threads, const Body& body) {
  Prepare({name, most_threads, new Body(body), sizeof body, RunBody<Body>,
           [](void* held) { delete static_cast<Body*>(held); }});
}

// `kernel<<<grid, block>>>(arguments)` becomes `Sizes(grid, block).Launch((kernel(arguments), 0))`.
struct LaunchSizes {
  void Launch(int) const { sim::Launch(grid, block, shared_bytes); }

  dim3 grid, block;
  size_t shared_bytes;
};
inline LaunchSizes Sizes(dim3 grid, dim3 block, size_t shared_bytes = 0, cudaStream_t = 0) {
  return {grid, block, shared_bytes};
}

TFK_ALWAYS_INLINE constexpr bool RunsOnDevice() {
  return !__builtin_is_constant_evaluated() && IsOnDevice();
}

// Gives false, so that it can stand before a loop's body as `if (Turn(...)); else`.
TFK_ALWAYS_INLINE constexpr bool Turn(int cost) {
  if (__builtin_is_constant_evaluated()) return false;
#if TFK_SIMULATE == 2
  Spend(cost);
#else
  if (TFK_UNLIKELY((budget -= cost) < 0)) Spend(0);
#endif
  return false;
}

template <class Item>
struct ShapeOf {
  static constexpr Shape Get(Shape outer) { return outer.item_bytes = sizeof(Item), outer; }
};
template <class Item, size_t kSize>
struct ShapeOf<Item[kSize]> {
  static constexpr Shape Get(Shape outer) {
    return outer.sizes[outer.rank++] = kSize, ShapeOf<Item>::Get(outer);
  }
};
template <class Item>
struct ShapeOf<Item[]> : ShapeOf<Item[1]> {};
template <class Variable>
inline constexpr Shape kShapeOf = ShapeOf<Variable>::Get({});

template <class Variable>
TFK_ALWAYS_INLINE bool Declare(Space space, const char* name, Variable& variable) {
  return Declare(space, name, __builtin_addressof(variable), kShapeOf<Variable>);
}

// The margins keep an overrun from looking like an access to the next array.
template <class Variable>
struct SharedStorage {
  static_assert(sizeof(Variable) <= kUsualSharedBytes,
                "tfk: a kernel has at most 48 KB of static shared memory");
  constexpr SharedStorage() : before(), nothing(), after() {}

  alignas(1024) char before[8192];
  union {
    char nothing;
    Variable value;
  };
  char after[8192];
};

template <class Variable>
struct Referred {
  using Type = Variable;
};
template <class Variable>
struct Referred<Variable&> : Referred<Variable> {};
template <class Variable>
using Unreferenced = typename Referred<Variable>::Type;

template <class Item>
Item (&Unbounded(Item (*)[1]))[];

__attribute__((error("tfk: the simulator does not run inline PTX"))) void RefusePtx();

}  // namespace tfk::detail::sim

TFK_ALWAYS_INLINE void __trap() { ::tfk::detail::sim::Trap("__trap() is called"); }
inline void __nanosleep(unsigned) {}
inline long long clock64() { return ::tfk::detail::sim::Clock(); }
#ifndef __clang__
#define __builtin_assume(condition) ((void)0)
#endif

TFK_ALWAYS_INLINE unsigned __isShared(const void* address) {
  return ::tfk::detail::sim::IsIn(::tfk::detail::sim::Space::kShared, address);
}

// One launch ends before the next begins.
inline void cudaGridDependencySynchronize() {}
inline void cudaTriggerProgrammaticLaunchCompletion() {}

// clang-format off
#define TFK_DETAIL_LOAD(name) \
  template <class Item> TFK_ALWAYS_INLINE Item name(const Item* address) { return *address; }
#define TFK_DETAIL_STORE(name)                                                    \
  template <class Item>                                                           \
  TFK_ALWAYS_INLINE void name(Item* address, ::tfk::detail::Identity<Item> value) { *address = value; }
TFK_DETAIL_LOAD(__ldg) TFK_DETAIL_LOAD(__ldca) TFK_DETAIL_LOAD(__ldcg) TFK_DETAIL_LOAD(__ldcs)
TFK_DETAIL_LOAD(__ldlu) TFK_DETAIL_LOAD(__ldcv)
TFK_DETAIL_STORE(__stwb) TFK_DETAIL_STORE(__stcg) TFK_DETAIL_STORE(__stcs) TFK_DETAIL_STORE(__stwt)
#undef TFK_DETAIL_LOAD
#undef TFK_DETAIL_STORE
// clang-format on

#include <tfk/simulator/atomics.h>
#include <tfk/simulator/collectives.h>
#include <tfk/simulator/math.h>

// Only from here, as the shuffles copy their own locals with it.
#if TFK_SIMULATE == 2
#define __builtin_memcpy tfk_checked_memmove
#endif

#include <tfk/detail/restore_letters.h>
#endif  // TFK_SIMULATOR_CUDA_H_
