// Spells a dtype, at compile time too, since the name of a result's type holds it.
#ifndef TFK_DETAIL_DTYPE_NAMES_H_
#define TFK_DETAIL_DTYPE_NAMES_H_

#include <tfk/abi.h>
#include <tfk/detail/attributes.h>

namespace tfk::detail {

struct Spelled {
  constexpr Spelled& Add(const char* more) {
    while (*more) text[size++] = *more++;
    return *this;
  }
  constexpr Spelled& Add(int number) {
    if (number > 9) Add(number / 10);
    text[size++] = char('0' + number % 10);
    return *this;
  }

  char text[40] = {};
  int size = 0;
};

// By type code. From the first float8 on, the name states the width.
inline constexpr const char* kTypeCodeNames[] = {"int",
                                                 "uint",
                                                 "float",
                                                 "handle",
                                                 "bfloat",
                                                 "complex",
                                                 "bool",
                                                 "float8_e3m4",
                                                 "float8_e4m3",
                                                 "float8_e4m3b11fnuz",
                                                 "float8_e4m3fn",
                                                 "float8_e4m3fnuz",
                                                 "float8_e5m2",
                                                 "float8_e5m2fnuz",
                                                 "float8_e8m0fnu",
                                                 "float6_e2m3fn",
                                                 "float6_e3m2fn",
                                                 "float4_e2m1fn"};
inline constexpr int kTypeCodes = sizeof kTypeCodeNames / sizeof *kTypeCodeNames;
inline constexpr int kFirstNamedWidth = 7;

// The width that a code's name implies, or 0 where a number follows the name.
TFK_ALWAYS_INLINE constexpr int ImpliedBits(int code) {
  return code == kDLBool ? 8 : code >= kFirstNamedWidth ? kTypeCodeNames[code][5] - '0' : 0;
}

constexpr Spelled Spell(DLDataType dtype) {
  Spelled name;
  if (dtype.code >= kTypeCodes) {
    name.Add("code").Add(dtype.code).Add("_").Add(dtype.bits);
  } else {
    name.Add(kTypeCodeNames[dtype.code]);
    if (dtype.bits != ImpliedBits(dtype.code)) name.Add(dtype.bits);
  }
  return dtype.lanes == 1 ? name : name.Add("x").Add(dtype.lanes);
}

}  // namespace tfk::detail
#endif  // TFK_DETAIL_DTYPE_NAMES_H_
