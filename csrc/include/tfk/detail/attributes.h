#ifndef TFK_DETAIL_ATTRIBUTES_H_
#define TFK_DETAIL_ATTRIBUTES_H_

// One copy for each library, however many of its units include the header, and none shared
// between libraries.
#define TFK_PER_LIBRARY __attribute__((weak, visibility("hidden")))

// The functions in tfk/support are no templates, and compiling them would be most of a small
// kernel's build. So the loader links them prebuilt, and defines TFK_PREBUILT_SUPPORT to leave
// them unread. Any other build gets them from the headers, with as little optimising as will do:
// TFK_COLD code runs on failure or at load, and TFK_WARM code on every call.
#if defined(TFK_BUILDING_SUPPORT)
#define TFK_COLD __attribute__((cold, used))
#define TFK_WARM __attribute__((used))
#elif defined(__clang__)
#define TFK_COLD __attribute__((cold, noinline, optnone))
#define TFK_WARM __attribute__((noinline))
#else
#define TFK_COLD __attribute__((cold, noinline, optimize("O0")))
#define TFK_WARM __attribute__((noinline, optimize("O1")))
#endif

#define TFK_ALWAYS_INLINE inline __attribute__((always_inline))
#define TFK_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

// The simulator runs device code on the CPU, where PTX means nothing.
#if defined(__CUDA_ARCH__) && !defined(TFK_SIMULATE)
#define TFK_DETAIL_ON_GPU
#endif

#if defined(__CUDACC__) && !defined(TFK_SIMULATE)
#define TFK_HOST_DEVICE __host__ __device__
#else
#define TFK_HOST_DEVICE
#endif

#endif  // TFK_DETAIL_ATTRIBUTES_H_
