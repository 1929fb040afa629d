"""What nvcc makes of the examples and of the GPU tests' kernels. None of it is run here."""

import re
from pathlib import Path

import pytest

import tvm_ffi_kernels as tfk
from tests.gpu import library
from tests.helpers import EXAMPLES

from .checks import FUNCTIONS, sources

pytestmark = pytest.mark.nvcc
STRICT = ["-DTFK_HEADER_WARNINGS", "-Werror", "all-warnings", "-Xcompiler", "-Wall,-Wextra,-Werror"]
# Leaves the PTX in the library as text.
OPTIONS = {"cuda_archs": "8.0+PTX", "extra_cuda_cflags": [*STRICT, "--no-compress"]}
WIDE = r"\.global\S*\.(?:v4\.[fbu]32|v2\.[fbu]64)"


def kernels_of(module):
    """Each kernel's PTX, by its mangled name."""
    text = Path(module.__file__).read_bytes().decode("latin-1")
    return dict(re.findall(r"\.entry (\w+)\((.*?)(?=\.entry |\0)", text, re.DOTALL))


def test_examples_use_16_byte_accesses_and_no_local_memory():
    module = tfk.load("examples", sources(".cc", ".cu"), FUNCTIONS, **OPTIONS)
    kernels = kernels_of(module)
    wide = [name for name in kernels if re.search("AddOne|Squares|Li[48]EEEv", name)]
    assert (len(kernels), len(wide)) == (11, 6)
    for name, code in kernels.items():
        for access in "ld", "st":
            assert bool(re.search(access + WIDE, code)) == (name in wide), name
            if name in wide and "AddOne" not in name:  # That one has its own scalar tail.
                assert len(re.findall(access + WIDE, code)) == code.count(f"{access}.global"), name
        assert ".local" not in code, name
    for name in module.__all__:
        assert {each.device for each in module[name].signatures} == {"cpu", "cuda"}


def test_attention_keeps_its_sums_in_registers_and_reduces_within_warps():
    sources = [EXAMPLES / "attention.cc", EXAMPLES / "attention.cu"]
    module = tfk.load("attention", sources, ["attention<tfk::bf16, 128>"], **OPTIONS)
    [code] = kernels_of(module).values()
    assert "shfl.sync.bfly" in code
    assert ".local" not in code
    assert {each.device for each in module.attention.signatures} == {"cpu", "cuda"}


def test_gpu_tests_kernels_build_with_bounds_checks_and_line_information():
    kernels = kernels_of(library.load(debug=True, **OPTIONS))
    [read] = (code for name, code in kernels.items() if "4Read" in name)
    assert all(part in read for part in ("vprintf", "trap;", ".loc"))
    tiles = {name: code for name, code in kernels.items() if "Through" in name}
    assert len(tiles) == 4
    for name, code in tiles.items():
        assert ("bar.sync" in code) == ("Shared" in name), name
        assert ".local" not in code, name  # A thread's own small tile stays in its registers.
