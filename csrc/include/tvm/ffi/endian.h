#error "tfk: <tvm/ffi/endian.h> is not part of tvm_ffi_kernels"
