#error "tfk: <tvm/ffi/container/map.h> is not part of tvm_ffi_kernels"
