#error "tfk: <tvm/ffi/extra/serialization.h> is not part of tvm_ffi_kernels"
