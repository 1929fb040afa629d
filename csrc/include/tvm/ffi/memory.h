#error "tfk: <tvm/ffi/memory.h> is not part of tvm_ffi_kernels"
