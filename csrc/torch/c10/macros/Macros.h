// torch's portability macros, and the small C headers that its sources count on.
#pragma once

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <assert.h>
#include <float.h>
#include <limits.h>
#include <stdint.h>
#include <tfk/detail/attributes.h>

#ifdef __CUDACC__
#define C10_HOST __host__
#define C10_DEVICE __device__
#else
#define C10_HOST
#define C10_DEVICE
#endif
#define C10_HOST_DEVICE TFK_HOST_DEVICE
#define CUDA_KERNEL_ASSERT(condition) assert(condition);
#define C10_WARP_SIZE 32
#define C10_RESTRICT __restrict
#define C10_ALWAYS_INLINE TFK_ALWAYS_INLINE
#define C10_LIKELY(condition) (__builtin_expect(static_cast<bool>(condition), 1))
#define C10_UNLIKELY(condition) (__builtin_expect(static_cast<bool>(condition), 0))

namespace c10 {
namespace cuda {}
}  // namespace c10

namespace at {
using namespace c10;
namespace cuda {
using namespace c10::cuda;
}
}  // namespace at

namespace torch {
using namespace at;
}

// What these headers need and torch's do not have.
namespace tfk {
namespace detail {}
namespace aten {
using namespace detail;
}
}  // namespace tfk
