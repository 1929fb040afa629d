"""The library that other hosts load, here and in tests/under_apache."""

from pathlib import Path

import tvm_ffi_kernels as tfk

FUNCTIONS = """
    add_one scale<float> scale<int32_t> split is_aligned full last same_tensor echo mix or_seven
    has_tensor twice same_text same_bytes length product shape_of appended stream_of fail
    empty_on
"""


def build():
    return tfk.build("kernels", Path(__file__).with_name("kernels.cc"), FUNCTIONS.split())
