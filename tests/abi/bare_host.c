// The least that a host may give: no table or only `raise`, no strides, and a byte offset.
#include <stdio.h>
#include <tfk/abi.h>

const TFKLibrary* __tfk_library(void);
int __tvm_ffi_add_one(void*, const TVMFFIAny*, int32_t, TVMFFIAny*);
int __tvm_ffi_fail_by_hand(void*, const TVMFFIAny*, int32_t, TVMFFIAny*);

static void Raise(TFKHost* host, const char* kind, const char* message, const char* file,
                  int32_t line) {
  printf("raised %s: %s\n", kind, message);
}

static void AddOne(const char* label, TFKHost* host, int32_t count) {
  float in[] = {1, 2, 3}, out[2] = {0}, *written = out;
  int64_t size = 2;
  DLTensor x = {in, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, &size, NULL, sizeof(float)};
  DLTensor y = {out, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, &size, NULL, 0};
  TVMFFIAny args[] = {{.type_index = kTVMFFIDLTensorPtr, .v_ptr = &x},
                      {.type_index = kTVMFFIDLTensorPtr, .v_ptr = &y}};
  TVMFFIAny result = {0};
  if (__tvm_ffi_add_one(host, args, count, &result) != 0) return;
  if (result.type_index == kTVMFFITensor) written = ((DLTensor*)(result.v_obj + 1))->data;
  printf("%s: %g %g, index %d\n", label, written[0], written[1], result.type_index);
  if (result.type_index == kTVMFFITensor) result.v_obj->deleter(result.v_obj, 3);
}

int main(void) {
  TFKHost host = {TFK_ABI_VERSION, Raise};
  AddOne("no host, own output", NULL, 2);
  AddOne("no host, no output", NULL, 1);
  AddOne("host, own output", &host, 2);
  AddOne("host, no output", &host, 1);

  const TFKLibrary* library = __tfk_library();
  TVMFFIAny result = {0};
  library->call(&host, "fail_by_hand", __tvm_ffi_fail_by_hand, NULL, 0, &result);
  library->call(NULL, "fail_by_hand", __tvm_ffi_fail_by_hand, NULL, 0, &result);
  printf("kept %s\n", library->last_error());
}
