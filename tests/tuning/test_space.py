import numpy as np
import pytest

import tvm_ffi_kernels as tfk

from .support import PACES, ramp


def tried(tuned, *args):
    return sorted((row.choice for row in tuned.tune(*args).rows), key=lambda each: [*each.values()])


def test_a_dict_gives_each_combination_that_where_accepts(mod):
    space = {"pace": range(3), "mode": ["a", "b"]}
    tuned = tfk.autotune(mod.copy, space, where=lambda pace: pace != 1, atol=9)
    assert tried(tuned, ramp(4)) == [{"pace": p, "mode": m} for p in (0, 2) for m in "ab"]


def test_a_list_may_repeat_a_choice_or_leave_a_name_to_its_default(mod):
    tuned = tfk.autotune(mod.bump, [{"pace": np.int64(1)}, {"pace": 1}, {}])
    assert [row.choice for row in tuned.tune(ramp(4)).rows] == [{}, {"pace": 1}]


@pytest.mark.parametrize(
    ("space", "options", "error", "words"),
    [
        ({}, {}, ValueError, "space is empty"),
        ({"STEP": []}, {}, ValueError, r"space\['STEP'\] is empty"),
        ({"STEP": 4}, {}, TypeError, r"must be a list, such as \[4\]"),
        ([4], {}, TypeError, "space must be a dict"),
        ({"x": [1]}, {}, TypeError, "'x', which is no open .* it has T, STEP, NEGATE"),
        ({"STEP": [1.5]}, {}, TypeError, "STEP must be an int, got 1.5"),
        ({"STEP": [1]}, {"where": lambda STEP: False}, ValueError, "accepts none of the 1"),
        ({"STEP": [1]}, {"where": lambda BM: True}, TypeError, "where takes BM, but space has"),
        ({"STEP": [1]}, {"key": ["m"]}, TypeError, "key has 'm', .* it can have n, T, NEGATE"),
        ({"STEP": [1]}, {"key": "STEP"}, TypeError, "key has 'STEP', which is tuned"),
        ({"STEP": [1]}, {"reference": 1}, TypeError, "reference must be callable"),
        ({"STEP": [1]}, {"results": 1}, TypeError, "results must be a path"),
        ({"STEP": [1]}, {"rtol": -1}, ValueError, "rtol must be zero or more"),
    ],
)
def test_bad_arguments_are_named(mod, space, options, error, words):
    with pytest.raises(error, match=words):
        tfk.autotune(mod.twice, space, **options)


def test_only_an_untuned_kernel_can_be_tuned(mod):
    with pytest.raises(TypeError, match="fn must be a kernel, got function"):
        tfk.autotune(lambda x: x, PACES)
    with pytest.raises(TypeError, match="bump is tuned already"):
        tfk.autotune(tfk.autotune(mod.bump, PACES), PACES)
    with pytest.raises(TypeError, match="pace must be a number, a str or a list"):
        tfk.autotune(mod.bump, {"pace": [object()]})
