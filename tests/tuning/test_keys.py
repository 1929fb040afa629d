import numpy as np
import pytest

import tvm_ffi_kernels as tfk

from .support import ramp

ONE = {"pace": [1]}


def count_after(searches, tuned, *calls):
    counts = []
    for args in calls:
        tuned(*args)
        counts.append(len(searches))
    return counts


def test_sizes_share_a_winner_by_their_next_power_of_two_and_their_divisor(mod, searches):
    tuned = tfk.autotune(mod.bump, ONE)
    sizes = (1024, 768, 1000, 1016, 1008, 1025, 512, 1, 0, 2)
    counts = count_after(searches, tuned, *([ramp(n)] for n in sizes))
    assert counts == [1, 1, 2, 2, 3, 4, 5, 6, 7, 8]


def test_the_native_key_tells_apart_all_that_pythons_does(mod, searches, monkeypatch):
    tuned, asked = tfk.autotune(mod.bump, {"pace": [0]}), []
    order = tuned._tuner.space.choices, True
    monkeypatch.setattr(tuned._tuner, "_order", lambda call, _: asked.append(call) or order)
    sizes = [n for n in range(1100) if n != 7]
    for n in sizes:
        tuned(ramp(n))
    keys = {(n and 1 << (n - 1).bit_length(), np.gcd(n, 256)) for n in sizes}
    assert len(asked) == len(keys)


def test_batch_axes_count_as_their_product(mod, searches):
    tuned = tfk.autotune(mod.copy, ONE)
    shapes = (8, 4), (2, 4, 4), (3, 4), (4,)
    assert count_after(searches, tuned, *([np.ones(s, "f")] for s in shapes)) == [1, 1, 2, 3]


def test_a_size_that_is_solved_from_a_formula_counts(mod, searches):
    tuned = tfk.autotune(mod.grouped, ONE)
    calls = [(ramp(5 * g), ramp(5)) for g in (5, 7, 9)]  # 25 and 35 round apart; 35 and 45 do not.
    assert count_after(searches, tuned, *calls) == [1, 1, 2]


def test_a_tensor_with_no_dims_counts_by_its_shape(mod, searches):
    tuned = tfk.autotune(mod.add_to, ONE)
    calls = [(ramp(n), ramp(n)) for n in (1024, 768, 1000)]
    assert count_after(searches, tuned, *calls) == [1, 1, 2]


def test_dtypes_and_template_arguments_count_and_a_passed_output_does_not(mod, searches):
    tuned = tfk.autotune(mod.twice, {"STEP": [8]})
    tuned(ramp(8))
    tuned(ramp(8), ramp(8), NEGATE=False, T="float32")
    assert len(searches) == 1
    assert tuned(ramp(8), NEGATE=True)[0] == tuned.specialize(NEGATE=True)(ramp(8))[0] == -2
    assert len(searches) == 2
    tuned(ramp(8, np.int32))
    assert len(searches) == 3


@pytest.mark.parametrize(
    ("key", "counts"),
    [
        ([], [1, 1, 1, 1, 1, 1]),
        ("n", [1, 2, 2, 2, 2, 2]),
        (["..."], [1, 1, 2, 2, 2, 2]),
        (["by", "mode"], [1, 1, 1, 1, 2, 3]),
    ],
)
def test_listed_names_count_by_their_exact_values(mod, searches, key, counts):
    tuned, seen = tfk.autotune(mod.copy, ONE, key=key), []
    scalars = [{}, {}, {}, {"by": 1.0, "mode": ""}, {"by": 1.5}, {"mode": "other"}]
    for shape, given in zip([(1, 1000), (1, 1016), *[(2, 1016)] * 4], scalars, strict=True):
        tuned(np.ones(shape, np.float32), **given)
        seen.append(len(searches))
    assert seen == counts


def test_an_axis_with_no_name_counts(mod, searches):
    calls = [(np.ones((n, 1), "f"), [0]) for n in (1024, 768, 1000)]
    assert count_after(searches, tfk.autotune(mod.unnamed, ONE), *calls) == [1, 1, 2]


def test_an_empty_call_chooses_for_no_other(mod, searches):
    tuned = tfk.autotune(mod.twice, {"STEP": [1, 8]}, key=[], reference=lambda x: 2 * x)
    tuned(ramp(0))
    with pytest.warns(RuntimeWarning, match="STEP=8"):
        assert tuned(ramp(3)).tolist() == [2, 4, 6]
    assert count_after(searches, tuned, [ramp(0)], [ramp(100)]) == [2, 2]
