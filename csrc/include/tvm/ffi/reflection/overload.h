#error "tfk: <tvm/ffi/reflection/overload.h> is not part of tvm_ffi_kernels"
