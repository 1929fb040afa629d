import numpy as np
import pytest

import tvm_ffi_kernels as tfk
from tests.helpers import EXAMPLES

from .support import ramp

# With WAIT off, its threads race. With a BLOCK of 8, it overruns a longer x.
SOURCE = """
using namespace tfk::cuda;
template <int BLOCK = 16, bool WAIT = true>
[[tfk::launch(1, x.size(0))]] __global__ void reverse(In<float, "n"> x, Out<float, "n"> y) {
  __shared__ float items[BLOCK];
  items[threadIdx.x] = x(threadIdx.x);
  if (WAIT) __syncthreads();
  y(threadIdx.x) = items[x.size(0) - 1 - threadIdx.x];
}"""


@pytest.fixture(scope="module")
def reverse():
    return tfk.load_inline("reversed", None, SOURCE, "reverse", simulate=True).reverse


def test_each_candidate_is_checked_and_none_is_timed_or_stored(tmp_path, shared_cache):
    matmul = tfk.load("matmul", EXAMPLES / "matmul.cu", "matmul", simulate=True).matmul
    space, path = [{"BM": 16, "BN": 64, "BK": 8}, {"BM": 32}], tmp_path / "tuned.json"
    tuned = tfk.autotune(matmul, space, reference=np.matmul, results=path)
    a, b = ramp(33 * 17).reshape(33, 17), ramp(17 * 70).reshape(17, 70)
    report = tuned.tune(a, b)
    assert [(row.choice, row.seconds, row.reason) for row in report.rows] == [
        (choice, None, None) for choice in space
    ]
    assert "simulated, so not timed" in str(report)
    np.testing.assert_allclose(tuned(a, b), a @ b, rtol=1e-5)
    assert not path.exists() and not list(shared_cache.glob("*/tuning/matmul-*"))


def test_a_candidate_that_races_is_dropped_with_a_warning_even_with_no_reference(reverse):
    with pytest.warns(RuntimeWarning, match=r"1 of 2 .*\n  WAIT=False: .*items.*reversed\.cu:8"):
        assert tfk.autotune(reverse, {"WAIT": [False, True]})(ramp(3)).tolist() == [3, 2, 1]
    with pytest.raises(tfk.SimulationError, match="shared items"):
        tfk.autotune(reverse, {"WAIT": [False]})(ramp(3))


def test_no_other_candidate_hides_a_finding_in_a_later_call(reverse):
    tuned = tfk.autotune(reverse, {"BLOCK": [8, 16]}, key=[])
    tuned(ramp(8))
    with pytest.raises(tfk.SimulationError):
        tuned(ramp(9))
