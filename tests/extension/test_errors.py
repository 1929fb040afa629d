"""Exceptions, reference counts, threads and exit."""

import gc
import sys
import threading
import time
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest

LINES = (Path(__file__).parent / "plain.cc").read_text().splitlines()


def line_of(text):
    return next(number for number, line in enumerate(LINES, 1) if text in line)


@pytest.mark.parametrize(
    ("how", "error", "text", "line"),
    [
        ("check", RuntimeError, "fail(): Check failed: mark < 0: mark 0", '"check"'),
        ("bare", RuntimeError, "fail(): Check failed: size_t{3} < -1 (3 vs. -1)", '"bare"'),
        ("latin1", ValueError, "fail(): caf\ufffd", '"latin1"'),
        ("ZeroDivisionError", ZeroDivisionError, "fail(): mark 0", "throw ffi::Error"),
        ("OwnKind", RuntimeError, "OwnKind: fail(): mark 0", "throw ffi::Error"),
        ("SystemExit", RuntimeError, "SystemExit: fail(): mark 0", "throw ffi::Error"),
        ("UnicodeDecodeError", RuntimeError, "UnicodeDecodeError: fail(): mark 0", "throw ffi::"),
        # These do not say where they were thrown, so the export is named.
        ("std", RuntimeError, "fail(): from the library", "(fail, fail)"),
        ("int", RuntimeError, "fail(): threw something that is not a std::exception", "(fail, f"),
        ("axis", IndexError, "fail(): index 3 is out of range for size 1", "(fail, fail)"),
    ],
)
def test_exception_has_its_kind_message_and_line(plain, how, error, text, line):
    with pytest.raises(error) as raised:
        plain.fail(how)
    assert type(raised.value) is error
    assert str(raised.value) == f"{text} (plain.cc:{line_of(line)})"


def test_no_reference_or_memory_leaks(plain, typed, torch):
    array, tensor, frozen = np.ones(4, np.float32), torch.ones(4), jnp.ones(4)
    text, items = "some text", [np.ones(2), np.ones(2)]
    calls = [
        lambda: plain.any([text, items, tensor, frozen]),
        lambda: plain.allocate(tensor, (2,), "float32"),
        lambda: typed.add(array, frozen),
        lambda: typed.add(a=tensor, b=array, c=torch.empty(4)),
        lambda: typed.stats(array),
        lambda: typed.add(array, array, array),
        lambda: typed.add(array, tensor, d=text),
        lambda: typed.gated(array, None, array),
        lambda: plain.tensors([*items, text]),
        lambda: plain.any([tensor, frozen, {}]),
        lambda: plain.fail(text),
        lambda: plain.allocate(array, (-1,), "float32"),
    ]

    def run(times):
        for call in calls * times:
            with suppress(TypeError, ValueError, RuntimeError, BufferError):
                call()
        gc.collect()
        sys._clear_type_cache()  # It holds up to 4096 attribute names.
        return [sys.getrefcount(each) for each in (array, tensor, frozen, text, *items)]

    before = run(3)
    tracemalloc.start()
    try:
        assert run(500) == before
        assert tracemalloc.get_traced_memory()[0] < 500 * 28  # Less than one object a round.
    finally:
        tracemalloc.stop()


def test_threads_get_their_own_results_and_errors(plain, typed):
    def work(mark):
        x = np.full(64, mark, np.float32)
        for _ in range(300):
            assert typed.add(x, x)[-1] == 2 * mark
            with pytest.raises(ValueError, match=rf"^fail\(\): mark {mark} "):
                plain.fail("ValueError", mark)

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(8))) == [None] * 8


def test_gil_is_released_while_a_kernel_runs(plain):
    flag = np.zeros(2, np.int32)
    thread = threading.Thread(target=plain.wait_for, args=(flag,), daemon=True)
    thread.start()
    while not flag[1]:
        time.sleep(0.001)
    assert thread.is_alive()
    flag[0] = 1
    thread.join()


def test_last_reference_may_go_on_any_thread(plain):
    array = np.ones(2)
    alive = weakref.ref(array)
    plain.keep(array)
    del array
    assert alive() is not None
    plain.drop_on_a_thread()
    assert alive() is None


@pytest.mark.parametrize("daemons", [0, 4], ids=["alone", "with_daemon_threads"])
def test_exit_with_kept_tensors(plain, run_python, daemons):
    script = """
    import sys, threading, time, numpy as np, tvm_ffi_kernels as tfk
    plain = tfk.load_module(sys.argv[1])
    plain.keep(np.ones(2))  # Dropped by a C++ destructor, after Python has gone.
    capsule = tfk.from_dlpack(np.ones(2)).__dlpack__()
    def spin():
        while True:
            plain.allocate(np.ones(1), (2,), "int8")
    for _ in range(int(sys.argv[2])):
        threading.Thread(target=spin, daemon=True).start()
    time.sleep(0.05)
    print("done")
    """
    assert run_python(script, plain.__file__, daemons) == "done\n"


def test_import_does_nothing_and_a_prebuilt_library_needs_no_build_side(plain, run_python):
    script = """
    import sys, tvm_ffi_kernels as tfk
    assert tfk.load_module(sys.argv[1]).int32(3) == 3
    unwanted = ("torch", "jax", "numpy", "cupy", "subprocess", "tree_sitter", "inspect")
    print([name for name in sys.modules if name in unwanted or "._build" in name])
    """
    assert run_python(script, plain.__file__) == "[]\n"
