#error "tfk: <tvm/ffi/reflection/enum_def.h> is not part of tvm_ffi_kernels"
