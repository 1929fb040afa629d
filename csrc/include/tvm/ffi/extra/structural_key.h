#error "tfk: <tvm/ffi/extra/structural_key.h> is not part of tvm_ffi_kernels"
