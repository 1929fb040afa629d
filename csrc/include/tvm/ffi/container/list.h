#error "tfk: <tvm/ffi/container/list.h> is not part of tvm_ffi_kernels"
