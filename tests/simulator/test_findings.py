"""Each fault of faults.cu is reported, with its place."""

import os
import re
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tvm_ffi_kernels as tfk

SOURCE = Path(__file__).with_name("faults.cu")


def floats():
    return np.arange(64, dtype=np.float32)


def integers():
    return np.zeros(64, np.int32)


def line(mark):
    lines = SOURCE.read_text().splitlines()
    return f"{SOURCE}:{next(i for i, text in enumerate(lines, 1) if text.endswith('@' + mark))}\n"


def finding(function, *arguments):
    with pytest.raises(tfk.SimulationError) as caught:
        function(*arguments)
    return str(caught.value)


def test_race_names_the_item_both_threads_and_both_lines(faults):
    assert finding(faults.no_barrier, floats()) == (
        "no_barrier(): a race on shared items[32] by two threads, with no __syncthreads() between "
        "them, in the kernel no_barrier:\n"
        f"  thread 31 of block 0 reads it at {line('loaded')}"
        "      y(threadIdx.x) = items[63 - threadIdx.x];\n"
        f"  thread 32 of block 0 writes it at {line('stored')}"
        "      items[threadIdx.x] = x(threadIdx.x);"
    )


GRID = np.zeros((4, 8), np.float32)
FINDINGS = [
    ("in_step", [floats], "a race on shared items[1] by two threads of a warp"),
    ("shuffle_is_no_barrier", [floats], "a race on x[1] by two threads of a warp"),
    ("between_blocks", [floats], "a race on x[5] by two blocks"),
    ("two_values", [floats], "a race on x[0] by two threads"),
    ("no_fence", [integers], "a race on x[1] by two blocks"),
    ("no_grid_barrier", [floats], "a race on x[0] by two blocks"),
    ("early_total", [integers], "a race on shared largest"),
    ("storage_used_again", [floats], "a race on shared storage", "first_sum", "second_sum"),
    ("read_at", [GRID, 4, 1], "x[4, 1] is outside x, which has the shape (4, 8)", "read_at"),
    ("read_at", [GRID[:, :5], 1, 6], "x[1, 6] is outside x, which has the shape (4, 5)"),
    ("read_at", [GRID.T, 1, 4], "x[1, 4] is outside x, which has the shape (8, 4)"),
    ("read_at", [GRID[::-1], 4, 1], "x[4, 1] is outside x"),
    ("write_at", [floats, -1], "x[-1] is outside x"),
    ("write_at", [floats, 1 << 40], "is in no tensor"),
    ("write_at", [None, 0], "the address (nil) is in no tensor"),
    ("copy_bytes", [floats, 256], "x[64] is outside x"),
    ("shared_at", [floats, 4], "index 4 is outside tile, which is a 'float", "shared_at"),
    (
        "shared_by_pointer",
        [floats, 1024],
        "first[32][0] is outside first, which has the size [32][32]",
    ),
    ("local_at", [floats, -1], "index -1 is outside mine"),
    ("local_by_pointer", [floats, 400], "an access is outside a local array"),
    ("dynamic", [floats, 28], "row[7] is outside row, which has the size [7]"),
    ("vector_at", [floats, 1, floats], "x[1] is misaligned for"),
    ("write_an_in", [floats], "x[3] may only be read"),
    ("stale_shared", [floats], "shared items[1] is read before anything has written it"),
    ("add_into", [floats], "y[0] is read before anything has written it"),
    ("stale_scratch", [floats], "scratch[1] is read before anything has written it"),
    ("skip_some", [floats], "4 of the 64 elements of y are never written, the first being y[60]"),
    ("skip_some", [floats, np.zeros(128, "f")[::2]], "4 of the 64 elements of y"),
    ("host_pointer", [floats], "is in no tensor, allocation or variable of the device"),
    ("freed", [floats], "in the kernel Copy"),
    ("read_on_host", [floats], "x[2] is the device's memory", "on_host"),
    ("long_memset", [floats], "x[0] starts 260 bytes that run outside x"),
    ("caught", [floats], "x[64] is outside x"),
    ("no_launch", [floats], "the kernel Copy was called with no <<<grid, block>>>"),
    (
        "two_barriers",
        [floats],
        "threads wait at different barriers",
        "one_barrier",
        "other_barrier",
    ),
    ("shuffle", [floats, 0xFFFF, 16], "reads lane 16, which is outside its mask 0x0000ffff"),
    ("shuffle", [floats, 0xFFFFFFFF, 16], "reads lane 16, which has returned"),
    ("shuffle", [floats, 2, 1], "lane 0 is outside its own mask"),
    ("deadlock", [floats], "threads wait for each other for ever"),
    (
        "wait_for_later_block",
        [integers],
        "a loop has reached the limit of 50 million turns",
        "spin",
    ),
    ("asserts", [floats], "assert(threadIdx.x != 2) failed"),
    ("divide", [integers], "an integer is divided by zero"),
    ("recurse", [integers, 100_000], "more than the 512 KB of local memory"),
    ("launch", [1, 1025, 0, False], "a GPU would refuse Nothing: the block is (1025, 1, 1)"),
    ("launch", [70_000, 1, 0, False], "the grid is (1, 70000, 1)"),
    ("launch", [1, 513, 0, False], "its __launch_bounds__ allow 512"),
    ("launch", [1, 1, 50_000, False], "50000 bytes of dynamic shared memory, but may have 49152"),
    ("too_much_shared", [floats], "a block has 50000 bytes of shared memory, and may have 49152"),
    ("volatile_for_a_barrier", [floats], "a race on shared items["),
    ("struct_copy", [floats, 4], "x[64] is outside x"),
    ("builtin_copy", [floats, 20], "x[64] is outside x"),
    ("sine_at", [floats, 64], "x[64] is outside x"),
    ("lanes_below", [integers, 32], "a shift's count is negative, or not less than its type's"),
    ("memset_behind", [floats], "is in no tensor, allocation or variable of the device"),
    ("address_of_symbol", [1], "is in no tensor, allocation or variable of the device"),
    ("host_reference", [floats], "is in no tensor, allocation or variable of the device"),
]


@pytest.mark.parametrize("case", FINDINGS, ids=lambda case: case[0])
def test_fault_is_reported(faults, case):
    name, arguments, expected, *marks = case
    text = finding(faults[name], *(each() if callable(each) else each for each in arguments))
    if name == "read_at" and faults.__tfk__.library.spec.debug:  # Each axis is checked first.
        expected = "is out of bounds for axis"
    assert expected in text
    assert all(line(mark) in text for mark in marks)


def test_same_kernels_are_clean_within_their_bounds(faults):
    x = floats()
    assert faults.read_at(x.reshape(8, 8)[::-1, ::2], 1, 2) == x[52]
    faults.copy_bytes(x, 252), faults.shared_at(x, 3), faults.shared_by_pointer(x, 1023)
    faults.local_at(x, 3), faults.local_by_pointer(x, 4), faults.dynamic(x, 32)
    faults.vector_at(x, 4 - x.ctypes.data % 16 // 4, floats()), faults.recurse(integers(), 100)


def test_program_may_take_a_refused_launchs_error_itself(faults):
    assert faults.launch(1, 0, 0, True) == 9  # cudaErrorInvalidConfiguration


def test_bad_write_does_not_happen_and_the_next_call_is_clean(faults):
    whole = floats()
    finding(faults.write_at, whole[:8], 8)
    faults.write_at(whole[:8], 0)
    assert whole[:9].tolist() == [7, *range(1, 9)]


def test_ctrl_c_stops_a_kernel(faults):
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            faults.count_for_ever(floats(), 0)
    finally:
        signal.signal(signal.SIGINT, previous)
    faults.count_for_ever(floats(), 1)


def test_child_may_launch_though_it_was_forked_during_a_launch(faults):
    x = integers()
    waiting = threading.Thread(target=faults.wait_for_the_host, args=[x])
    waiting.start()
    while not x[1]:
        time.sleep(0.001)
    if not (child := os.fork()):
        signal.signal(signal.SIGALRM, signal.SIG_DFL), signal.alarm(20)
        try:
            faults.write_at(y := floats(), 0)
            os._exit(int(y[0]))
        finally:
            os._exit(1)
    x[0] = 1
    waiting.join()
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7


def test_threads_that_call_at_once_each_get_their_own_finding(faults):
    with ThreadPoolExecutor(4) as pool:
        texts = pool.map(lambda i: finding(faults.write_at, floats(), 64 + i), range(8))
    assert [re.search(r"x\[(\d+)", text)[1] for text in texts] == [str(64 + i) for i in range(8)]
