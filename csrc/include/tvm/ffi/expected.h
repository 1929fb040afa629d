#error "tfk: <tvm/ffi/expected.h> is not part of tvm_ffi_kernels"
