import pytest

import tvm_ffi_kernels as tfk


@pytest.mark.parametrize("value", ["tex1Dfetch<float>(handle, 0)", "int(CUDA_R_32F)"])
def test_kernel_may_use_what_a_minimal_compile_leaves_out(cache, value):
    source = f"__global__ void k(float* y, unsigned long long handle) {{ *y = {value}; }}"
    assert tfk.load_inline("k", None, source, "k", cuda_archs="8.0", cuda_compiler="nvrtc").k
