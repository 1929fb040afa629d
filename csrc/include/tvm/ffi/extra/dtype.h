#error "tfk: <tvm/ffi/extra/dtype.h> is not part of tvm_ffi_kernels"
