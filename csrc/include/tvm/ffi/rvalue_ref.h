#error "tfk: <tvm/ffi/rvalue_ref.h> is not part of tvm_ffi_kernels"
