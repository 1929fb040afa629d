#error "tfk: <tvm/ffi/extra/visit_error_context.h> is not part of tvm_ffi_kernels"
