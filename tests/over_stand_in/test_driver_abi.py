"""What the headers declare of CUDA by themselves, against the toolkit's headers."""

import pytest

import tvm_ffi_kernels as tfk
from tests.helpers.processes import attempt
from tvm_ffi_kernels._machine.programs import find_nvcc
from tvm_ffi_kernels._machine.toolkit import probe

from .library import HERE

pytestmark = pytest.mark.nvcc

LAYOUTS = """
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <tfk/detail/cuda_layouts.h>
TFK_DETAIL_CUDA_LAYOUTS(TFK_DETAIL_ASSERT_LAYOUT)
TFK_DETAIL_CUDA_FP16_LAYOUTS(TFK_DETAIL_ASSERT_LAYOUT)
TFK_DETAIL_CUDA_BF16_LAYOUTS(TFK_DETAIL_ASSERT_LAYOUT)
TFK_DETAIL_CUDA_FP8_LAYOUTS(TFK_DETAIL_ASSERT_LAYOUT)
#if CUDA_VERSION >= 13000
TFK_DETAIL_CUDA_13_LAYOUTS(TFK_DETAIL_ASSERT_LAYOUT)
TFK_DETAIL_CUDA_E8M0_LAYOUTS(TFK_DETAIL_ASSERT_LAYOUT)
#endif
"""


def test_signatures_layouts_and_values_are_the_toolkits():
    includes = [f"-isystem{each}" for each in probe(find_nvcc(), "c++").include_folders]
    flags = ["-std=c++20", "-fsyntax-only", "-w", f"-I{tfk.include_dir()}", *includes]
    done = attempt("c++", *flags, "-include", HERE / "driver_abi.cc", "-xc++", "-", input=LAYOUTS)
    assert (done.returncode, done.stderr) == (0, "")
