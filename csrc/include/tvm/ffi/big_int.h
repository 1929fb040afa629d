#error "tfk: <tvm/ffi/big_int.h> is not part of tvm_ffi_kernels"
