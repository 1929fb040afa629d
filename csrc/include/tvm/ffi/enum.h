#error "tfk: <tvm/ffi/enum.h> is not part of tvm_ffi_kernels"
