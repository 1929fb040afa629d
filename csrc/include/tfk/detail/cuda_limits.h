// cuda::std::numeric_limits of the small floats, which cub and thrust use too. That header is slow
// to compile, so the loader includes this one only for a source that names both.
#ifndef TFK_DETAIL_CUDA_LIMITS_H_
#define TFK_DETAIL_CUDA_LIMITS_H_

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

// The simulator's cuda::std is the host's std.
#if __has_include(<cuda/std/limits>) && !defined(TFK_SIMULATED_RUNTIME)
#include <tfk/floats.h>

#include <cuda/std/limits>

template <int Exponent, int Mantissa, bool Finite>
class cuda::std::numeric_limits<::tfk::detail::SmallFloat<Exponent, Mantissa, Finite>>
    : public ::tfk::detail::Limits<::tfk::detail::SmallFloat<Exponent, Mantissa, Finite>,
                                   ::cuda::std::numeric_limits<float>> {};
#endif
#endif  // TFK_DETAIL_CUDA_LIMITS_H_
