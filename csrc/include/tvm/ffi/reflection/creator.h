#error "tfk: <tvm/ffi/reflection/creator.h> is not part of tvm_ffi_kernels"
