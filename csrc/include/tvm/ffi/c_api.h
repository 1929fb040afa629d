// The C interface of a kernel. Each function is defined here, so a library links no runtime.
#ifndef TVM_FFI_C_API_H_
#define TVM_FFI_C_API_H_

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <tfk/detail/host.h>

#define TVM_FFI_DLL_EXPORT __attribute__((visibility("default")))
#define TVM_FFI_DLL TVM_FFI_DLL_EXPORT
#define TVM_FFI_WEAK __attribute__((weak))

// Sets the error of the current call, whose function then returns -1.
static inline void TVMFFIErrorSetRaisedFromCStr(const char* kind, const char* message) {
  tfk_raise(kind ? kind : "RuntimeError", message ? message : "", NULL, 0);
}

static inline int TVMFFIObjectIncRef(TVMFFIObjectHandle object) {
  if (object) tfk_object_retain((TVMFFIObject*)object);
  return 0;
}

static inline int TVMFFIObjectDecRef(TVMFFIObjectHandle object) {
  if (object) tfk_object_release((TVMFFIObject*)object);
  return 0;
}

// The caller's current stream on a device; null is the default stream.
static inline TVMFFIStreamHandle TVMFFIEnvGetStream(int32_t device_type, int32_t device_id) {
  return tfk_stream(device_type, device_id);
}

// Allocates a contiguous tensor like `prototype` in the caller's framework. Gives 0, or sets the
// call's error and gives -1.
static inline int TVMFFIEnvTensorAlloc(DLTensor* prototype, TVMFFIObjectHandle* out) {
  return tfk_allocate(prototype, 1, out);
}

#endif  // TVM_FFI_C_API_H_
