#error "tfk: <tvm/ffi/type_traits.h> is not part of tvm_ffi_kernels"
