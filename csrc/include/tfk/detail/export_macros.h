// The macros of <tvm/ffi/function.h>, apart from Function, which few sources use.
#ifndef TFK_DETAIL_EXPORT_MACROS_H_
#define TFK_DETAIL_EXPORT_MACROS_H_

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

/// Gives an exported name its docstring.
#define TVM_FFI_DLL_EXPORT_TYPED_FUNC_DOC(name, text)                      \
  [[maybe_unused]] static const bool tfk_documented_##name =               \
      ::tfk::detail::Describe({#name,                                      \
                               nullptr,                                    \
                               ::strdup(::tvm::ffi::String(text).c_str()), \
                               nullptr,                                    \
                               nullptr,                                    \
                               {},                                         \
                               INT32_MAX,                                  \
                               0,                                          \
                               nullptr});

/// Round the body of a C function: it gives 0, or sets the call's error and gives -1.
#define TVM_FFI_SAFE_CALL_BEGIN() \
  try {                           \
  (void)0
#define TVM_FFI_SAFE_CALL_END()                                                                   \
  return 0;                                                                                       \
  }                                                                                               \
  catch (...) {                                                                                   \
    ::tfk::detail::ReportException(tfk_current_call ? tfk_current_call->name : __func__, nullptr, \
                                   0);                                                            \
    return -1;                                                                                    \
  }                                                                                               \
  (void)0

/// Passes on the error of such a function.
#define TVM_FFI_CHECK_SAFE_CALL(call)               \
  {                                                 \
    if ((call) != 0) ::tfk::detail::FailAsRaised(); \
  }

#endif  // TFK_DETAIL_EXPORT_MACROS_H_
