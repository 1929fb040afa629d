#error "tfk: <tvm/ffi/extra/cuda/cubin_launcher.h> is not part of tvm_ffi_kernels"
