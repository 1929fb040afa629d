// 16-bit and 8-bit floats for host and device, without CUDA's large headers. They are storage:
// each converts to and from float, rounding to nearest even, and arithmetic happens in float.
#ifndef TFK_FLOATS_H_
#define TFK_FLOATS_H_

#include <stdint.h>
#include <tfk/detail/attributes.h>
#include <tfk/detail/type_traits.h>

namespace tfk {
namespace detail {

template <class To, class From>
TFK_HOST_DEVICE TFK_ALWAYS_INLINE To BitCast(From from) {
  To to;
  __builtin_memcpy(&to, &from, sizeof to);
  return to;
}

// With masks and no branch, so that loops over small floats vectorise.
TFK_HOST_DEVICE TFK_ALWAYS_INLINE uint32_t Select(bool condition, uint32_t yes, uint32_t no) {
  uint32_t mask = 0u - condition;
  return (yes & mask) | (no & ~mask);
}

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

  SmallFloat() = default;

  TFK_HOST_DEVICE TFK_ALWAYS_INLINE SmallFloat(float value) {
#ifdef __CUDA_ARCH__
    if constexpr (Mantissa == 10) {
      asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    } else if constexpr (Mantissa == 7 && __CUDA_ARCH__ >= 800) {
      asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    } else
#endif
    {
      uint32_t all = BitCast<uint32_t>(value), size = all & 0x7fffffff;
      uint32_t half = (1u << (kDropped - 1)) - 1 + ((size >> kDropped) & 1);
      uint32_t code = (size - kRebias + half) >> kDropped;
      if constexpr (Exponent < 8) {
        // Adding the base makes the processor do the rounding.
        float sum = BitCast<float>(size) + BitCast<float>(kSubnormalBase);
        code = Select(size < kRebias + (1u << 23), BitCast<uint32_t>(sum) - kSubnormalBase, code);
        code = Select(code > kOverflow, kOverflow, code);
      }
      code = Select(size > kFloatInfinity, kMagnitude, code);
      bits = static_cast<Bits>(code | (all >> 31 << (kWidth - 1)));
    }
  }

  TFK_HOST_DEVICE TFK_ALWAYS_INLINE operator float() const {
    if constexpr (Exponent == 8) {
      return BitCast<float>(uint32_t{bits} << kDropped);
#ifdef __CUDA_ARCH__
    } else if constexpr (Mantissa == 10) {
      float value;
      asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
      return value;
#endif
    } else {
      uint32_t code = bits & kMagnitude;
      float subnormal = BitCast<float>(kSubnormalBase + code) - BitCast<float>(kSubnormalBase);
      uint32_t size = (code << kDropped) + kRebias;
      size = Select(code < (1u << Mantissa), BitCast<uint32_t>(subnormal), size);
      size = Select(code >= kOverflow, (code << kDropped) | kFloatInfinity, size);
      return BitCast<float>(size | (uint32_t{bits} >> (kWidth - 1) << 31));
    }
  }

  // From another small float, ours or CUDA's.
  template <class Other, EnableIf<__is_class(Other) && kConvertible<const Other&, float>, int> = 0>
  TFK_HOST_DEVICE SmallFloat(const Other& other) : SmallFloat(static_cast<float>(other)) {}

  TFK_HOST_DEVICE SmallFloat& operator+=(float other) { return *this = float(*this) + other; }
  TFK_HOST_DEVICE SmallFloat& operator-=(float other) { return *this = float(*this) - other; }
  TFK_HOST_DEVICE SmallFloat& operator*=(float other) { return *this = float(*this) * other; }
  TFK_HOST_DEVICE SmallFloat& operator/=(float other) { return *this = float(*this) / other; }

  Bits bits;
};

}  // namespace detail

using f16 = detail::SmallFloat<5, 10>;
using bf16 = detail::SmallFloat<8, 7>;
using f8_e4m3fn = detail::SmallFloat<4, 3, true>;
using f8_e5m2 = detail::SmallFloat<5, 2>;

}  // namespace tfk
#endif  // TFK_FLOATS_H_
