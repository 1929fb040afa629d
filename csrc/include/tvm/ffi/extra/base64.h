#error "tfk: <tvm/ffi/extra/base64.h> is not part of tvm_ffi_kernels"
