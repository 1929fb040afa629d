import copy
import pickle
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tvm_ffi_kernels as tfk
from tests.helpers import ROOT
from tvm_ffi_kernels._pickling.unavailable import UnavailableModule
from tvm_ffi_kernels._tuning import restore

from .support import PACES, STEPS, doubled, ramp


def unchecked_first(x):
    return None, x


def test_a_later_call_of_a_key_runs_no_python(mod):
    for tuned in tfk.autotune(mod.twice, STEPS), tfk.autotune(mod.scale, PACES):
        tuned(ramp(1024))
        x, frames = ramp(768), []
        sys.setprofile(lambda frame, event, _: event == "call" and frames.append(frame))  # noqa: B023
        y = tuned(x)
        sys.setprofile(None)
        assert frames == [] and np.array_equal(y, 2 * x)


def test_a_tuned_name_cannot_be_passed(mod):
    scale, twice = tfk.autotune(mod.scale, PACES), tfk.autotune(mod.twice, {"STEP": [8]})
    assert scale(ramp(1), by=5).tolist() == [5] and twice(ramp(8))[0] == 2
    with pytest.raises(TypeError, match="pace is tuned; leave it out, and pass later arguments by"):
        scale(ramp(1), 0)
    with pytest.raises(TypeError, match="STEP is tuned"):
        twice(ramp(8), STEP=8)
    with pytest.raises(TypeError, match="STEP is tuned"):
        twice.specialize(STEP=8)
    assert "pace: int = <tuned>" in repr(scale) and "STEP: int = <tuned>" in repr(twice)


def test_the_next_candidate_that_fits_takes_a_call_that_the_winner_refuses(mod, searches):
    tuned = tfk.autotune(mod.wide, {"WIDTH": [1, 2, 4]}, key=[], reference=unchecked_first)
    x = ramp(20)
    x = x[-x.ctypes.data % 16 // 4 :]
    calls = [x[:8], x[:6], x[1:9], x[2:10], x[:5], x[:12]]
    assert [tuned(each)[0] for each in calls] == [4, 2, 1, 2, 1, 4]
    assert len(searches) == 1
    with pytest.raises(ValueError, match="not contiguous"):
        tuned(x[:16:2])


def test_a_kernel_that_throws_is_run_again_only_if_it_updates_nothing(mod):
    copied = tfk.autotune(mod.copy, PACES, key=[], reference=unchecked_first)
    assert [copied(ramp(n))[0] for n in (8, 7, 8)] == [0, 1, 0]
    bump, x = tfk.autotune(mod.bump, PACES, key=[]), ramp(7)
    bump(ramp(8))
    with pytest.raises(ValueError, match="too late"):
        bump(x)
    assert x[0] == 2


def test_tune_replaces_the_winner_of_later_calls(mod):
    tuned = tfk.autotune(mod.copy, PACES, key=[], reference=unchecked_first)
    assert tuned(ramp(7))[0] == tuned(ramp(8))[0] == 1
    tuned.tune(ramp(8))
    assert tuned(ramp(8))[0] == 0


def test_threads_tune_once(mod, searches):
    tuned = tfk.autotune(mod.scale, PACES)
    with ThreadPoolExecutor(4) as pool:
        assert all(y.tolist() == [2, 4] for y in pool.map(tuned, [ramp(2)] * 4))
    assert len(searches) == 1


def test_with_no_jit_it_takes_the_nearest_winner_and_warns_once(mod, searches, monkeypatch):
    tuned = tfk.autotune(mod.copy, PACES, reference=unchecked_first)
    assert [tuned(ramp(n))[0] for n in (7, 1024)] == [1, 0]
    monkeypatch.setenv("TFK_NO_JIT", "1")
    with pytest.warns(RuntimeWarning, match=r"n<=4096.*TFK_NO_JIT is set\. It runs pace=0") as seen:
        assert [tuned(ramp(n))[0] for n in (4096, 3, 1024)] == [0, 1, 0]
    assert len(seen) == 1 and seen[0].filename == __file__ and len(searches) == 2


def test_with_no_winner_it_takes_the_first_candidate(mod, monkeypatch):
    monkeypatch.setenv("TFK_NO_JIT", "1")
    with pytest.warns(RuntimeWarning, match="It runs pace=2"):
        assert tfk.autotune(mod.copy, PACES)(ramp(4))[0] == 2


def test_a_guess_avoids_a_winner_that_was_wrong_for_a_less_even_size(mod, monkeypatch):
    tuned = tfk.autotune(mod.twice, STEPS, reference=doubled)
    with warnings.catch_warnings(action="ignore"):
        tuned(ramp(3))
        tuned(ramp(1024))
        monkeypatch.setenv("TFK_NO_JIT", "1")
        assert tuned(ramp(2001), np.zeros(2001, np.float32))[-1] == 4002


def test_a_pickle_runs_its_winner_with_no_compiler_and_no_cache(mod, run_python, tmp_path):
    tuned = tfk.autotune(mod.twice, STEPS, where=lambda STEP: True, reference=lambda x: 2 * x)
    tuned(ramp(16))
    (tmp_path / "tuned.pickle").write_bytes(pickle.dumps(tuned))
    script = """
        import pickle, warnings, numpy as np
        warnings.simplefilter("error")
        data = open("tuned.pickle", "rb").read()
        tuned = pickle.loads(data)
        print(tuned(np.ones(16, "f"))[-1], pickle.loads(data) is tuned)
        print([row.seconds is None for row in tuned.tune(np.ones(32, "f")).rows])"""
    env = {"TFK_CACHE_DIR": str(tmp_path / "empty"), "CXX": "/no/compiler"}
    assert run_python(script, env=env) == "2.0 True\n[False, True, True]\n"
    assert not list(tmp_path.glob("empty/*/tuning/*"))  # That was no search of the whole space.


def test_a_pickle_carries_a_reference_that_can_be_pickled(mod, run_python, tmp_path):
    tuned = tfk.autotune(mod.scale, PACES, reference=doubled)
    (tmp_path / "tuned.pickle").write_bytes(pickle.dumps(tuned))
    script = f"""
        import pickle, sys, numpy as np
        sys.path.append({str(ROOT)!r})
        print(pickle.load(open("tuned.pickle", "rb")).tune(np.ones(2, "f")).method)"""
    assert run_python(script).startswith("checked against the reference")
    assert copy.deepcopy(tuned) is tuned


def test_a_machine_that_cannot_run_a_pickle_sends_it_on_tuned(mod):
    _, (version, _, state) = tfk.autotune(mod.scale, PACES).__reduce__()
    unavailable = UnavailableModule("tuned", ["scale"], tfk.BuildError, "it cannot run").scale
    stranded = restore(version, unavailable, state)
    assert stranded.__reduce_ex__(4) == (restore, (version, unavailable, state))
    with pytest.raises(tfk.BuildError, match="it cannot run"):
        stranded.tune(ramp(2))
    with pytest.raises(pickle.UnpicklingError, match="upgrade"):
        restore(version + 1, mod.scale, state)


def test_a_tuned_function_can_be_benchmarked(mod):
    tuned = tfk.autotune(mod.twice, STEPS)
    ours, default = tfk.benchmark({"tuned": tuned, "plain": mod.twice}, doubled, ramp, [16]).rows
    assert default.seconds > 2e-3 > ours.seconds


def test_a_guess_for_a_capsule_does_not_serve_a_later_tensor(mod):
    tuned = tfk.autotune(mod.twice, {"STEP": [8, 1]}, reference=doubled)
    with pytest.warns(RuntimeWarning, match="is a capsule"):
        tuned(ramp(3).__dlpack__())
    with pytest.warns(RuntimeWarning, match="candidates are wrong"):
        assert tuned(ramp(3)).tolist() == [2, 4, 6]


@pytest.mark.parametrize("key", [None, []])
def test_a_guess_ignores_the_winner_of_an_empty_call(mod, monkeypatch, key):
    tuned = tfk.autotune(mod.copy, PACES, key=key, reference=lambda x: (None, x))
    assert tuned(ramp(0))[0] == 0
    monkeypatch.setenv("TFK_NO_JIT", "1")
    with pytest.warns(RuntimeWarning, match="It runs pace=2"):
        tuned(ramp(4))
