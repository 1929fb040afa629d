#error "tfk: <tvm/ffi/container/dict.h> is not part of tvm_ffi_kernels"
