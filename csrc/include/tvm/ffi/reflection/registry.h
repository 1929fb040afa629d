#error "tfk: <tvm/ffi/reflection/registry.h> is not part of tvm_ffi_kernels"
