"""The simulator beside a GPU: the same values, and the same faults as compute-sanitizer finds."""

import subprocess
import sys

import pytest
import torch
from torch.testing import assert_close

import tvm_ffi_kernels as tfk
from tests.examples.checks import FUNCTIONS, ROW_SHAPES, sources
from tests.simulator.idioms import SOURCE, IdiomChecks

from .run import find_program

pytestmark = [pytest.mark.gpu, pytest.mark.real_gpu]
FAULTS = SOURCE.with_name("faults.cu")
CALL = """
import sys, torch, tvm_ffi_kernels as tfk
x = torch.arange(128.0).to(sys.argv[2])
faults = tfk.load_module(sys.argv[1])
eval("faults." + sys.argv[3], {"faults": faults, "x": x[:64].clone()})
x.cpu()
"""


@pytest.fixture(scope="module")
def idioms():
    if torch.cuda.get_device_capability() < (8, 0):
        pytest.skip("idioms.cu needs compute capability 8.0")
    return tfk.load("idioms", SOURCE, "*")


class TestIdiomsOnGpu(IdiomChecks):
    device = "cuda"


@pytest.mark.parametrize("shape", [shape for shape in ROW_SHAPES if len(shape) == 2])
def test_examples_give_the_simulators_values(examples, shape):
    simulated = tfk.load("examples", sources(".cu"), FUNCTIONS, simulate=True)
    x, w = torch.randn(shape), torch.randn(shape[-1])
    for name, inputs in {
        "add_one": [x],
        "transpose": [x],
        "softmax": [x],
        "rms_norm": [x, w],
    }.items():
        on_gpu = examples[name](*(each.cuda() for each in inputs))
        assert_close(on_gpu.cpu(), simulated[name](*inputs), rtol=1e-5, atol=0)


@pytest.mark.parametrize(
    ("tool", "call", "is_faulty"),
    [
        ("racecheck", "no_barrier(x)", True),
        ("racecheck", "storage_used_again(x)", True),
        ("racecheck", "shared_at(x, 3)", False),
        ("memcheck", "write_at(x, 64)", True),
        ("memcheck", "write_at(x, 63)", False),
        ("memcheck", "vector_at(x, 1, x)", True),
        ("initcheck", "add_into(x)", True),
    ],
)
def test_compute_sanitizer_agrees(tool, call, is_faulty, monkeypatch):
    monkeypatch.setenv("PYTORCH_NO_CUDA_MEMORY_CACHING", "1")
    checker = [find_program("compute-sanitizer"), "--tool", tool, "--error-exitcode", "1"]
    script = [sys.executable, "-c", CALL]
    on_gpu = [*checker, *script, tfk.build("faults", FAULTS, "*"), "cuda", call]
    simulated = [*script, tfk.build("faults", FAULTS, "*", simulate=True), "cpu", call]
    theirs, ours = (
        subprocess.run(each, capture_output=True, text=True) for each in (on_gpu, simulated)
    )
    assert "SUMMARY" in theirs.stdout
    assert ("SUMMARY: 0 " not in theirs.stdout, "SimulationError" in ours.stderr) == (
        is_faulty,
    ) * 2
