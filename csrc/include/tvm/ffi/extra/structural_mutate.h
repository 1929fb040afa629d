#error "tfk: <tvm/ffi/extra/structural_mutate.h> is not part of tvm_ffi_kernels"
