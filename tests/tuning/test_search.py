import numpy as np
import pytest

import tvm_ffi_kernels as tfk
from tvm_ffi_kernels._loader.instances import Instances
from tvm_ffi_kernels._ui.progress import redirected

from .support import PACES, STEPS, doubled, ramp


@pytest.fixture
def builds(monkeypatch):
    """Grows by the count of instances in each library that is asked for."""
    counts, load = [], Instances.load_apart
    monkeypatch.setattr(
        Instances, "load_apart", lambda self, some: counts.append(len(some)) or load(self, some)
    )
    return counts


def test_the_fastest_wins_and_the_report_ranks_the_rest(mod):
    report = tfk.autotune(mod.twice, STEPS, reference=doubled).tune(ramp(16))
    assert report.best == {"STEP": 8}
    assert [row.choice["STEP"] for row in report.rows] == [8, 4, 1]
    assert report.rows[2].seconds > 2e-3 > report.rows[0].seconds > 0
    assert report.method == "checked against the reference; CPU, wall clock"


def test_a_wrong_candidate_is_dropped_with_a_warning_though_it_is_fastest(mod):
    tuned = tfk.autotune(mod.twice, STEPS, reference=doubled)
    with pytest.warns(RuntimeWarning, match="1 of 3 candidates are wrong.*\n  STEP=8: y is not w"):
        assert tuned(ramp(12)).tolist() == doubled(ramp(12)).tolist()


@pytest.mark.parametrize("steps", [[1, 8], [8, 1]])
def test_with_no_reference_a_disagreement_names_both(mod, steps):
    with pytest.raises(AssertionError, match="the candidates disagree") as raised:
        tfk.autotune(mod.twice, {"STEP": steps})(ramp(12))
    assert "STEP=1" in str(raised.value) and "STEP=8" in str(raised.value)


def test_with_no_reference_an_unwritten_element_shows_in_the_only_candidate(mod):
    with pytest.raises(AssertionError, match="y is not written in 4 of 12"):
        tfk.autotune(mod.twice, {"STEP": [8]})(ramp(12))


def test_tolerances_decide_what_agrees(mod):
    space = {"by": [1, 1.01]}
    with pytest.raises(AssertionError, match=r"at by=1\.01, y differs"):
        tfk.autotune(mod.copy, space)(ramp(4))
    assert len(tfk.autotune(mod.copy, space, rtol=0.02).tune(ramp(4)).rows) == 2


def test_it_is_an_error_if_no_candidate_is_right(mod):
    with pytest.raises(AssertionError, match="no candidate is right:\n  pace=2: y differs"):
        tfk.autotune(mod.scale, PACES, reference=np.negative)(ramp(4))


def test_one_that_does_not_build_is_dropped_from_a_shared_unit(mod, builds, monkeypatch):
    monkeypatch.setenv("MAX_JOBS", "1")
    report = tfk.autotune(mod.twice, {"STEP": [1, 3, 8]}).tune(ramp(24))
    assert builds[:4] == [1, 2, 1, 1]
    assert [(row.choice["STEP"], row.seconds is None) for row in report.rows] == [
        (8, False),
        (1, False),
        (3, True),
    ]
    assert "three is no step" in report.rows[2].reason


def test_one_that_does_not_run_is_dropped(mod):
    *_, dropped = tfk.autotune(mod.copy, {"pace": [-1, 1]}).tune(ramp(4)).rows
    assert dropped.choice == {"pace": -1} and "not at this pace" in dropped.reason
    with pytest.raises(ValueError, match="not at this pace"):
        tfk.autotune(mod.copy, {"pace": [-1, -2]})(ramp(4))


@pytest.mark.parametrize(
    ("args", "error", "words"),
    [
        ((ramp(16)[::2],), ValueError, r"^twice\(\): x is not contiguous"),
        ((ramp(8), ramp(9)), ValueError, r"^twice\(\): y has shape \(9,\)"),
        ((ramp(8), ramp(8, int)), TypeError, r"^twice\(\): y is int64"),
    ],
)
def test_a_bad_call_gets_the_kernels_own_error_before_the_rest_are_built(
    mod, builds, args, error, words
):
    with pytest.raises(error, match=words):
        tfk.autotune(mod.twice, STEPS)(*args)
    assert sum(builds) <= 1


def test_the_references_own_error_is_no_candidates_fault(mod):
    with pytest.raises(ZeroDivisionError):
        tfk.autotune(mod.scale, PACES, reference=lambda x: 1 / 0)(ramp(4))


@pytest.mark.parametrize(
    "reference",
    [lambda x, by=2: x * by, lambda x, y, by: np.multiply(x, by, out=y), np.multiply],
)
def test_the_reference_gets_the_outputs_only_if_it_takes_them(mod, reference):
    y = ramp(4)
    assert tfk.autotune(mod.scale, PACES, reference=reference)(ramp(4), y=y, by=3) is y
    assert y.tolist() == [3, 6, 9, 12]


def test_the_reference_gets_the_template_keywords_that_it_names(mod):
    def reference(x, NEGATE=False):
        return -2 * x if NEGATE else 2 * x

    tuned = tfk.autotune(mod.twice, {"STEP": [8]}, reference=reference)
    assert tuned(ramp(8), NEGATE=True)[0] == tuned.specialize(NEGATE=True)(ramp(16))[0] == -2


def test_some_outputs_may_be_passed_and_others_made(mod):
    same, negated = tfk.autotune(mod.split, PACES, reference=lambda x: (x, -x))(ramp(2), ramp(2))
    assert (same.tolist(), negated.tolist()) == ([1, 2], [-1, -2])


def test_a_call_may_have_no_tensor_and_a_choice_may_be_a_list(mod):
    tuned = tfk.autotune(mod.iota, {"tile": [(2, 1), [1]]}, reference=np.arange)
    with pytest.warns(RuntimeWarning, match=r"tile=\[2, 1\]: y differs"):
        assert np.from_dlpack(tuned(3)).tolist() == [0, 1, 2]


def test_progress_counts_the_candidates_of_each_stage(mod):
    seen = []
    with redirected(seen.append):
        tfk.autotune(mod.twice, STEPS).tune(ramp(16))
    assert {("compiling", 2, 2), ("checking", 1, 2), ("timing", 0, 1)} <= set(seen)


def test_the_module_keeps_only_the_winners_instance(mod):
    tfk.autotune(mod.twice, STEPS).tune(ramp(16))
    assert [dict(each.arguments)["STEP"] for each in mod.__tfk__.instances.loaded] == [8]


def test_a_plain_output_that_holds_the_answer_already_hides_no_fault(mod):
    tuned = tfk.autotune(mod.fill_from, PACES, reference=lambda y, x: x.copy())
    with pytest.warns(RuntimeWarning, match="pace=0: y is not written in 1 of 3"):
        assert tuned.tune(ramp(3), ramp(3)).best != {"pace": 0}
    with pytest.raises(AssertionError, match="pace=0, y is not written"):
        tfk.autotune(mod.fill_from, PACES).tune(ramp(3), ramp(3))


def test_a_reference_that_calls_the_tuned_function_is_an_error(mod):
    tuned = tfk.autotune(mod.scale, PACES, reference=lambda x: tuned(x))
    with pytest.raises(RuntimeError, match="its reference may not call it"):
        tuned(ramp(3))
