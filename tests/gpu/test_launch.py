"""Launch errors, shared memory, architectures and bounds checks."""

import sys

import pytest
import torch

import tvm_ffi_kernels as tfk
from tests.helpers import EXAMPLES, ROOT
from tests.helpers.processes import attempt, python, run

pytestmark = pytest.mark.gpu


def test_failed_launch_raises_and_leaves_no_error_behind(gpu_kernels):
    x = torch.arange(4.0).cuda()
    with pytest.raises(RuntimeError, match=r"read_at\(\): launch failed: .*cudaErrorInvalid"):
        gpu_kernels.read_at(x, 0, threads=4096)
    x + 1  # torch raises any error that it finds after its own launch.
    assert gpu_kernels.read_at(x, 3).item() == 3


@pytest.mark.real_gpu
def test_block_gets_all_the_shared_memory_there_is(gpu_kernels):
    most = torch.cuda.get_device_properties(0).shared_memory_per_block_optin // 4
    for size in 100, 50_000 // 4, most:
        x = torch.randn(size, device="cuda")
        assert torch.equal(gpu_kernels.reverse(x), x.flip(0))


def test_block_gets_no_more_shared_memory_than_there_is(gpu_kernels):
    most = torch.cuda.get_device_properties(0).shared_memory_per_block_optin // 4
    gpu_kernels.reverse(torch.zeros(most, device="cuda"))
    with pytest.raises(ValueError, match=f"shared memory, and this GPU can give it {4 * most}"):
        gpu_kernels.reverse(torch.zeros(most + 1, device="cuda"))


def test_library_is_built_for_this_gpu(gpu_kernels):
    [signature] = gpu_kernels.reverse.signatures
    major, minor = torch.cuda.get_device_capability()
    assert signature.device == "cuda"
    assert any(a.startswith(f"{major}.{minor}") or "PTX" in a for a in signature.cuda_archs)


def test_library_for_another_gpu_names_the_architecture_to_build():
    major, minor = torch.cuda.get_device_capability()
    archs = "9.0" if major == 8 else "8.0"
    module = tfk.load("foreign", EXAMPLES / "add_one.cu", "add_one", cuda_archs=archs)
    with pytest.raises(RuntimeError, match=f'build it with "{major}.{minor}" in cuda_archs'):
        module.add_one(torch.ones(3, device="cuda"))


@pytest.mark.real_gpu
def test_debug_build_stops_at_an_index_out_of_bounds():
    # The trap spoils the context, so it gets its own process.
    script = """
        import torch
        from tests.gpu import library
        read_at, x = library.load(debug=True).read_at, torch.arange(4.0, device="cuda")
        print("inside", read_at(x, 3).item(), flush=True)
        print("outside", read_at(x, 4).item())
    """
    done = attempt(*python(script), cwd=ROOT)
    assert "inside 3.0" in done.stdout, done.stderr
    assert "IndexError: index 4 is out of bounds for axis 0 with size 4" in done.stdout
    assert done.returncode != 0


@pytest.mark.real_gpu
def test_demo_uses_the_gpu():
    output = run(sys.executable, EXAMPLES / "demo.py")
    for name in "tfk.Tensor", "torch", "cupy", "jax":
        assert f"{name} on cuda: [0.0, 1.0, 2.0, 3.0] -> [1.0, 2.0, 3.0, 4.0]" in output
