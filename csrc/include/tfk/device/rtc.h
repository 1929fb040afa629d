// NVRTC's prelude: what device code gets under nvcc from tfk.h and the C library's headers.
// _machine/nvrtc_surface.py lists it. Compile with -std=c++20 -default-device.
#ifndef TFK_DEVICE_RTC_H_
#define TFK_DEVICE_RTC_H_

#include <tfk/device/floats.h>
#include <tfk/device/rtc/math.h>
#include <tfk/device/rtc/optional.h>
#include <tfk/device/tile.h>
#include <tfk/device/typed.h>

template <tfk::detail::DimsText Text>
struct tfk::detail::ParsedDims {
  static constexpr int kRank = Text.Rank();
};

#define offsetof(type, member) (size_t(__INTADDR__(&static_cast<type*>(nullptr)->member)))
#define __builtin_memcpy memcpy
#define __builtin_memset memset

namespace std {
using ::free, ::malloc, ::memcpy, ::memset, ::printf;
using nullptr_t = decltype(nullptr);
}  // namespace std

#endif  // TFK_DEVICE_RTC_H_
