import gc
import weakref

import numpy as np
import pytest
import torch

import tvm_ffi_kernels as tfk
from tvm_ffi_kernels._tuning.copies import NoCopyError, with_copies

from .support import PACES, ramp


@pytest.mark.parametrize("make", [ramp, lambda n: torch.from_numpy(ramp(n))])
def test_the_callers_tensor_changes_once_and_not_in_tune(mod, make):
    base = make(12)
    tuned = tfk.autotune(mod.bump, PACES)
    tuned.tune(base[1:9:2])
    assert base.tolist() == ramp(12).tolist() and getattr(base, "_version", 0) == 0
    tuned(base[::4])
    assert (base - make(12)).tolist() == [1, 0, 0, 0] * 3 and getattr(base, "_version", 1) == 1


def test_each_item_of_a_list_changes_once(mod):
    xs = [ramp(2), ramp(3)]
    tfk.autotune(mod.bump_all, PACES)(xs)
    assert [each.tolist() for each in xs] == [[2, 3], [2, 3, 4]]


@pytest.mark.parametrize("reference", [None, lambda x: -x])
def test_an_output_may_be_its_own_input(mod, reference):
    x = ramp(3)
    tfk.autotune(mod.negate, PACES, reference=reference)(x, x[:])
    assert x.tolist() == [-1, -2, -3]


def test_no_tensor_outlives_the_search(mod, monkeypatch):
    copies, made = [], with_copies

    def noted(*args):
        copies.extend(map(weakref.ref, result := made(*args)))
        return result

    monkeypatch.setattr("tvm_ffi_kernels._tuning.copies.with_copies", noted)
    tuned = tfk.autotune(mod.twice, {"STEP": [1, 3, 8]}), tfk.autotune(mod.copy, {"pace": [-1, 1]})
    gc.disable()
    try:
        for each in tuned:
            each(ramp(24), ramp(24))
        assert [each() for each in copies] == [None] * 4
    finally:
        gc.enable()


def test_plain_tensors_that_overlap_are_tried_so(mod):
    def running_sum(x, y):
        assert y.ctypes.data - x.ctypes.data == 4 and not np.shares_memory(x, base)
        for i in range(len(x)):
            y[i] += x[i]

    base = np.ones(5, np.float32)
    tfk.autotune(mod.add_to, PACES, reference=running_sum)(base[:-1], base[1:])
    assert base.tolist() == [1, 2, 3, 4, 5]


def test_a_copy_keeps_strides_alignment_and_overlaps_across_frameworks():
    base = ramp(60).reshape(6, 10)
    views = [base[::-2, 1::3], torch.from_numpy(base)[1, 1:].expand(3, 9), ramp(2), "text"]
    backward, expanded, apart, text = with_copies(views, written=[0])
    assert apart is views[2] and text == "text"
    assert (backward.strides, expanded.stride()) == (views[0].strides, (0, 1))
    assert backward.ctypes.data % 4096 == views[0].ctypes.data % 4096
    assert np.array_equal(backward, views[0]) and torch.equal(expanded, views[1])
    backward[-1, 0] = -1
    assert expanded[2, 0] == -1 and base[1, 1] == 12


def test_a_tensor_of_another_producer_is_viewed_and_copied(mod):
    x = ramp(4)
    tfk.autotune(mod.bump, PACES)(tfk.from_dlpack(x))
    assert x.tolist() == [2, 3, 4, 5]


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ({"x": [ramp(1)]}, "dict of tensors"),
        ([print], "cannot be copied"),
        (ramp(1).__dlpack__(), "capsule"),
    ],
)
def test_what_trials_could_spoil_is_refused(value, words):
    with pytest.raises(NoCopyError, match=words):
        with_copies([value], written=[0])


def test_only_tune_runs_trials_with_a_handle(mod):
    tuned, counter = tfk.autotune(mod.counted, PACES), mod.new_counter()
    with pytest.warns(RuntimeWarning, match="counter cannot be copied"):
        tuned(ramp(4), counter=counter)
    assert mod.count_of(counter) == 1
    assert tuned.tune(ramp(4), counter=mod.new_counter()).best == {"pace": 0}


@pytest.mark.parametrize("reference", [None, lambda x: x.astype(np.int32)])
def test_an_output_may_be_its_input_in_another_dtype_and_framework(mod, reference):
    x = ramp(3)
    y = torch.from_numpy(x).view(torch.int32)
    tfk.autotune(mod.truncate_to, PACES, reference=reference)(x, y)
    assert y.tolist() == [1, 2, 3]


def test_an_output_in_place_may_stay_as_it_is(mod):
    x = np.zeros(3, np.float32)
    tuned = tfk.autotune(mod.truncate_to, PACES, reference=lambda x: x.astype(np.int32))
    assert tuned(x, x.view(np.int32)).tolist() == [0, 0, 0]


def test_the_reference_gets_a_tuple_as_a_tuple(mod):
    tuned = tfk.autotune(mod.unnamed, PACES, reference=lambda x, axes: x.sum(axes))
    assert tuned(np.ones((3, 1), "f"), (0,)).tolist() == [3]


def test_a_list_may_be_empty(mod):
    assert tfk.autotune(mod.bump_all, PACES).tune([]).rows[-1].reason is None
