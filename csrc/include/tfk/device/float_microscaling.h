// The two types of block-scaled formats such as MXFP4, as torch has them. Part of floats.h.
#ifndef TFK_DEVICE_FLOAT_MICROSCALING_H_
#define TFK_DEVICE_FLOAT_MICROSCALING_H_

struct __nv_fp8_e8m0;

namespace tfk {

/// A power of two from 2^-127 to 2^127, or NaN. It has no sign and no zero.
struct f8_e8m0fnu {
  using Twin = __nv_fp8_e8m0;

  f8_e8m0fnu() = default;

  /// The power nearest to the magnitude, and the larger one at a tie. Too large a value is NaN.
  TFK_HOST_DEVICE constexpr f8_e8m0fnu(float value) : bits() {
    uint32_t size = __builtin_bit_cast(uint32_t, value) & 0x7fffffff;
    // The one subnormal power has the bits of a tie.
    bits = size >= 0x7f800000 ? 255 : uint8_t((size + 0x400000 - (size == 0x400000)) >> 23);
  }

  TFK_HOST_DEVICE constexpr operator float() const {
    return __builtin_bit_cast(float, uint32_t{bits} << 23 | uint32_t{bits % 255 == 0} << 22);
  }

  uint8_t bits;
};

/// Two 4-bit floats in a byte, the first in the low half. Each is 0, 0.5, 1, 1.5, 2, 3, 4 or 6,
/// with a sign. A tensor's sizes count the pairs.
struct f4_e2m1fn_x2 {
  f4_e2m1fn_x2() = default;

  /// Rounds to nearest even. With no infinity or NaN, too large a value is 6, and NaN is +6.
  TFK_HOST_DEVICE constexpr f4_e2m1fn_x2(float first, float second)
      : bits(uint8_t(Encode(first) | Encode(second) << 4)) {}

  /// The value at index 0 or 1.
  TFK_HOST_DEVICE constexpr float operator[](int index) const {
    uint32_t code = bits >> 4 * index;
    float size = float(0xc8643210 >> 4 * (code & 7) & 15) / 2;  // A digit is twice a value.
    return code & 8 ? -size : size;
  }

  uint8_t bits;

 private:
  TFK_HOST_DEVICE static constexpr int Encode(float value) {
    uint32_t all = __builtin_bit_cast(uint32_t, value);
    if ((all & 0x7fffffff) > 0x7f800000) return 7;
    float size = value < 0 ? -value : value;
    return int(all >> 31 << 3) + (size > 0.25f) + (size >= 0.75f) + (size > 1.25f) +
           (size >= 1.75f) + (size > 2.5f) + (size >= 3.5f) + (size > 5);
  }
};

}  // namespace tfk
#endif  // TFK_DEVICE_FLOAT_MICROSCALING_H_
