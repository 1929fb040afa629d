"""A bare kernel's parameters and launch options, through the runtime and through the driver."""

import ctypes as c
import inspect
import re
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import pytest

import tvm_ffi_kernels as tfk
from tests.helpers import ROOT
from tests.stand_in import made_up_address
from tests.stand_in.producers import CPU, framework

from .library import HERE

pytestmark = pytest.mark.nvcc

SIDE = 0x700
Tensor = framework(SIDE)
FUNCTIONS = ["scale", "pointers", "numbers", "add_into", "cooperate", "reside", "group"]
READ_ONLY = 1


@cache
def load(route):
    source = HERE / "launchers.cu"
    if route == "runtime":
        return tfk.load("by_runtime", source, FUNCTIONS, cuda_archs="8.0+PTX")
    defines = {"TFK_DRIVER_LAUNCH": "1", "TFK_CUDA_ARCHS": '"9.0;8.0"'}
    return tfk.load_inline("by_driver", source.read_text(), None, FUNCTIONS, defines=defines)


@pytest.fixture(params=["runtime", "driver"])
def bare(request, cuda):
    return load(request.param)


@pytest.fixture
def by_driver(cuda):
    cuda.driver.stand_in_forget_modules()
    return load("driver")


def raises(kind, text):
    return pytest.raises(kind, match=re.escape(text))


def test_launch_has_the_callers_extents_stream_and_device(cuda, bare):
    x, y = Tensor(5, 2), Tensor(7, 2)
    y.managed.byte_offset = 8
    assert bare.scale(x, y, grid=(2, 3), block=64, shared_bytes=16) is None
    arguments = x.address, y.address + 8, 2.0
    assert cuda.launches == [("Scale", (2, 3, 1), (64, 1, 1), 16, SIDE + 2, 2, arguments)]
    assert cuda.device == 0


def test_pointers_may_alias_or_be_null(cuda, bare):
    x = Tensor()
    bare.scale(x, x, 0.5, 1, 1)
    bare.scale(None, x, grid=1, block=1)
    bare.pointers()
    expected = [(x.address, x.address, 0.5), (0, x.address, 2.0), (0, 0, 0, 0, 0)]
    assert [launch.arguments for launch in cuda.launches] == expected


def test_pointers_take_their_elements_or_any_dtype(cuda, bare):
    dtypes = ["uint8", "float32", "complex64", "float16", "int64"]
    tensors = [
        Tensor(size, dtype=dtype) for size, dtype in zip([5, 8, 3, 2, 3], dtypes, strict=True)
    ]
    bare.pointers(*tensors)
    bare.pointers(pairs=tensors[1])
    assert cuda.launches[0].arguments == tuple(each.address for each in tensors)
    assert cuda.launches[1].arguments == (0, 0, tensors[1].address, 0, 0)


@pytest.mark.parametrize(
    ("arguments", "kind", "text"),
    [
        ({"fours": Tensor(6)}, ValueError, "has 24 bytes (shape (6,)), but points to items of 16"),
        ({"triples": Tensor(4)}, ValueError, "but points to items of 12 bytes; pad it"),
        ({"fours": Tensor(address=made_up_address(0, 8))}, ValueError, "not aligned to 16 bytes"),
        ({"fours": Tensor(dtype="complex64")}, TypeError, "fours is complex64 on cuda:0"),
        ({"halves": Tensor()}, TypeError, "pointers is built for float16 on cuda"),
        ({"any": Tensor(kind=CPU)}, TypeError, "pointers is built for any dtype on cuda"),
        ({"any": Tensor(stride=2)}, ValueError, "not contiguous (strides (2,)); pass any.contig"),
        ({"any": Tensor(), "fours": Tensor(device=1)}, ValueError, "move them to one device"),
        ({"any": 0}, TypeError, "any must be a tensor, got int"),
    ],
)
def test_pointer_refuses_what_it_cannot_point_to(cuda, by_driver, arguments, kind, text):
    with raises(kind, text):
        by_driver.pointers(**arguments)
    assert cuda.launches == []


def test_only_a_const_pointer_takes_a_read_only_tensor(by_driver):
    x = Tensor()
    x.managed.flags = READ_ONLY
    by_driver.pointers(any=x)
    with raises(ValueError, "fours is written, but"):
        by_driver.pointers(fours=x)


def test_pointer_may_not_alias_a_typed_output(by_driver):
    x = Tensor(4)
    with raises(ValueError, "y is written, but shares memory with x; pass a separate tensor"):
        by_driver.add_into(x, 4, x)


def test_numbers_arrive_as_their_declared_types(cuda, bare):
    bare.numbers(5, 2**64 - 1, True, 0.1, 1.5)
    [launch] = cuda.launches
    assert launch[:3] == ("Numbers", (3, 5, 1), (1, 2, 3))
    assert launch.arguments == (5, 2**64 - 1, True, 0.1, 0x3E00, 0x3F80)


@pytest.mark.parametrize(
    ("extents", "kind", "text"),
    [
        ({}, TypeError, "scale(): pass grid= and block=, or add [[tfk::launch(...)]]"),
        ({"grid": 1}, TypeError, "pass grid= and block="),
        ({"grid": (), "block": 1}, TypeError, "grid must be an int or a sequence of 1 to 3"),
        ({"grid": 1, "block": (1, 1, 1, 1)}, TypeError, "got a sequence of 4"),
        ({"grid": (1, 2.0), "block": 1}, TypeError, "grid[1] must be int, got float"),
        ({"grid": 2**32, "block": 1}, ValueError, "a launch cannot have 4294967296 blocks"),
        ({"grid": (1, 65536), "block": 1}, ValueError, "y and z stop at 65535"),
        ({"grid": 1, "block": 1025}, RuntimeError, "scale(): launch failed: stand-in error"),
        ({"grid": 1, "block": 1, "shared_bytes": 10**6}, ValueError, "can give it 101376"),
    ],
)
def test_bad_extent_is_refused(cuda, bare, extents, kind, text):
    with raises(kind, text):
        bare.scale(Tensor(device=1), None, **extents)
    assert (cuda.launches, cuda.device) == ([], 0)


def test_empty_grid_launches_nothing(cuda, bare):
    bare.scale(Tensor(), None, grid=(4, 0), block=1)
    bare.group(Tensor(), 0, 2)
    assert cuda.launches == []


def test_signature_shows_the_extents_as_required(by_driver):
    assert str(inspect.signature(by_driver.scale)) == (
        '(x: In[float32, "*"] | None, y: InOut[float32, "*"] | None, by: float = 2.0, '
        "grid: list[int] | int = <required>, block: list[int] | int = <required>, "
        "shared_bytes: int = 0) -> None"
    )
    [signature] = by_driver.pointers.signatures
    assert [(p.dtype, p.dims, p.alignment) for p in signature.parameters] == [
        ("any", "*", 1),
        ("float32", "*4", 16),
        ("float32", "*2", 8),
        ("float16", "*2", 4),
        ("any", "*12", 4),
    ]
    [signature] = by_driver.numbers.signatures
    assert (signature.device, signature.cuda_archs) == ("cuda", ("9.0", "8.0"))


def test_zeroed_output_is_cleared_on_the_stream_before_the_launch(cuda, bare):
    y = bare.add_into(Tensor(device=1), 3)
    values = (c.c_float * 3).from_address(y.address)
    values[:] = 1, 2, 3
    cuda.forget()
    bare.add_into(None, 3, y)
    assert cuda.events == [("memset", SIDE + 1, 1), ("launch", SIDE + 1, 1)]
    assert (list(values), cuda.launches[0].grid) == ([0, 0, 0], (108, 1, 1))


def test_cooperative_grid_must_be_resident(cuda, bare):
    bare.cooperate(Tensor(), 216)
    assert (cuda.launches[0].stream, cuda.options) == (SIDE, [("cooperative",)])
    with raises(ValueError, "a cooperative grid has 217 blocks, but only 216 can run at once"):
        bare.cooperate(Tensor(), 217)


def test_resident_grid_counts_threads_and_shared_memory(cuda, bare):
    bare.reside(Tensor(), 256, 0)
    bare.reside(Tensor(), 256, 60000)
    assert [launch.grid for launch in cuda.launches] == [(864, 1, 1), (108, 1, 1)]
    with raises(ValueError, "tfk::resident_grid is empty, as this GPU cannot run a block of 2048"):
        bare.reside(Tensor(), 2048, 0)


def test_dependent_launch_is_a_plain_one_on_an_older_gpu(cuda, bare):
    for arch in (89, 90):
        cuda.variable("arch").value = arch
        bare.reside(Tensor(), 256, 0)
    expected = [("cooperative",), ("cooperative", "dependent")]
    assert cuda.options == expected


def test_clusters_divide_the_grid(cuda, bare):
    cuda.variable("arch").value = 90
    bare.group(Tensor(), 32, 16)
    bare.group(Tensor(), -1, 4)
    assert [launch.grid for launch in cuda.launches] == [(32, 1, 1), (108, 2, 1)]
    assert cuda.options == [(("cluster", 16, 1, 1),), (("cluster", 4, 2, 1),)]
    with raises(ValueError, "the grid is (5, 1, 1), which clusters of (2, 1, 1) do not divide"):
        bare.group(Tensor(), 5, 2)
    with raises(ValueError, "the cluster is (0, 1, 1), but must have a block"):
        bare.group(Tensor(), 5, 0)


def test_older_gpu_takes_only_a_cluster_of_one(cuda, bare):
    bare.group(Tensor(), 4, 1)
    assert cuda.options == [()]
    with raises(
        RuntimeError, "tfk::cluster needs compute capability 9.0 or later; this GPU is 8.0"
    ):
        bare.group(Tensor(), 4, 2)


def test_gpu_with_no_code_is_named(cuda, bare):
    cuda.driver.stand_in_forget_modules()
    cuda.variable("arch").value = 75
    with pytest.raises(RuntimeError) as error:
        bare.cooperate(Tensor(), 1)
    error.match(r"^cooperate\(\): launch failed: .*; the GPU is Stand-in \(7.5\) and the library ")
    error.match('holds code for .*8.0.*; build it with "7.5" in cuda_archs')


def loads(cuda):
    return [event[1:] for event in cuda.events if event[0] == "load"]


def test_first_image_that_fits_is_loaded_once_for_each_context(cuda, by_driver):
    tensors = [Tensor(device=device) for device in (0, 3)] * 8
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(by_driver.pointers, tensors))
    by_driver.cooperate(tensors[0], 1)
    assert sorted(loads(cuda)) == [("compute_80", 0), ("compute_80", 3)]
    cuda.forget()
    cuda.driver.stand_in_forget_modules()
    cuda.variable("arch").value = 90
    by_driver.pointers(tensors[0])
    assert loads(cuda) == [("compute_90", 0)]


def test_first_launch_may_be_captured(cuda, by_driver):
    cuda.capture(SIDE)
    by_driver.pointers(Tensor())
    assert (loads(cuda), len(cuda.launches)) == ([("compute_80", 0)], 1)


def test_thread_with_no_context_and_no_tensor_launches_on_the_first_gpu(cuda, by_driver):
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(lambda: (by_driver.pointers(), cuda.device)).result() == (None, None)
    assert cuda.launches[0].device == 0


def test_library_loads_with_no_driver_and_says_why_it_cannot_launch(run_python):
    script = """
        import sys
        sys.path.insert(0, sys.argv[1])
        from tests.over_stand_in.test_launchers import Tensor, load

        for arguments in (), (Tensor(),):
            try:
                load("driver").pointers(*arguments)
            except RuntimeError as error:
                print(error)
        """
    lines = run_python(script, ROOT, env={"CUDA_VISIBLE_DEVICES": ""}).splitlines()
    assert lines == ["pointers(): this needs an NVIDIA GPU and its driver, and none was found"] * 2
