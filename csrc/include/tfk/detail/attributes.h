#ifndef TFK_DETAIL_ATTRIBUTES_H_
#define TFK_DETAIL_ATTRIBUTES_H_

// One copy for each library, however many of its units include the header, and none shared
// between libraries.
#define TFK_PER_LIBRARY __attribute__((weak, visibility("hidden")))

// Code that runs on failure or at load is left unoptimised, as optimising it would take most of
// a small kernel's build time. TFK_WARM is the checks of every call: optimised, but cheaply.
#ifdef __clang__
#define TFK_COLD __attribute__((cold, noinline, optnone))
#define TFK_WARM __attribute__((noinline))
#else
#define TFK_COLD __attribute__((cold, noinline, optimize("O0")))
#define TFK_WARM __attribute__((noinline, optimize("O1")))
#endif

#define TFK_COLD_STATIC TFK_COLD __attribute__((unused)) static
#define TFK_ALWAYS_INLINE inline __attribute__((always_inline))
#define TFK_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#ifdef __CUDACC__
#define TFK_HOST_DEVICE __host__ __device__
#else
#define TFK_HOST_DEVICE
#endif

#endif  // TFK_DETAIL_ATTRIBUTES_H_
