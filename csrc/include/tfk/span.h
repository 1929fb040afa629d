// tfk::Span: a typed view of a tensor, for host and device code.
#ifndef TFK_SPAN_H_
#define TFK_SPAN_H_

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <tfk/detail/failure.h>
#include <tfk/device/span.h>

#endif  // TFK_SPAN_H_
