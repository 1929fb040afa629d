#error "tfk: <tvm/ffi/reflection/accessor.h> is not part of tvm_ffi_kernels"
