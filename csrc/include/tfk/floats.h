// tfk::f16, bf16 and the smaller floats, for host and device code.
#ifndef TFK_FLOATS_H_
#define TFK_FLOATS_H_

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <tfk/device/floats.h>

#endif  // TFK_FLOATS_H_
