"""The kernels of the GPU tests. A machine with no GPU builds them too, in ../examples."""

from pathlib import Path

import pytest

import tvm_ffi_kernels as tfk

HERE = Path(__file__).parent
FRAMEWORKS = [
    "torch",
    *(pytest.param(each, marks=pytest.mark.real_gpu) for each in ("cupy", "jax")),
]
SMALL_FLOATS = ("tfk::f16", "tfk::bf16", "tfk::f8_e4m3fn", "tfk::f8_e5m2")
FUNCTIONS = [
    *("fill_late", "read_at", "reverse", "arange", "arange_like", "forgetful", "stream_of"),
    *("spin_on", "add_on", "filled", "blank", "first_of"),
    *("add_in_rounds", "zeros_like", "requantise"),
    *("context_device", "runtimes_device", "device_after_allocating"),
    *("read_tile", "write_tile", "widen_cuda_type<__half>", "widen_cuda_type<__nv_bfloat16>"),
    *(f"convert<{each}, float>" for each in ("float", *SMALL_FLOATS)),
    *(f"add_ones<{each}>" for each in SMALL_FLOATS),
    *(f"convert<float, {each}>" for each in SMALL_FLOATS),
]


def load(**options):
    return tfk.load("on_gpu", [HERE / "kernels.cu", HERE / "tiles.cu"], FUNCTIONS, **options)
