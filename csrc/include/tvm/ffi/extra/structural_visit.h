#error "tfk: <tvm/ffi/extra/structural_visit.h> is not part of tvm_ffi_kernels"
