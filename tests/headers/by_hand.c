// Kernels in plain C.
#include <tvm/ffi/c_api.h>

TVM_FFI_DLL_EXPORT int __tvm_ffi_zeros_like(void* self, const TVMFFIAny* args, int32_t count,
                                            TVMFFIAny* result) {
  if (count != 1 || args[0].type_index != kTVMFFIDLTensorPtr) {
    TVMFFIErrorSetRaisedFromCStr("TypeError", "expected one tensor");
    return -1;
  }
  DLTensor* like = args[0].v_ptr;
  if (TVMFFIEnvTensorAlloc(like, &result->v_ptr) != 0) return -1;
  result->type_index = kTVMFFITensor;
  memset(((DLTensor*)(result->v_obj + 1))->data, 0, like->shape[0] * like->dtype.bits / 8);
  return 0;
}

TVM_FFI_DLL_EXPORT int __tvm_ffi_silent(void* self, const TVMFFIAny* args, int32_t count,
                                        TVMFFIAny* result) {
  return -1;
}
