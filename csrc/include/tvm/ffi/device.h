#error "tfk: <tvm/ffi/device.h> is not part of tvm_ffi_kernels"
