import os
from pathlib import Path

import pytest

import tvm_ffi_kernels as tfk

HERE = Path(__file__).parent

# tests/sanitize.sh adds the sanitizers here.
EXTRA_FLAGS = os.environ.get("TEST_KERNEL_FLAGS", "").split()
STRICT = [
    "-DTFK_HEADER_WARNINGS",
    "-Wall",
    "-Wextra",
    "-Werror",
    "-Wno-unused-parameter",
    *EXTRA_FLAGS,
]

TYPED = """add scale scale_rows gather copy3 copy_inplace aligned_copy twice<float> twice<tfk::bf16>
twice<int32_t> gated arange repeat_last fixed stats maybe needs_out batch_layout rms_norm block_sum
tile_copy visit ranked zero_with keyword_named to_float<tfk::f16> to_float<tfk::bf16>
to_float<tfk::f8_e4m3fn> to_float<tfk::f8_e5m2> from_float<tfk::f16> from_float<tfk::bf16>
from_float<tfk::f8_e4m3fn> from_float<tfk::f8_e5m2> same<bool> same<int8_t> same<uint8_t>
same<int16_t> same<uint16_t> same<int32_t> same<uint32_t> same<int64_t> same<uint64_t> same<float>
same<double> same<std::complex<float>> same<std::complex<double>> peek exact null_defaults"""


def load_fixture(file, functions=None, flags=(), **options):
    name = file.name.replace(".", "_")
    return tfk.load(name, file, functions, extra_cflags=[*STRICT, *flags], **options)


@pytest.fixture(scope="session")
def load():
    return load_fixture


@pytest.fixture(scope="session")
def plain():
    return load_fixture(HERE / "plain.cc", flags=["-std=c++17"])


@pytest.fixture(scope="session")
def typed():
    return load_fixture(HERE / "typed.cc", TYPED.split(), openmp=True)


@pytest.fixture(params=["shortcut", "public"])
def torch(request, plain):
    """torch, by each of its two routes."""
    import torch

    plain.describe(torch.ones(1))
    tfk._core.use_torch_shortcut(request.param == "shortcut")
    yield torch
    tfk._core.use_torch_shortcut(True)
