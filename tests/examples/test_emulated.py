"""The logic of the device code, run on the CPU by emulator.h. This is no GPU result."""

from pathlib import Path

import pytest
import torch

import tvm_ffi_kernels as tfk
from tests.helpers import EXAMPLES

from .checks import FUNCTIONS, AttentionChecks, ExampleChecks, TileChecks, sources

HERE = Path(__file__).parent


def emulate(text, functions):
    # A GPU faults on a misaligned access, so the emulation does too.
    flags = ["-O1", "-fsanitize=alignment", "-fsanitize-undefined-trap-on-error"]
    source = [(HERE / "emulator.h").read_text(), text]
    return tfk.load_inline(
        "emulated", source, None, functions, defines="TFK_TILE_H_", extra_cflags=flags
    )


@pytest.fixture(scope="module")
def examples():
    # Their helpers share names, so each gets a namespace.
    parts = (f"namespace {path.stem}_cu {{\n{path.read_text()}}}\n" for path in sources(".cu"))
    return emulate("".join(parts), [f"{name.split('<')[0]}_cu::{name}" for name in FUNCTIONS])


@pytest.fixture(scope="module")
def attention():
    # These are listed, as the emulator keeps its state in variables, which a late one cannot use.
    instances = ["attention<float, 40>", "attention<tfk::bf16, 128>"]
    return emulate((EXAMPLES / "attention.cu").read_text(), instances).attention


@pytest.fixture(scope="module")
def tiles():
    return emulate((HERE.parent / "gpu/tiles.cu").read_text(), ["read_tile", "write_tile"])


class TestEmulated(ExampleChecks, AttentionChecks, TileChecks):
    pass


def test_emulator_exposes_a_missing_or_uneven_barrier():
    source = """
    using namespace tfk::cuda;
    __global__ void Reverse(const float* x, float* y, unsigned waiting) {
      __shared__ float items[64];
      items[threadIdx.x] = x[threadIdx.x];
      if (threadIdx.x < waiting) __syncthreads();
      y[threadIdx.x] = items[63 - threadIdx.x];
    }
    void reverse(In<float, "64"> x, unsigned waiting, Out<float, "64"> y) {
      tfk::launch(Reverse, 1, 64)(x.data(), y.data(), waiting);
    }"""
    reverse, x = emulate(source, "reverse").reverse, torch.arange(64.0)
    assert torch.equal(reverse(x, 64), x.flip(0))
    assert not torch.equal(reverse(-x, 0), -x.flip(0))
    with pytest.raises(RuntimeError, match="only some threads reached a barrier"):
        reverse(x, 10)
