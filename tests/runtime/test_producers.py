"""Tensors of every kind: the right descriptor, or a refusal that names the argument."""

import mmap

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import tvm_ffi_kernels as tfk
from tests.helpers.dlpack_producer import LegacyProducer, Producer
from tests.helpers.views import sliced_views

NAMES = "bool int8 uint8 int16 int32 int64 uint64 float16 float32 float64 complex64 complex128"
COMMON = st.sampled_from(NAMES.split())
SMALL = st.sampled_from([ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2])


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack_device__, self.array = array.__dlpack_device__, array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


def refusal(plain, value, error):
    with pytest.raises(error) as raised:
        plain.describe(value)
    subject, _, reason = str(raised.value).partition(" x ")
    assert subject == "describe():"
    assert "\n" not in reason
    return reason


def test_add_one_on_each_framework(plain, torch):
    for x in (np.arange(4, dtype=np.float32), torch.arange(4.0), jnp.arange(4.0)):
        y = torch.empty(4)
        plain.add_one(x, y)
        assert y.tolist() == [1, 2, 3, 4]


@given(array=sliced_views(COMMON | SMALL))
def test_numpy_views_are_read_in_place(plain, array):
    address, shape, _, dtype, device, offset, contiguous = plain.describe(array)
    assert (address, shape, dtype, device) == (
        array.ctypes.data,
        array.shape,
        array.dtype.name,
        "cpu",
    )
    assert (offset, contiguous) == (0, array.flags.c_contiguous)
    assert plain.items(array) == array.tobytes()


@given(array=sliced_views(COMMON))
def test_any_producer_and_its_capsule_are_read_alike(plain, array):
    capsule = array.__dlpack__(max_version=(1, 0))
    for source in (OnlyDLPack(array), capsule, capsule, tfk.from_dlpack(array)):
        assert plain.items(source) == array.tobytes()


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
@given(array=sliced_views(COMMON, max_dims=7), skip=st.integers(0, 1))
def test_torch_views_are_read_in_place(plain, torch, array, skip):
    tensor = torch.from_numpy(array.copy(order="K"))
    tensor = tensor[skip:].expand(2, *tensor[skip:].shape) if tensor.ndim else tensor
    for _ in range(2):  # The first of a kind takes the public route.
        address, shape, _, dtype, *_ = plain.describe(tensor)
        assert (shape, f"torch.{dtype}") == (tensor.shape, str(tensor.dtype))
        assert address == tensor.data_ptr() or not tensor.numel()
        assert plain.items(tensor) == tensor.numpy().tobytes()


def test_torch_shortcut_is_proved_and_taken(plain):
    import torch

    plain.describe(torch.ones(1))
    tfk._core.use_torch_shortcut(True)
    for dtype in (torch.float32, torch.int64, torch.float32):
        plain.describe(torch.ones(2, dtype=dtype))
    assert tfk._core.use_torch_shortcut(True) == 2


def test_storage_whose_pointer_torch_withholds_is_refused(plain, torch):
    """As is that of an output that a CUDA graph has overwritten."""
    x = torch.ones(3)
    for _ in range(2):
        plain.describe(x)
    torch._C._set_throw_on_mutable_data_ptr(x)
    with pytest.raises(BufferError, match="cannot be passed"):
        plain.describe(x)


@pytest.mark.parametrize("trouble", ["no exchange table", "another layout", "first use in a mode"])
def test_torch_of_another_kind(plain, typed, run_python, trouble):
    script = """
    import contextlib, sys, torch, tvm_ffi_kernels as tfk
    from torch.utils._python_dispatch import TorchDispatchMode
    plain, typed, trouble = tfk.load_module(sys.argv[1]), tfk.load_module(sys.argv[2]), sys.argv[3]
    x = torch.arange(8.0)[2::2]
    if trouble == "no exchange table":  # As in torch 2.9.
        torch.Tensor.__dlpack_c_exchange_api__ = None
    elif trouble == "another layout":
        torch._C._dispatch_keys = lambda tensor: torch._C.DispatchKeySet(torch._C.DispatchKey.XLA)
    else:
        with torch.inference_mode(), torch.device("meta"):
            plain.describe(x)
    assert typed.to_float(x.to(torch.float8_e5m2)).tolist() == [2, 4, 6]
    y = torch.empty(3)
    for _ in range(2):
        typed.copy_inplace(x, y)
    print(y.tolist(), y._version, typed.twice(y).tolist(), tfk._core.use_torch_shortcut(True) > 0)
    """
    printed = run_python(script, plain.__file__, typed.__file__, trouble)
    assert printed == f"[3.0, 5.0, 7.0] 2 [6.0, 10.0, 14.0] {trouble != 'another layout'}\n"


@pytest.mark.parametrize("dtype", ["bool", "int32", "bfloat16", "float8_e4m3fn", "complex64"])
def test_jax_arrays_are_read_in_place(plain, dtype):
    array = jnp.arange(6).astype(dtype).reshape(2, 3)
    assert plain.describe(array)[:4] == (array.unsafe_buffer_pointer(), (2, 3), (3, 1), dtype)


@pytest.mark.parametrize("producer", [Producer, LegacyProducer])
def test_null_strides_and_a_byte_offset(plain, producer):
    source = producer((1, 2, 3), byte_offset=8)
    address, _, strides, _, _, offset, _ = plain.describe(source)
    assert (address, strides, offset) == (source.memory.ctypes.data + 8, (6, 3, 1), 0)
    assert source.exports == source.deletions == 1


def test_zero_d_with_a_null_shape_and_empty_with_null_data(plain):
    assert plain.items(Producer(None, byte_offset=4)) == np.float32(1).tobytes()
    assert plain.describe(Producer((0, 2**62, 2**62), data=None))[1] == (0, 2**62, 2**62)


def test_more_elements_than_32_bits_count(plain, typed, torch):
    size = 2**32 + 8
    array = np.frombuffer(mmap.mmap(-1, size), np.uint8)  # Only one page is ever touched.
    array[-1] = 77
    for x in (array, torch.from_numpy(array)):
        assert plain.last_byte(x) == typed.peek(x.reshape(8, -1), 7, size // 8 - 1) == 77


def test_rank_64_and_many_tensors(plain):
    assert plain.describe(np.zeros((1,) * 64))[1] == (1,) * 64
    assert plain.total_numel([np.zeros(2)] * 3000, np.zeros(1)) == 6001


@pytest.mark.parametrize(
    ("options", "error", "reason"),
    [
        ({"major": 2}, BufferError, "uses DLPack 2.9, and only 1.x is known"),
        ({"ndim": -1}, BufferError, "is not a valid DLPack tensor: its rank is negative"),
        ({"shape": (1,) * 65}, ValueError, "has 65 axes, and at most 64 are allowed"),
        ({"shape": None, "ndim": 2}, BufferError, "is not a valid DLPack tensor: its shape is"),
        ({"shape": (-1,)}, BufferError, "is not a valid DLPack tensor: a size is negative"),
        ({"shape": (2**40, 2**40)}, BufferError, "is not a valid DLPack tensor: a size is"),
        ({"strides": (2**62,)}, BufferError, "is not a valid DLPack tensor: its strides overflow"),
        ({"bits": 0}, BufferError, "is not a valid DLPack tensor: its items have no size"),
        ({"device_type": 0}, BufferError, "is not a valid DLPack tensor: it names no device"),
        ({"data": None}, BufferError, "has elements but no memory"),
        ({"byte_offset": 2}, BufferError, "is not aligned for float32"),
        ({"flags": 4, "bits": 4}, BufferError, "pads each sub-byte item"),
    ],
)
def test_malformed_descriptor_is_refused_and_deleted(plain, options, error, reason):
    source = Producer(**options)
    assert refusal(plain, source, error).startswith(reason)
    assert source.exports == source.deletions == 1


def test_used_and_foreign_capsules_are_refused(plain):
    import datetime

    capsule = np.zeros(2).__dlpack__()
    tfk.from_dlpack(capsule)
    assert refusal(plain, capsule, BufferError).startswith("is a capsule that has been used")
    assert "not a DLPack one" in refusal(plain, datetime.datetime_CAPI, TypeError)


@pytest.mark.parametrize(
    ("make", "error", "reason"),
    [
        (lambda: np.zeros(2, ">f4"), BufferError, "is byte-swapped; pass a.astype("),
        (lambda: np.ma.zeros(2), TypeError, "is a masked array"),
        (lambda: np.zeros(9, np.uint8)[1:].view("f4"), BufferError, "is not aligned for float32"),
        (lambda: np.zeros(3, "c8,f4")["f0"], BufferError, "has a stride of 12 bytes"),
        (lambda: np.zeros(2, object), TypeError, "has the dtype object"),
        (lambda: np.zeros(2, np.longdouble), TypeError, "has the dtype float128"),
        (lambda: np.zeros(2, "M8[s]"), TypeError, "has the dtype datetime64[s]"),
        (lambda: np.zeros(2, "f4,f4"), TypeError, "has the dtype [("),
        (lambda: np.zeros(2, ml_dtypes.int4), TypeError, "has the dtype int4"),
        (lambda: jax.random.key(0), TypeError, "has the type PRNGKeyArray"),
    ],
)
def test_array_whose_meaning_is_not_in_its_buffer(plain, make, error, reason):
    assert refusal(plain, make(), error).startswith(reason)


def test_deleted_and_traced_jax_arrays(plain):
    array = jnp.ones(2)
    array.delete()
    assert refusal(plain, array, BufferError).startswith("has been deleted")
    with pytest.raises(TypeError, match=r"x is being traced by jax.*tvm_ffi_kernels.jax.op"):
        jax.jit(plain.describe)(jnp.ones(2))


def resized(torch, nbytes):
    tensor = torch.ones(4096)[2048:]
    tensor.untyped_storage().resize_(nbytes)
    return tensor


def fake(torch):
    with torch._subclasses.FakeTensorMode():
        return torch.ones(2)


def wrapper_slice(torch):
    from torch.testing._internal.two_tensor import TwoTensor

    return TwoTensor(torch.ones(4), torch.ones(4))[1:]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("make", "error", "reason"),
    [
        (lambda t: t.ones(2, dtype=t.cfloat).conj(), BufferError, "call .resolve_conj()"),
        (lambda t: t.ones(2, dtype=t.cfloat).conj().imag, BufferError, "call .resolve_neg()"),
        (lambda t: t.ones(2, device="meta"), BufferError, "is on the meta device"),
        (lambda t: t.ones(2).to_sparse(), BufferError, "call .to_dense()"),
        (lambda t: t.ones(2).to_mkldnn(), BufferError, "call .to_dense()"),
        (lambda t: t.nested.nested_tensor([t.ones(2)]), BufferError, "is a nested tensor"),
        (lambda t: t.quantize_per_tensor(t.ones(2), 1, 0, t.qint8), BufferError, "is quantized"),
        (lambda t: t._efficientzerotensor(2), BufferError, "has elements but no memory"),
        (lambda t: resized(t, 0), BufferError, "has elements but no memory"),
        (lambda t: resized(t, 9000), BufferError, "has elements but no memory"),
        (fake, TypeError, "is a FakeTensor, whose values are not in a buffer of its own"),
        (wrapper_slice, TypeError, "is a TwoTensor"),
        (lambda t: t.ones(2, requires_grad=True), RuntimeError, "requires grad"),
        (lambda t: t.nn.Parameter(t.ones(2))[:1], RuntimeError, "use torch.no_grad()"),
    ],
)
def test_torch_tensor_whose_meaning_is_not_in_its_buffer(plain, torch, make, error, reason):
    for dtype in (torch.float32, torch.cfloat):  # So that a shortcut would have its chance.
        plain.describe(torch.ones(2, dtype=dtype))
    assert reason in refusal(plain, make(torch), error)


def test_torch_transforms_are_refused(plain, torch):
    def total(x):
        plain.describe(x)
        return x.sum()

    for transform in (torch.vmap, torch.func.grad, torch.func.functionalize):
        with pytest.raises((BufferError, RuntimeError), match=r"^describe\(\): x .*torch\.op"):
            transform(total)(torch.ones(2))
    with torch.autograd.forward_ad.dual_level():
        dual = torch.autograd.forward_ad.make_dual(torch.ones(2), torch.ones(2))
        assert "forward-mode tangent" in refusal(plain, dual, RuntimeError)


def test_parameter_with_grad_mode_off_and_other_harmless_tensors(plain, torch):
    class Tagged(torch.Tensor):
        pass

    ones = np.ones(2, np.float32).tobytes()
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            assert plain.items(torch.nn.Parameter(torch.ones(2))) == ones
    assert plain.items(torch.ones(2).as_subclass(Tagged)) == ones


def test_copy_on_write_clone_is_not_written_through(plain, torch):
    original = torch.zeros(2)
    for _ in range(2):
        clone = torch._lazy_clone(original)
        plain.add_one(torch.ones(2), clone)
        assert (original.tolist(), clone.tolist()) == ([0, 0], [2, 2])


def test_empty_tensors_are_read_and_admit_no_kind(plain, torch):
    def describe_empty_ones():
        found = [plain.describe(x)[:2] for x in (torch.ones(0), torch.ones(4, 3)[2:2])]
        assert found == [(0, (0,)), (0, (0, 3))]

    tfk._core.use_torch_shortcut(True)
    describe_empty_ones()
    assert tfk._core.use_torch_shortcut(True) == 0
    plain.describe(torch.ones(1))
    describe_empty_ones()


def test_view_requires_grad_once_its_base_does(plain, torch):
    base = torch.ones(4)
    view = base[2:]
    for _ in range(2):
        assert plain.items(view) == np.ones(2, np.float32).tobytes()
    base *= torch.ones(4, requires_grad=True)
    with pytest.raises(RuntimeError, match="requires grad"):
        plain.items(view)
