// 16-bit and 8-bit floats for host and device, without CUDA's large headers. They are storage:
// each converts to and from float, rounding to nearest even, and arithmetic happens in float.
#ifndef TFK_DEVICE_FLOATS_H_
#define TFK_DEVICE_FLOATS_H_

#include <tfk/device/base.h>

// CUDA's own types, which are complete wherever the user includes their headers.
struct __half;
struct __nv_bfloat16;
struct __nv_fp8_e4m3;
struct __nv_fp8_e5m2;

namespace tfk {
namespace detail {

template <class To, class From>
TFK_HOST_DEVICE TFK_ALWAYS_INLINE constexpr To BitCast(From from) {
  return __builtin_bit_cast(To, from);
}

// With masks and no branch, so that loops over small floats vectorise.
TFK_HOST_DEVICE TFK_ALWAYS_INLINE constexpr uint32_t Select(bool condition, uint32_t yes,
                                                            uint32_t no) {
  uint32_t mask = 0u - condition;
  return (yes & mask) | (no & ~mask);
}

// The members of numeric_limits. `OfFloat` is float's, and gives those that are the same.
template <class Small, class OfFloat>
struct Limits;

// A `Finite` format has no infinity: its one NaN is all ones, and overflow gives that NaN.
template <int Exponent, int Mantissa, bool Finite = false>
class SmallFloat {
  static constexpr int kWidth = 1 + Exponent + Mantissa;
  static constexpr int kDropped = 23 - Mantissa;
  static constexpr uint32_t kRebias = (127u - ((1u << (Exponent - 1)) - 1)) << 23;
  static constexpr uint32_t kMagnitude = (1u << (kWidth - 1)) - 1;
  static constexpr uint32_t kOverflow = Finite ? kMagnitude : ((1u << Exponent) - 1) << Mantissa;
  // The float whose last place is this format's smallest step.
  static constexpr uint32_t kSubnormalBase = kRebias + ((kDropped + 1u) << 23);
  static constexpr uint32_t kFloatInfinity = 0x7f800000;

 public:
  using Bits = Conditional<kWidth == 8, uint8_t, uint16_t>;
  // CUDA's type of the same format.
  using Twin = Conditional<kWidth == 8, Conditional<Finite, __nv_fp8_e4m3, __nv_fp8_e5m2>,
                           Conditional<Exponent == 8, __nv_bfloat16, __half>>;

  SmallFloat() = default;

  TFK_HOST_DEVICE TFK_ALWAYS_INLINE constexpr SmallFloat(float value) : bits(Encode(value)) {}

  // From another small float, ours or CUDA's.
  template <class Other,
            EnableIf<kSame<Other, Twin> || (__is_class(Other) && kConvertible<const Other&, float>),
                     int> = 0>
  TFK_HOST_DEVICE constexpr SmallFloat(const Other& other) : bits() {
    if constexpr (kSame<Other, Twin>) {
      bits = *reinterpret_cast<const Bits*>(&other);
    } else {
      bits = Encode(static_cast<float>(other));
    }
  }

  // CUDA's 8-bit types convert to float only when asked.
  template <
      class Other,
      EnableIf<kIsOneOf<Other, __nv_fp8_e4m3, __nv_fp8_e5m2> && !kSame<Other, Twin>, long> = 0>
  TFK_HOST_DEVICE explicit SmallFloat(const Other& other) : SmallFloat(static_cast<float>(other)) {}

  // The only conversion: with one to Twin as well, a call of an overloaded function, such as
  // __shfl_sync, would be ambiguous.
  TFK_HOST_DEVICE TFK_ALWAYS_INLINE constexpr operator float() const {
    if constexpr (Exponent == 8) {
      return BitCast<float>(uint32_t{bits} << kDropped);
    } else {
#ifdef TFK_DETAIL_ON_GPU
      if constexpr (Mantissa == 10) {
        if (!__builtin_is_constant_evaluated()) return DecodeOnDevice();
      }
#endif
      uint32_t code = bits & kMagnitude;
      float subnormal = BitCast<float>(kSubnormalBase + code) - BitCast<float>(kSubnormalBase);
      uint32_t size = (code << kDropped) + kRebias;
      size = Select(code < (1u << Mantissa), BitCast<uint32_t>(subnormal), size);
      size = Select(code >= kOverflow, (code << kDropped) | kFloatInfinity, size);
      return BitCast<float>(size | (uint32_t{bits} >> (kWidth - 1) << 31));
    }
  }

  TFK_HOST_DEVICE constexpr SmallFloat& operator+=(float other) { return *this = *this + other; }
  TFK_HOST_DEVICE constexpr SmallFloat& operator-=(float other) { return *this = *this - other; }
  TFK_HOST_DEVICE constexpr SmallFloat& operator*=(float other) { return *this = *this * other; }
  TFK_HOST_DEVICE constexpr SmallFloat& operator/=(float other) { return *this = *this / other; }
  TFK_HOST_DEVICE constexpr SmallFloat& operator++() { return *this += 1; }
  TFK_HOST_DEVICE constexpr SmallFloat& operator--() { return *this -= 1; }
  TFK_HOST_DEVICE constexpr SmallFloat operator++(int) { return Exchange(*this + 1.0f); }
  TFK_HOST_DEVICE constexpr SmallFloat operator--(int) { return Exchange(*this - 1.0f); }

  Bits bits;

 private:
  template <class, class>
  friend struct Limits;

  TFK_HOST_DEVICE constexpr SmallFloat Exchange(SmallFloat next) {
    SmallFloat before = *this;
    *this = next;
    return before;
  }

  TFK_HOST_DEVICE static TFK_ALWAYS_INLINE constexpr Bits Encode(float value) {
#ifdef TFK_DETAIL_ON_GPU
    if constexpr (Mantissa == 10 || (Mantissa == 7 && __CUDA_ARCH__ >= 800)) {
      if (!__builtin_is_constant_evaluated()) return EncodeOnDevice(value);
    }
#endif
    uint32_t all = BitCast<uint32_t>(value), size = all & 0x7fffffff;
    uint32_t half = (1u << (kDropped - 1)) - 1 + ((size >> kDropped) & 1);
    uint32_t code = (size - kRebias + half) >> kDropped;
    if constexpr (Exponent < 8) {
      // Adding the base makes the processor do the rounding. A constant may not overflow there.
      bool is_subnormal = size < kRebias + (1u << 23);
      float sum = BitCast<float>(Select(is_subnormal, size, 0)) + BitCast<float>(kSubnormalBase);
      code = Select(is_subnormal, BitCast<uint32_t>(sum) - kSubnormalBase, code);
      code = Select(code > kOverflow, kOverflow, code);
    }
    code = Select(size > kFloatInfinity, kMagnitude, code);
    return static_cast<Bits>(code | (all >> 31 << (kWidth - 1)));
  }

#ifdef TFK_DETAIL_ON_GPU
  __device__ static TFK_ALWAYS_INLINE uint16_t EncodeOnDevice(float value) {
    uint16_t code;
    if constexpr (Mantissa == 10) {
      asm("cvt.rn.f16.f32 %0, %1;" : "=h"(code) : "f"(value));
    } else {
      asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(code) : "f"(value));
    }
    return code;
  }

  __device__ TFK_ALWAYS_INLINE float DecodeOnDevice() const {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(uint16_t{bits}));
    return value;
  }
#endif
};

}  // namespace detail

using f16 = detail::SmallFloat<5, 10>;
using bf16 = detail::SmallFloat<8, 7>;
using f8_e4m3fn = detail::SmallFloat<4, 3, true>;
using f8_e5m2 = detail::SmallFloat<5, 2>;

}  // namespace tfk

#include <tfk/device/float_microscaling.h>
#ifndef __CUDACC_RTC__  // There, rtc/limits.h includes it.
#include <tfk/device/float_limits.h>
#endif
#ifdef __CUDACC__
#include <tfk/device/float_intrinsics.h>
#endif
#endif  // TFK_DEVICE_FLOATS_H_
