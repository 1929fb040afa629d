#error "tfk: <tvm/ffi/extra/structural_hash.h> is not part of tvm_ffi_kernels"
