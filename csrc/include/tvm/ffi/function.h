#ifndef TVM_FFI_FUNCTION_H_
#define TVM_FFI_FUNCTION_H_

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <tfk/detail/export_macros.h>

// The loader, which sets this macro, adds each of these only to a source that uses it.
#ifndef TFK_PREBUILT_SUPPORT
#include <tfk/detail/function.h>
#include <tfk/detail/registered.h>
#endif

#endif  // TVM_FFI_FUNCTION_H_
