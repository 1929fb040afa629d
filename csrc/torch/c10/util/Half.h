// at::Half and at::BFloat16. Unlike tfk::f16, they round after each operation among themselves.
#pragma once

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <c10/macros/Macros.h>
#include <string.h>
#include <tfk/floats.h>

namespace c10 {

// `Format` is tfk::f16 or tfk::bf16.
template <class Format>
struct alignas(2) ReducedFloat {
  struct from_bits_t {};
  C10_HOST_DEVICE static constexpr from_bits_t from_bits() { return {}; }

  ReducedFloat() = default;
  C10_HOST_DEVICE constexpr ReducedFloat(unsigned short bits, from_bits_t) : x(bits) {}
  C10_HOST_DEVICE constexpr ReducedFloat(float value) : x(Format(value).bits) {}
  C10_HOST_DEVICE constexpr operator float() const { return ::tfk::aten::BitCast<Format>(x); }

  // To and from CUDA's type, which is complete only where the source uses it.
  template <class Twin, ::tfk::aten::Require<::tfk::aten::kSame<Twin, typename Format::Twin>> = 0>
  C10_HOST_DEVICE ReducedFloat(const Twin& value) : x(Format(value).bits) {}
  template <class Twin, ::tfk::aten::Require<::tfk::aten::kSame<Twin, __half>&& ::tfk::aten::kSame<
                            Twin, typename Format::Twin>> = 0>
  C10_HOST_DEVICE operator Twin() const {
    return As<Twin>();
  }
  template <class Twin, ::tfk::aten::EnableIf<::tfk::aten::kSame<Twin, __nv_bfloat16>&& ::tfk::
                                                  aten::kSame<Twin, typename Format::Twin>,
                                              long> = 0>
  C10_HOST_DEVICE explicit operator Twin() const {
    return As<Twin>();
  }

  C10_HOST_DEVICE friend ReducedFloat operator-(ReducedFloat a) { return -float(a); }

// A float or a double widens the other side. An integer is rounded to this format first.
#define TFK_TORCH_MIXED(op, Result, Other, Converted)                  \
  C10_HOST_DEVICE friend Result operator op(ReducedFloat a, Other b) { \
    return float(a) op Converted(b);                                   \
  }                                                                    \
  C10_HOST_DEVICE friend Result operator op(Other a, ReducedFloat b) { \
    return Converted(a) op float(b);                                   \
  }
#define TFK_TORCH_ARITHMETIC(op)                                                            \
  C10_HOST_DEVICE friend ReducedFloat operator op(ReducedFloat a, ReducedFloat b) {         \
    return float(a) op float(b);                                                            \
  }                                                                                         \
  C10_HOST_DEVICE friend ReducedFloat& operator op## = (ReducedFloat & a, ReducedFloat b) { \
    return a = a op b;                                                                      \
  }                                                                                         \
  TFK_TORCH_MIXED(op, float, float, float)                                                  \
  TFK_TORCH_MIXED(op, double, double, double)                                               \
  TFK_TORCH_MIXED(op, ReducedFloat, int, Rounded)                                           \
  TFK_TORCH_MIXED(op, ReducedFloat, int64_t, Rounded)
  TFK_TORCH_ARITHMETIC(+)
  TFK_TORCH_ARITHMETIC(-)
  TFK_TORCH_ARITHMETIC(*)
  TFK_TORCH_ARITHMETIC(/)
#undef TFK_TORCH_ARITHMETIC
#undef TFK_TORCH_MIXED

  unsigned short x;

 private:
  template <class Twin>
  C10_HOST_DEVICE Twin As() const {
    Twin twin;
    memcpy(static_cast<void*>(&twin), &x, sizeof x);
    return twin;
  }
  C10_HOST_DEVICE static float Rounded(int64_t whole) { return Format(static_cast<float>(whole)); }
};

using Half = ReducedFloat<::tfk::f16>;
using BFloat16 = ReducedFloat<::tfk::bf16>;

// torch's 8-bit floats, without their arithmetic: enough to take a pointer and to read a value.
template <class Format>
struct ByteFloat {
  C10_HOST_DEVICE explicit operator float() const { return ::tfk::aten::BitCast<Format>(x); }
  uint8_t x;
};

using Float8_e4m3fn = ByteFloat<::tfk::f8_e4m3fn>;
using Float8_e5m2 = ByteFloat<::tfk::f8_e5m2>;

#ifdef __CUDACC__
template <class Format>
__device__ ReducedFloat<Format> __ldg(const ReducedFloat<Format>* address) {
  return {::__ldg(&address->x), ReducedFloat<Format>::from_bits()};
}
#endif

}  // namespace c10

namespace std {
template <class Format>
struct numeric_limits<c10::ReducedFloat<Format>> : numeric_limits<Format> {
#define TFK_TORCH_LIMIT(name)                                                             \
  C10_HOST_DEVICE static constexpr c10::ReducedFloat<Format> name() noexcept {            \
    return {numeric_limits<Format>::name().bits, c10::ReducedFloat<Format>::from_bits()}; \
  }
  TFK_TORCH_LIMIT(min)
  TFK_TORCH_LIMIT(max)
  TFK_TORCH_LIMIT(lowest)
  TFK_TORCH_LIMIT(denorm_min)
  TFK_TORCH_LIMIT(epsilon)
  TFK_TORCH_LIMIT(round_error)
  TFK_TORCH_LIMIT(infinity)
  TFK_TORCH_LIMIT(quiet_NaN)
  TFK_TORCH_LIMIT(signaling_NaN)
#undef TFK_TORCH_LIMIT
};
}  // namespace std
