#error "tfk: <tvm/ffi/extra/structural_equal.h> is not part of tvm_ffi_kernels"
