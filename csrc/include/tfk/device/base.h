// What every header in this folder needs. None of them needs libc, so NVRTC compiles them too.
#ifndef TFK_DEVICE_BASE_H_
#define TFK_DEVICE_BASE_H_

#ifdef __CUDACC_RTC__
#include <tfk/device/rtc/integers.h>
#else
#include <stdint.h>
#endif

#include <tfk/detail/attributes.h>
#include <tfk/detail/traits.h>

#endif  // TFK_DEVICE_BASE_H_
