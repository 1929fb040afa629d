"""The handler in csrc/python/xla*.cc. Its CUDA side meets a stand-in for XLA here, not a GPU."""

import ctypes

import jax
import numpy as np
import pytest

import tvm_ffi_kernels as tfk
from tvm_ffi_kernels import _core
from tvm_ffi_kernels.jax import op

from ..support import HERE


@pytest.fixture(scope="module")
def stand_in():
    """It compiles only if every layout agrees with jaxlib's header."""
    return tfk.load(
        "xla_stand_in",
        [HERE / "jax" / "xla_stand_in.cc"],
        ["play_gpu", "scratch_at", "dtype_name"],
        extra_include_paths=[jax.ffi.include_dir(), HERE.parents[1] / "csrc" / "python"],
        # jaxlib's header names each field after its type, which g++ takes amiss in C++.
        extra_cflags=["-O0", "-fpermissive", "-w"],
    )


@pytest.fixture
def play(stand_in, mod):
    unwrap = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    handler = unwrap(("PyCapsule_GetPointer", ctypes.pythonapi))(_core.xla_handlers()[1], None)
    _core.name_for_xla("whereabouts", _core.entry_of(mod.whereabouts))
    _core.name_for_xla("scratch_at", _core.entry_of(stand_in.scratch_at))

    def play(kernel, arguments):
        seen = np.zeros(4, np.int64)
        return stand_in.play_gpu(ctypes.c_void_p(handler), kernel, arguments, seen), seen.tolist()

    return play


def test_a_cuda_kernel_gets_xlas_device_stream_and_memory(play):
    assert play("whereabouts", "L2.I0.1.O0.1.") == ("allocated 280, freed 280", [2, 3, 77, 4352])


@pytest.mark.parametrize(
    ("size", "asked", "taken", "address"),
    [(8, 1, 248, 4352), (8, 256, 248, 4352), (8, 4096, 4088, 8192), (0, 4096, 0, 0)],
)
def test_scratch_memory_is_better_aligned_than_xla_allows(play, size, asked, taken, address):
    report, seen = play("scratch_at", f"L3.V1.0.{size:x}.V1.0.{asked:x}.O0.1.")
    assert (report, seen[0]) == (f"allocated {taken}, freed {taken}", address)


def test_a_kernel_that_this_process_lacks_is_an_error(play):
    report, _ = play("elsewhere", "L0.")
    assert report.startswith("this process has no kernel elsewhere; first call")


@pytest.mark.parametrize(
    "arguments", ["", "I0.1.", "L2.I0.1.", "L1.I1.1.", "Lffffff.", "L1.V46.0.8.", "L1." * 20]
)
def test_damaged_arguments_never_reach_the_kernel(play, arguments):
    assert play("whereabouts", arguments) == ("whereabouts was given malformed arguments", [0] * 4)


def test_every_dtype_keeps_its_name(stand_in):
    names = """bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float32
        float64 complex64 complex128 float8_e3m4 float8_e4m3 float8_e4m3b11fnuz float8_e4m3fn
        float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz float8_e8m0fnu""".split()  # noqa: SIM905
    name_of = op(stand_in.dtype_name)
    with jax.enable_x64(True):
        seen = jax.jit(lambda arrays: list(map(name_of, arrays)))([np.ones(1, n) for n in names])
    assert [bytes(np.asarray(each)).rstrip(b"\0").decode() for each in seen] == names
