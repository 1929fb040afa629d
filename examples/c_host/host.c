// A program with no Python that opens a kernel library, calls add_one, and reads an error.
// README.md says how to build it, and docs/abi.md what it relies on.
#include <dlfcn.h>
#include <stdio.h>
#include <tfk/abi.h>

static TVMFFIAny tensor_argument(DLTensor* tensor) {
  return (TVMFFIAny){.type_index = kTVMFFIDLTensorPtr, .v_ptr = tensor};
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: %s ./add_one.so\n", argv[0]);
    return 2;
  }
  void* handle = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
  if (!handle) {
    fprintf(stderr, "%s\n", dlerror());
    return 1;
  }
  const TFKLibrary* (*get_library)(void) =
      (const TFKLibrary* (*)(void))dlsym(handle, "__tfk_library");
  TVMFFISafeCallType add_one = (TVMFFISafeCallType)dlsym(handle, "__tvm_ffi_add_one");
  if (!get_library || !add_one) {
    fprintf(stderr, "%s is not a kernel library with add_one\n", argv[1]);
    return 1;
  }
  const TFKLibrary* library = get_library();
  if (library->abi_version > TFK_ABI_VERSION) {
    fprintf(stderr, "%s has ABI version %u, which is too new\n", argv[1], library->abi_version);
    return 1;
  }

  float x_data[4] = {1, 2, 3, 4}, y_data[4];
  int64_t size = 4, stride = 1;
  DLTensor x = {.data = x_data,
                .device = {kDLCPU, 0},
                .ndim = 1,
                .dtype = {kDLFloat, 32, 1},
                .shape = &size,
                .strides = &stride};
  DLTensor y = x;
  y.data = y_data;
  TVMFFIAny args[] = {tensor_argument(&x), tensor_argument(&y)};

  // With NULL for a host, the library keeps each thread's last error for us.
  TVMFFIAny result = {0};
  if (add_one(NULL, args, 2, &result) != 0) {
    fprintf(stderr, "%s\n", library->last_error());
    return 1;
  }
  printf("%g %g %g %g\n", y_data[0], y_data[1], y_data[2], y_data[3]);

  // The checks are in the library, so every host has them.
  x.dtype.code = kDLInt;
  if (add_one(NULL, args, 2, &result) == 0) return 1;
  printf("%s\n", library->last_error());
  return 0;
}
