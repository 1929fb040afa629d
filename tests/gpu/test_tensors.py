"""Each framework's GPU tensors, as arguments and as results."""

import gc

import numpy as np
import pytest
import torch

import tvm_ffi_kernels as tfk

pytestmark = pytest.mark.gpu


@pytest.fixture(params=["torch", "cupy", "jax"])
def namespace(request):
    if request.param == "jax":
        return request.getfixturevalue("gpu_jax").numpy
    return torch if request.param == "torch" else request.getfixturevalue("cupy")


@pytest.fixture
def x(namespace):
    place = {"device": "cuda"} if namespace is torch else {}
    return namespace.arange(5, dtype=namespace.float32, **place)


def test_output_is_the_callers_kind_of_tensor(examples, x):
    y = examples.add_one(x)
    assert (type(y), y.device, y.tolist()) == (type(x), x.device, [1, 2, 3, 4, 5])
    assert examples.add_one(x[:0]).shape == (0,)


def test_returned_tensor_is_the_callers_kind(gpu_kernels, x):
    y = gpu_kernels.arange_like(x)
    assert (type(y), y.device, y.tolist()) == (type(x), x.device, [0, 1, 2, 3, 4])


def test_own_tensor_round_trips_with_no_copy(gpu_kernels, namespace):
    own = gpu_kernels.arange(5)
    address, theirs = own.data_ptr(), namespace.from_dlpack(own)
    assert (type(own), own.device) == (tfk.Tensor, "cuda:0")
    del own
    gc.collect()
    assert theirs.tolist() == [0, 1, 2, 3, 4]
    assert tfk.from_dlpack(theirs).data_ptr() == address


def test_view_of_any_framework_is_an_argument(examples, x):
    y = examples.add_one(tfk.from_dlpack(x))
    assert torch.from_dlpack(y).tolist() == [1, 2, 3, 4, 5]


def test_bare_capsule_is_an_argument(examples):
    capsule = torch.utils.dlpack.to_dlpack(torch.ones(3, device="cuda"))
    assert torch.from_dlpack(examples.add_one(capsule)).tolist() == [2, 2, 2]


def test_own_memory_is_freed(gpu_kernels):
    free, _ = torch.cuda.mem_get_info()
    x = torch.zeros(1, device="cuda").expand(1 << 28)
    for _ in range(free // (1 << 30) + 2):  # More than the device holds, a gigabyte at a time.
        y = gpu_kernels.convert(tfk.from_dlpack(x))
    assert (type(y), y.shape) == (tfk.Tensor, (1 << 28,))


def test_jax_array_is_no_destination(examples, gpu_jax):
    with pytest.raises(ValueError, match="y is written, but is a jax array"):
        examples.add_one(gpu_jax.numpy.ones(3), gpu_jax.numpy.zeros(3))


def test_cupys_negative_strides(examples, cupy):
    x = cupy.arange(70 * 90, dtype="float32").reshape(70, 90)[::-1, ::-2]
    assert np.array_equal(examples.transpose(x).get(), x.get().T)


def test_managed_memory_is_the_gpus(examples, cupy):
    with cupy.cuda.using_allocator(cupy.cuda.malloc_managed):
        x = cupy.ones(3, "float32")
    assert examples.add_one(x).tolist() == [2, 2, 2]
    capsule = x.__dlpack__(max_version=(1, 0))
    assert torch.from_dlpack(examples.add_one(capsule)).tolist() == [2, 2, 2]


def test_pinned_memory_is_the_hosts(examples):
    y = examples.add_one(torch.ones(3).pin_memory())
    assert (y.device.type, y.tolist()) == ("cpu", [2, 2, 2])


def test_cpu_and_gpu_in_one_call_are_refused(examples):
    with pytest.raises(TypeError, match=r"add_one\(\): y is float32 on cpu"):
        examples.add_one(torch.ones(3, device="cuda"), torch.ones(3))


def test_torchs_checks_hold_once_the_shortcut_is_taken(examples, gpu_kernels):
    x, y = torch.ones(4, device="cuda"), torch.ones(4, device="cuda")
    for _ in range(3):
        version = y._version
        examples.add_one(x, y)
        assert y._version > version
    with pytest.raises(RuntimeError, match="x requires grad"):
        examples.add_one(x.clone().requires_grad_())
    with pytest.raises(BufferError, match="x is negated lazily"):
        gpu_kernels.convert(torch.complex(x, x).conj().imag)


def test_more_than_two_billion_elements(examples):
    if torch.cuda.mem_get_info()[0] < 10 << 30:
        pytest.skip("the GPU has under 10 GB free")
    x = torch.zeros(2**31 + 5, device="cuda")
    examples.add_one(x, x)
    assert (x.min().item(), x.max().item()) == (1, 1)
    del x
    torch.cuda.empty_cache()


def test_call_runs_on_its_tensors_device_and_switches_back(examples):
    if torch.cuda.device_count() < 2:
        pytest.skip("there is only one GPU")
    x = torch.ones(3, device="cuda:1")
    y = examples.add_one(x)
    assert (y.device, y.tolist(), torch.cuda.current_device()) == (x.device, [2, 2, 2], 0)
    with pytest.raises(ValueError, match="y is on cuda:0, but x is on cuda:1"):
        examples.add_one(x, torch.ones(3, device="cuda:0"))
