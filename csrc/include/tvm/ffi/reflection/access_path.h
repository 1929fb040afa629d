#error "tfk: <tvm/ffi/reflection/access_path.h> is not part of tvm_ffi_kernels"
