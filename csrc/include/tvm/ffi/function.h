#ifndef TVM_FFI_FUNCTION_H_
#define TVM_FFI_FUNCTION_H_

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <tfk/detail/export.h>
#include <tvm/ffi/any.h>
#include <tvm/ffi/error.h>

#ifdef __CUDACC__
#include <tfk/detail/cuda.h>
#endif

/// Exports a function, a lambda or a functor as the C symbol `__tvm_ffi_<name>`.
#define TVM_FFI_DLL_EXPORT_TYPED_FUNC(name, ...)                                                 \
  static auto tfk_exported_##name = ::tfk::detail::Exported(#name, __VA_ARGS__);                 \
  extern "C" TVM_FFI_DLL_EXPORT int __tvm_ffi_##name(void* tfk_host, const TVMFFIAny* tfk_args,  \
                                                     int32_t tfk_count, TVMFFIAny* tfk_result) { \
    return ::tfk::detail::Call(tfk_exported_##name, tfk_host, tfk_args, tfk_count, tfk_result);  \
  }

#endif  // TVM_FFI_FUNCTION_H_
