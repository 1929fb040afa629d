"""Real cupy arrays over made-up addresses. cupy has its own copy of the runtime, which finds no
driver, so its current stream, its device switch and its allocator are replaced here."""

import numpy as np
import pytest

import tvm_ffi_kernels as tfk
from tests.helpers.processes import on_new_thread
from tests.stand_in.producers import CUDA, framework

from .conftest import CUPY_STREAM as STREAM

pytestmark = pytest.mark.nvcc

cupy = pytest.importorskip("cupy")
ml_dtypes = pytest.importorskip("ml_dtypes")

OTHER, BASE = 0xD00, 0x7C0000000000


def memory(address, device):
    return cupy.cuda.MemoryPointer(cupy.cuda.UnownedMemory(address, 1 << 20, None, device), 0)


def array(shape, dtype=np.float32, device=0, address=BASE):
    return cupy.ndarray(shape, dtype, memory(address, device))


def test_kernel_runs_on_cupys_stream_for_the_arrays_device(cuda, mod):
    y = array(10, device=1, address=BASE + 4096)
    assert mod.copy(array(12, device=1)[2:], y) is y
    assert cuda.launches[0][-3:] == (STREAM + 1, 1, (BASE + 8, BASE + 4096, 10))
    assert len(cuda.events) == 1


def test_cupy_is_ordered_with_another_framework(cuda, mod):
    mod.copy(framework(OTHER)(10), array(10))
    assert cuda.events == [
        ("order", STREAM, OTHER, 0),
        ("launch", OTHER, 0),
        ("order", OTHER, STREAM, 0),
    ]


@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float32, np.complex128])
def test_negative_strides_arrive_negative(cuda, mod, dtype):
    x = array((4, 6), dtype)[::-1, ::-2]
    facts = mod.describe(x)
    assert (facts[0], facts[5:]) == (BASE + 23 * x.itemsize, (4, 3, -6, -2))
    assert tfk.from_dlpack(x).strides == (-6, -2)


@pytest.mark.parametrize(
    ("dtype", "code", "bits"),
    [
        (np.bool_, 6, 8),
        (np.uint16, 1, 16),
        (ml_dtypes.bfloat16, 4, 16),
        (ml_dtypes.float8_e4m3fn, 10, 8),
        (ml_dtypes.float8_e5m2, 12, 8),
    ],
)
def test_dtype_has_its_dlpack_code(cuda, mod, dtype, code, bits):
    assert mod.describe(array((), dtype, 2)) == (BASE, CUDA, 2, code, bits)


def test_overlapping_views_are_refused(cuda, mod):
    x = array(10)
    with pytest.raises(ValueError, match="y is written, but shares memory with x"):
        mod.copy(x[1:], x[:-1])


def test_output_comes_from_cupys_allocator_on_the_arrays_device_and_no_other(cuda, mod):
    cuda.gpus[0].is_taken = True

    def work():
        with cupy.cuda.using_allocator(lambda size: memory(BASE + 4096, cuda.device)):
            return mod.copy(array(10, np.float16, device=1)), cuda.device

    y, device = on_new_thread(work)
    assert (type(y), y.shape, y.dtype, y.data.device_id) == (cupy.ndarray, (10,), np.float16, 1)
    assert (cuda.launches[0].arguments, device) == ((BASE, BASE + 4096, 10), None)


def test_use_stream_takes_cupys_streams_and_not_its_pointers(cuda, mod):
    for stream in cupy.cuda.Stream.null, cupy.cuda.Stream.ptds:
        with tfk.use_stream(stream):
            mod.launch_by(array(1), 0)
    assert [each.stream for each in cuda.launches] == [0, 2]
    with pytest.raises(TypeError, match="got MemoryPointer"), tfk.use_stream(array(1).data):
        pass
