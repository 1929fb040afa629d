#error "tfk: <tvm/ffi/container/variant.h> is not part of tvm_ffi_kernels"
