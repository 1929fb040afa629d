#error "tfk: <tvm/ffi/reflection/native_function.h> is not part of tvm_ffi_kernels"
