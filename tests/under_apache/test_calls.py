"""Our libraries in a process that has apache-tvm-ffi and not us.

It makes its symbols global for the life of a process and changes torch's Tensor type, so
`make test` runs this folder by itself.
"""

import ctypes
import sys

import numpy as np
import pytest
import torch
import tvm_ffi

from tests.helpers import ROOT
from tests.helpers.processes import python, run


@pytest.fixture(scope="module")
def kernels():
    path = run(*python("from tests.abi import kernels; print(kernels.build())"), cwd=ROOT)
    return tvm_ffi.load_module(path.strip())


def test_nothing_of_ours_is_imported(kernels):
    assert "tvm_ffi_kernels" not in sys.modules


@pytest.mark.parametrize("make", [np.array, torch.tensor])
def test_a_given_output_is_written(kernels, make):
    x, y = make(np.arange(3, dtype="f")), make(np.zeros(3, "f"))
    kernels.add_one(x, y)
    assert y.tolist() == [1, 2, 3]


def test_strides_dispatch_and_defaults(kernels):
    assert kernels.scale(torch.arange(6.0)[::2]).tolist() == [0, 4, 8]
    assert kernels.scale(torch.arange(3, dtype=torch.int32), None, 3).tolist() == [0, 3, 6]
    assert kernels.last(np.arange(1, 4, dtype="f")[::-1]) == 1


def test_outputs_come_from_its_allocator(kernels):
    x = torch.zeros(1000)
    with torch.profiler.profile(profile_memory=True) as profile:
        y, z = kernels.add_one(x), kernels.full(x, 500, 2)
    assert [e.cpu_memory_usage for e in profile.events() if e.cpu_memory_usage > 0] == [4000, 2000]
    assert (y.tolist(), z.tolist()) == ([1] * 1000, [2] * 500)


def test_with_no_allocator_outputs_are_its_tensors(kernels):
    y = kernels.add_one(np.zeros(2, "f"))
    assert isinstance(y, tvm_ffi.Tensor)
    assert np.from_dlpack(y).tolist() == [1, 1]


def test_its_allocator_s_failure_is_raised(kernels):
    with pytest.raises(MemoryError, match="negative dimension"):
        kernels.full(torch.zeros(1), -3, 0)


def test_an_output_is_aligned_beyond_what_its_allocator_gives(kernels):
    assert all(kernels.is_aligned(torch.zeros(3))[0] for _ in range(10))


def test_several_results(kernels):
    count, low, high = kernels.split(torch.zeros(2))
    assert (count, low.tolist(), high.tolist()) == (2, [-1, -1], [1, 1])


def test_a_returned_argument_is_not_copied_or_leaked(kernels):
    x = np.zeros(2, "f")
    references = sys.getrefcount(x)
    assert np.shares_memory(np.from_dlpack(kernels.same_tensor(x)), x)
    assert sys.getrefcount(x) == references


def test_scalars(kernels):
    assert kernels.mix(1, 2.5, True) == -3.5
    assert kernels.echo(tvm_ffi.dtype("float16")) == "float16"
    assert kernels.echo(tvm_ffi.device("cuda:1")) == tvm_ffi.device("cuda:1")
    assert kernels.echo(ctypes.c_void_p(5)).value == 5


@pytest.mark.parametrize("text", ["", "é", "seven..", "eight...", "a\0b", "long" * 100])
def test_strings_and_bytes(kernels, text):
    assert kernels.same_text(text) == text
    assert kernels.same_bytes(text.encode()) == text.encode()
    if "\0" not in text:
        assert kernels.length(text) == len(text.encode())


def test_optionals(kernels):
    assert (kernels.or_seven(None), kernels.or_seven(2)) == (7, 2)
    assert (kernels.has_tensor(None), kernels.has_tensor(torch.zeros(1))) == (False, True)


def test_arrays_and_shapes(kernels):
    ours = kernels.appended([1], 2)
    assert (list(kernels.appended(ours, 3)), list(ours)) == ([1, 2, 3], [1, 2])
    assert kernels.product([2, 3]) == kernels.product(tvm_ffi.Shape((2, 3))) == 6
    assert tuple(kernels.shape_of(torch.zeros(2, 3))) == (2, 3)


def test_its_stream_is_the_kernel_s(kernels):
    with tvm_ffi.use_raw_stream(tvm_ffi.device("cuda:1"), 64):
        assert (kernels.stream_of(0), kernels.stream_of(1)) == (0, 64)
    assert kernels.stream_of(1) == 0


X = torch.zeros(4)


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda k: k.add_one(X.double()), TypeError, "x is float64 on cpu"),
        (lambda k: k.add_one(X, torch.zeros(2)), ValueError, r'y has shape \(2,\), but "n"'),
        (lambda k: k.add_one(X[::2]), ValueError, "x is not contiguous"),
        (lambda k: k.add_one(X, X), ValueError, "shares memory with x"),
        (lambda k: k.mix(1, "a", True), TypeError, "b must be float"),
        (lambda k: k.or_seven(), TypeError, "value is missing"),
        (lambda k: k.fail("IndexError", "no"), IndexError, r"fail\(\): no \(kernels.cc:\d+\)"),
        (lambda k: k.fail_by_hand(), KeyError, "from C"),
    ],
)
def test_checks_and_errors(kernels, call, kind, message):
    with pytest.raises(kind, match=message):
        call(kernels)


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda k: k.add_one(x=X), TypeError, "keyword"),
        (lambda k: k.mix(2**40, 0, True), RuntimeError, "out of range for int32"),
        (lambda k: k.empty_on(tvm_ffi.device("cuda:0")), RuntimeError, "has no allocator"),
        (lambda k: k.twice(2**62), RuntimeError, "out of range for this caller"),
        (lambda k: k.twice(2**63), TypeError, "an object of another runtime"),
        (lambda k: k.product({"a": 1}), TypeError, "an object of another runtime"),
        (lambda k: k.appended(tvm_ffi.List([1]), 2), TypeError, "an object of another runtime"),
    ],
)
def test_what_does_not_cross_is_an_error(kernels, call, kind, message):
    with pytest.raises(kind, match=message):
        call(kernels)


def test_what_only_our_loader_knows_goes_unchecked(kernels):
    assert kernels.get_function_doc("add_one") is None
    assert not kernels.add_one(torch.zeros(1, requires_grad=True)).requires_grad
    y = torch.zeros(4)
    kernels.add_one(X, y)
    assert y._version == 0
