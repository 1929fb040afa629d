#error "tfk: <tvm/ffi/extra/module.h> is not part of tvm_ffi_kernels"
