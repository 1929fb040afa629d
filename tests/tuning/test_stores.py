import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import tvm_ffi_kernels as tfk
from tests.helpers import ROOT
from tests.helpers.processes import finish, python, start
from tvm_ffi_kernels._build import Cache
from tvm_ffi_kernels._build.cache.prune import list_items

from .support import PACES, STEPS, doubled, load, ramp

SMALL = """
#include "factor.h"
using namespace tfk::cpu;
void f(In<float, ""> x, Out<float, ""> y, int pace) { y() = FACTOR * x(); }"""


def cached_results():
    return Path(Cache().root, "tuning")


def test_the_cache_serves_a_new_load_of_the_same_search(mod, searches):
    tfk.autotune(mod.scale, PACES)(ramp(4))
    tfk.autotune(load().scale, PACES)(ramp(4))
    assert len(searches) == 1
    assert [item.name for item in list_items(Cache()) if item.kind == "tuning"] == ["scale"]
    for options in {"reference": doubled}, {"key": []}, {"rtol": 0.1}, {"where": lambda pace: pace}:
        searches.clear()
        tfk.autotune(mod.scale, PACES, **options)(ramp(4))
        assert len(searches) == 1, options


def test_a_damaged_file_in_the_cache_is_replaced(mod, searches):
    tfk.autotune(mod.scale, PACES)(ramp(4))
    (file,) = cached_results().iterdir()
    file.write_text("{")
    for _ in range(2):
        tfk.autotune(mod.scale, PACES)(ramp(4))
    assert len(searches) == 2


def test_results_follow_the_sources_text_and_not_their_folder(cache, tmp_path, searches):
    def run(folder, factor):
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / "f.cc").write_text(SMALL)
        (tmp_path / folder / "factor.h").write_text(f"#define FACTOR {factor}\n")
        module = tfk.load("small", tmp_path / folder / "f.cc", "f")
        shutil.rmtree(cached_results(), ignore_errors=True)
        tfk.autotune(module.f, PACES, results=tmp_path / "tuned.json")(ramp(1)[0, ...])
        return len(searches)

    assert [run("here", 2), run("there", 2), run("there", 3)] == [1, 1, 2]


def test_processes_that_share_a_cache_tune_once_and_agree(mod):
    script = f"""
        import sys; sys.path.append({str(ROOT)!r})
        import tvm_ffi_kernels as tfk
        from tests.tuning.support import load, ramp
        checks = []
        reference = lambda x: checks.append(x) or (None, x)
        print(tfk.autotune(load().copy, {{"pace": [2, 1]}}, reference=reference)(ramp(4))[0], checks != [])
    """  # noqa: E501
    printed = map(finish, [start(*python(script)) for _ in range(3)])
    assert sorted(printed) == ["1 False\n", "1 False\n", "1 True\n"]


def test_a_file_is_readable_and_spares_an_empty_cache_every_trial(mod, searches, tmp_path):
    path = tmp_path / "new folder" / "tuned.json"
    tfk.autotune(mod.twice, STEPS)(ramp(24))
    tfk.autotune(mod.twice, STEPS, results=path)(ramp(24))  # The cache's winner is written too.
    content = json.loads(path.read_text())
    (result,) = content["results"]
    assert (content["format"], result["function"], result["best"]) == (1, "twice", {"STEP": 8})
    assert result["key"]["sizes"] == {"n": {"up_to": 32, "multiple_of": 8}}
    shutil.rmtree(cached_results())
    fresh = load()
    assert tfk.autotune(fresh.twice, STEPS, results=path)(ramp(24))[-1] == 48
    assert len(searches) == len(fresh.__tfk__.instances.loaded) == 1
    assert os.listdir(path.parent) == ["tuned.json"]


def test_concurrent_writers_lose_nothing(mod, tmp_path):
    def tune(pace):
        tfk.autotune(mod.scale, {"pace": [0]}, rtol=pace, results=tmp_path / "tuned.json")(ramp(2))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(tune, range(24)))
    assert len(json.loads((tmp_path / "tuned.json").read_text())["results"]) == 24


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: text[:-9], "is damaged"),
        (lambda text: "<<<<<<< HEAD\n" + text, "is damaged"),
        (lambda text: '{"name": "another file"}', "is damaged.*lacks 'format'"),
        (lambda text: text.replace('"wrong": []', '"wrong": 3'), "3 has the wrong type"),
        (lambda text: text.replace('"pace": 0', '"pace": 9'), "is not in its space"),
        (lambda text: text.replace('"format": 1', '"format": 2'), "format 2.*upgrade"),
    ],
)
def test_a_damaged_file_is_an_error_and_stays_as_it_is(mod, tmp_path, damage, words):
    path = tmp_path / "tuned.json"
    tuned = tfk.autotune(mod.scale, PACES, results=path)
    tuned(ramp(2))
    path.write_text(text := damage(path.read_text()))
    for attempt in (
        lambda: tuned(ramp(3)),
        lambda: tuned.tune(ramp(2)),
        lambda: tfk.autotune(mod.scale, PACES, results=path),
    ):
        with pytest.raises(ValueError, match=f"tuned.json .*{words}"):
            attempt()
    assert path.read_text() == text


def test_a_file_that_cannot_be_written_warns_and_the_call_goes_on(mod, tmp_path):
    (tmp_path / "link").symlink_to("/proc/none/tuned.json")
    with pytest.warns(RuntimeWarning, match="is not saved in"):
        assert tfk.autotune(mod.scale, PACES, results=tmp_path / "link")(ramp(1)) == 2


@pytest.mark.parametrize("names", [("f<1>", "f<2>"), ("a::f", "b::f")])
def test_two_functions_that_are_exported_under_one_name_share_no_winner(cache, searches, names):
    source = """
    template <int K> int f(int pace) { return K; }
    namespace a { int f(int pace) { return 1; } }
    namespace b { int f(int pace) { return 2; } }"""
    functions = [tfk.load_inline("twins", source, functions=name).f for name in names]
    assert [tfk.autotune(each, PACES)() for each in functions] == [1, 2]
    assert len(searches) == 2


def test_a_winner_in_the_cache_that_is_not_in_the_space_is_replaced(mod):
    tuned = tfk.autotune(mod.scale, PACES)
    tuned(ramp(2))
    path = Path(tuned._tuner.stores._cache_path)
    path.write_text(path.read_text().replace('{"pace": ', '{"pace": -9'))
    assert tfk.autotune(mod.scale, PACES)(ramp(2)).tolist() == [2, 4]
