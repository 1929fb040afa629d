// All of tvm::ffi that needs no CUDA header.
#ifndef TVM_FFI_TVM_FFI_H_
#define TVM_FFI_TVM_FFI_H_

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/container/tuple.h>
#include <tvm/ffi/function.h>

// The loader, which sets this macro, adds each of these only to a source that uses it.
#ifndef TFK_PREBUILT_SUPPORT
#include <tvm/ffi/container/map.h>
#include <tvm/ffi/container/variant.h>
#endif

#endif  // TVM_FFI_TVM_FFI_H_
