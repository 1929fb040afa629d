#error "tfk: <tvm/ffi/extra/json.h> is not part of tvm_ffi_kernels"
