"""What the headers make of a launch: its shape, device and errors."""

import re
import warnings

import numpy as np
import pytest

import tvm_ffi_kernels as tfk
from tests.stand_in.producers import CUDA, MANAGED, PINNED, Streamless, framework

from . import library

pytestmark = pytest.mark.nvcc

SIDE = 0x500
Tensor, OnDefault = framework(SIDE), framework(0)
INVALID_CONFIGURATION = 9
WAYS = pytest.mark.parametrize("way", range(4), ids=["chevrons", "plain", "cooperative", "ex"])


def raises(kind, text):
    return pytest.raises(kind, match=re.escape(text))


def test_typed_launch_has_the_stream_grid_and_pointers(cuda, mod):
    x, y = Tensor(1000), Tensor(1000)
    assert mod.copy(x, y) is y
    [launch] = cuda.launches
    assert launch.kernel == "Copy<float>"
    assert launch[1:] == ((4, 1, 1), (256, 1, 1), 0, SIDE, 0, (x.address, y.address, 1000))


def test_plain_launch_has_the_stream_grid_and_pointers(cuda, mod):
    x, y = Tensor(300, 1), Tensor(300, 1)
    x.managed.byte_offset = 64
    mod.plain_copy(x, y)
    expected = (3, 1, 1), (128, 1, 1), 0, SIDE + 1, 1, (x.address + 64, y.address, 300)
    assert cuda.launches[0][1:] == expected


def test_more_than_two_billion_elements_arrive_whole(cuda, mod):
    mod.copy(Tensor(2**33), Tensor(2**33))
    assert (cuda.launches[0].grid[0], cuda.launches[0].arguments[2]) == (2**25, 2**33)


def test_span_reaches_the_kernel_by_value(cuda, mod):
    x = Tensor(7, stride=-3)
    mod.pass_span(x)
    assert cuda.launches[0].arguments[1] == (x.address, 7, -3)


@WAYS
def test_failed_launch_raises_and_the_next_call_works(cuda, mod, way):
    cuda.plan_launches(INVALID_CONFIGURATION)
    text = "launch_by(): launch failed: stand-in error (cudaErrorInvalidConfiguration)"
    with raises(RuntimeError, text):
        mod.launch_by(Tensor(device=1), way)
    assert (cuda.device, cuda.runtime.cudaGetLastError()) == (0, 0)
    mod.launch_by(Tensor(), way)
    assert cuda.launches[0].stream == SIDE


def test_good_launch_does_not_hide_an_earlier_bad_one(cuda, mod):
    cuda.plan_launches(INVALID_CONFIGURATION, 0)
    with raises(RuntimeError, "launch failed"):
        mod.twice(Tensor())


def test_kernels_own_exception_wins_and_clears_the_launch_error(cuda, mod):
    cuda.plan_launches(INVALID_CONFIGURATION)
    with raises(KeyError, "thrown after the launch"):
        mod.launch_then_throw(Tensor(), Tensor())
    assert cuda.runtime.cudaGetLastError() == 0


def test_missing_architecture_names_the_one_to_build(cuda, mod):
    source = "__global__ void Idle() {}\nvoid idle() { Idle<<<1, 1>>>(); }"
    foreign = tfk.load_inline("foreign", None, source, "idle", cuda_archs="9.0")
    text = 'is Stand-in (8.0) and the library holds code for 9.0; build it with "8.0" in cuda_archs'
    with raises(RuntimeError, text):
        foreign.idle()


@WAYS
def test_another_librarys_stale_error_is_not_ours(cuda, mod, way):
    cuda.runtime.stand_in_leave_error(INVALID_CONFIGURATION)
    mod.launch_by(Tensor(), way)
    assert len(cuda.launches) == 1


def test_error_of_a_call_that_launches_nothing_is_not_left_behind(cuda, mod):
    assert mod.try_to_allocate(Tensor(), 1 << 50) is False
    assert cuda.runtime.cudaGetLastError() == 0


def test_call_that_launches_nothing_leaves_the_runtime_alone(cuda, mod):
    cuda.runtime.stand_in_leave_error(INVALID_CONFIGURATION)
    assert mod.host_only(1) == 2
    assert (cuda.events, cuda.runtime.cudaGetLastError()) == ([], INVALID_CONFIGURATION)


@WAYS
def test_default_stream_launch_beside_another_stream_warns_once(cuda, mod, way):
    name = f"forgetful{way}"
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        mod[name](Tensor())
        mod[name](Tensor())
    assert [(each.category, each.filename) for each in caught] == [(RuntimeWarning, __file__)]
    assert str(caught[0].message) == (
        f"{name}() launched a kernel on the default stream while its caller is on another, so the "
        "two race; use tfk::launch, or <<<grid, block, 0, tfk::stream()>>>"
    )


@pytest.mark.filterwarnings("error")
def test_default_stream_launch_is_quiet_when_the_caller_is_there_too(cuda, mod):
    mod.harmless(OnDefault())
    for handle in 1, 2:
        with tfk.use_stream(handle):
            mod.harmless(Tensor())
    assert len(cuda.launches) == 3


def test_per_thread_default_stream_build_keeps_the_stream_and_the_errors(cuda):
    mod = library.load(extra_cuda_cflags=["--default-stream", "per-thread"])
    for way in range(4):
        mod.launch_by(OnDefault(), way)
        assert cuda.launches[-1].stream == 1  # The legacy one, where null would be the thread's.
        cuda.plan_launches(INVALID_CONFIGURATION)
        with raises(RuntimeError, "launch failed"):
            mod.launch_by(Tensor(), way)


def test_grid_and_block_have_three_axes(cuda, mod):
    mod.shaped(Tensor(), 2**31 - 1, 65535, 3)
    assert cuda.launches[0][1:3] == ((2**31 - 1, 65535, 3), (8, 4, 2))


@pytest.mark.parametrize("grid", [(0, 1, 1), (1, 0, 1), (1, 1, 0)])
def test_empty_grid_launches_nothing(cuda, mod, grid):
    mod.shaped(Tensor(), *grid)
    assert not cuda.events


@pytest.mark.parametrize(
    ("grid", "text"),
    [
        ((2**32 + 1, 1, 1), "a launch cannot have 4294967297 blocks or threads on one axis"),
        ((-1, 1, 1), "a launch cannot have -1 blocks"),
        ((1, 65536, 1), "the grid is (1, 65536, 1), but y and z stop at 65535"),
        ((1, 1, 65536), "the grid is (1, 1, 65536)"),
    ],
)
def test_oversized_grid_is_refused_and_not_cut_short(cuda, mod, grid, text):
    with raises(ValueError, text):
        mod.shaped(Tensor(), *grid)
    assert not cuda.launches


def test_shared_memory_is_opted_in_to_once_for_each_device(cuda, mod):
    # To the stand-in, this kernel has 1 KB of its own, so 48 KB is already too much.
    read, allow = ("read attributes",), ("allow shared memory", 100352)
    for device in 0, 1:
        cuda.runtime.cudaSetDevice(device)
        launch = ("launch", SIDE + device, device)
        for size, asked in (4096, [read]), (8192, []), (49152, [read, allow]), (100352, []):
            cuda.events.clear()
            mod.hungry(Tensor(device=device), size)
            assert (cuda.events, cuda.launches[-1].shared) == ([*asked, launch], size)


@pytest.mark.parametrize("size", [100353, 2**32 + 16])
def test_more_shared_memory_than_the_gpu_has_is_refused(cuda, mod, size):
    with raises(ValueError, f"{size} bytes of shared memory, and this GPU can give it 100352"):
        mod.hungry(Tensor(), size)
    assert not cuda.launches


def test_one_name_runs_on_the_device_of_its_tensors(cuda, mod):
    assert mod.copy(np.arange(3, dtype=np.float32)).tolist() == [0, 1, 2]
    assert not cuda.events
    mod.copy(Tensor(), Tensor())
    assert len(cuda.launches) == 1


@pytest.mark.parametrize(("dtype", "name"), [("float16", "__half"), ("bfloat16", "__nv_bfloat16")])
def test_cudas_own_small_floats_are_element_types(cuda, mod, dtype, name):
    mod.copy(Tensor(dtype=dtype), Tensor(dtype=dtype))
    assert name in cuda.launches[0].kernel


def test_signatures_say_where_each_implementation_runs(mod):
    places = {(each.device, each.cuda_archs) for each in mod.copy.signatures}
    assert places == {("cpu", ()), ("cuda", ("8.0",))}
    [signature] = mod.with_lengths.signatures
    assert signature.device == "cuda"
    assert [each.device for each in signature.parameters] == ["cpu", "cuda"]


def test_two_gpus_in_one_call_are_refused(cuda, mod):
    with raises(ValueError, "copy(): y is on cuda:1, but x is on cuda:0; move them to one device"):
        mod.copy(Tensor(device=0), Tensor(device=1))
    assert not cuda.events


def test_cpu_and_gpu_in_one_call_are_refused(cuda, mod):
    with pytest.raises((TypeError, ValueError), match=r"copy\(\): y is .*on cpu.*cuda"):
        mod.copy(Tensor(3), np.zeros(3, np.float32))
    assert not cuda.events


def test_dtype_that_no_implementation_takes_lists_them(cuda, mod):
    with pytest.raises(TypeError, match=r"x is int32 on cpu.*float32 on cpu.*bfloat16 on cuda"):
        mod.copy(np.ones(2, np.int32))


def test_cuda_function_reads_lengths_on_the_host(cuda, mod):
    mod.with_lengths(np.array([77], np.int32), Tensor(device=1))
    assert cuda.launches[0][-3:-1] == (SIDE + 1, 1)
    assert cuda.launches[0].arguments[2] == 77


@pytest.mark.parametrize("producer", [Tensor, Streamless])
def test_pinned_memory_is_the_hosts(cuda, mod, producer):
    values = np.arange(3, dtype=np.float32)
    pinned = producer(3, kind=PINNED, address=values.ctypes.data)
    assert mod.copy(pinned, np.zeros(3, np.float32)).tolist() == [0, 1, 2]
    assert not cuda.events


@pytest.mark.parametrize("producer", [Tensor, Streamless])
def test_managed_memory_is_the_gpus(cuda, mod, producer):
    x = producer(device=1, kind=MANAGED)
    mod.copy(x, producer(device=1))
    assert (cuda.launches[0].device, cuda.launches[0].arguments[0]) == (1, x.address)
    assert mod.describe(x)[1:3] == (CUDA, 1)
    assert tfk.from_dlpack(x).__dlpack_device__() == (MANAGED, 1)
