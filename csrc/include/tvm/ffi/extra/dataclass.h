#error "tfk: <tvm/ffi/extra/dataclass.h> is not part of tvm_ffi_kernels"
