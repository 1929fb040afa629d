"""Each framework's GPU tensors, as arguments and as results."""

import gc

import numpy as np
import pytest
import torch

import tvm_ffi_kernels as tfk

from .library import FRAMEWORKS

pytestmark = pytest.mark.gpu


@pytest.fixture(params=FRAMEWORKS)
def namespace(request):
    if request.param == "jax":
        return request.getfixturevalue("gpu_jax").numpy
    return torch if request.param == "torch" else request.getfixturevalue("cupy")


@pytest.fixture
def x(namespace):
    place = {"device": "cuda"} if namespace is torch else {}
    return namespace.asarray(np.arange(5, dtype=np.float32), **place)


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
    capsule = torch.utils.dlpack.to_dlpack(torch.ones(3).cuda())
    assert torch.from_dlpack(examples.add_one(capsule)).tolist() == [2, 2, 2]


def test_own_memory_goes_back_to_the_gpu(gpu_kernels):
    free, total = torch.cuda.mem_get_info()
    for count in range(1, 100):  # More than the device holds, in many sizes.
        gpu_kernels.blank(total // 4 // 2000 * count)
    assert torch.cuda.mem_get_info()[0] >= free - total // 16 - (256 << 20)


@pytest.mark.parametrize("shape", [(3, 8), (2, 2, 33), (2, 1027)])
def test_add_one_and_rms_norm_take_torchs_shortcut(examples, shape):
    x, w = torch.randn(shape), torch.randn(shape[-1])
    tfk._core.use_torch_shortcut(True)
    for _ in range(2):  # The first call admits this kind of tensor.
        assert torch.equal(examples.add_one(x.cuda()).cpu(), x + 1)
        expected = torch.nn.functional.rms_norm(x, w.shape, w, 1e-6)
        torch.testing.assert_close(examples.rms_norm(x.cuda(), w.cuda()).cpu(), expected)
    assert tfk._core.use_torch_shortcut(True) > 0


def test_storage_that_a_cuda_graph_has_retired_is_refused(examples):
    x = torch.ones(3).cuda()
    examples.add_one(examples.add_one(x))
    torch._C._set_storage_data_ptr_access_error_msg(x.untyped_storage()._cdata, "it was retired")
    with pytest.raises(BufferError, match="x cannot be passed: it was retired"):
        examples.add_one(x)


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
        gpu_kernels.convert(torch.ones(4, dtype=torch.complex64).cuda().conj().imag)


@pytest.mark.real_gpu
def test_more_than_two_billion_elements(examples):
    if torch.cuda.mem_get_info()[0] < 10 << 30:
        pytest.skip("the GPU has under 10 GB free")
    x = torch.zeros(2**31 + 5, device="cuda")
    examples.add_one(x, x)
    assert (x.min().item(), x.max().item()) == (1, 1)
    del x
    torch.cuda.empty_cache()
