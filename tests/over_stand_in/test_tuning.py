"""A tuned function where it cannot time. The stand-in's tensors can be neither copied nor timed."""

import pytest

import tvm_ffi_kernels as tfk
from tests.stand_in.producers import framework

pytestmark = pytest.mark.nvcc

SIDE = 0x500
Tensor = framework(SIDE)
SOURCE = """
using namespace tfk::cuda;
template <int BLOCK>
[[tfk::launch(1, BLOCK)]] __global__ void fill(Out<float, "n"> y) {}"""


@pytest.fixture
def fill(stand_ins):
    return tfk.load_inline("tuned", cuda_sources=SOURCE, functions="fill", cuda_archs="8.0").fill


def test_a_capture_takes_the_first_candidate_that_is_loaded_and_warns_once(cuda, fill):
    tuned, y = tfk.autotune(fill, {"BLOCK": [32, 64]}), Tensor(100)
    cuda.capture(SIDE)
    with pytest.raises(RuntimeError, match=r"call fill.specialize\(BLOCK=32\) before the capture"):
        tuned(y)
    with pytest.raises(RuntimeError, match="being captured; tune before"):
        tuned.tune(y)
    cuda.captures.close()
    fill.specialize(BLOCK=64)
    cuda.capture(SIDE)
    with pytest.warns(RuntimeWarning, match="being captured. It runs BLOCK=64") as seen:
        tuned(y)
        tuned(y)
    assert len(seen) == 1 and [each[2] for each in cuda.launches] == [(64, 1, 1)] * 2


def test_the_next_candidate_runs_if_one_cannot_launch(cuda, fill):
    tuned = tfk.autotune(fill, {"BLOCK": [2048, 64]})
    with pytest.warns(RuntimeWarning, match="which numpy, torch or cupy must be able to view"):
        tuned(Tensor(100))
    assert [each[2] for each in cuda.launches] == [(64, 1, 1)]
