"""Real nvcc output on a machine with no driver."""

import re

import pytest

from tests.helpers import ROOT

pytestmark = pytest.mark.nvcc


def test_cpu_functions_run_with_no_gpu_and_cuda_ones_say_why_not(run_python):
    output = run_python(
        """
        import sys
        sys.path.insert(0, sys.argv[1])
        import numpy
        from tests.over_stand_in import library
        from tests.stand_in import producers

        mod, Tensor = library.load(), producers.framework(0)
        print(mod.copy(numpy.ones(2, "float32")), mod.host_only(1))
        for call in lambda: mod.copy(Tensor(), Tensor()), mod.of_nothing, lambda: mod.make(1):
            try:
                call()
            except RuntimeError as error:
                print(str(error).splitlines()[0])
        print(mod.host_only(2))
        """,
        ROOT,
        env={"CUDA_VISIBLE_DEVICES": ""},
    ).splitlines()
    assert (output[0], output[4]) == ("[1. 1.] 2", "3")
    assert output[1].startswith("copy(): cannot switch to the tensors' device: ")
    assert output[2].startswith("of_nothing(): launch failed: ")
    assert re.match("the CUDA driver is needed|CUDA could not start", output[3])
