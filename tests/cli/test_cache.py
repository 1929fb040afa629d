import os
from pathlib import Path

import pytest

import tvm_ffi_kernels as tfk

pytestmark = pytest.mark.usefixtures("cache")


def names(cli):
    return [library["name"] for library in cli("cache", "list", "--json").json["libraries"]]


def test_an_absent_cache_is_empty_and_stays_absent(cli, cache):
    assert cli("cache").out == f"{cache} holds 0 B of 5 GiB\n"
    assert cli("cache", "clear").out == f"Freed 0 B; {cache} holds 0 B\n"
    assert not cache.exists()


def test_prune_takes_the_oldest_and_clear_all_but_what_is_loaded(cli, cache, run_python):
    script = """
        import tvm_ffi_kernels as tfk
        for name in ("old", "new"):
            tfk.build_inline(name, "int f();")
    """
    run_python(script)
    listed = cli("cache", "--json").json
    assert names(cli) == ["new", "old"] and "\nold " in cli("cache", "list").out
    for file in Path(listed["libraries"][1]["path"]).parent.iterdir():
        os.utime(file, (1, 1))
    assert cli("cache", "prune", "--json").json["freed_bytes"] == 0
    pruned = cli("cache", "prune", "--max-size", listed["bytes"] - 1, "--json").json
    assert pruned["freed_bytes"] == listed["libraries"][1]["bytes"]
    assert names(cli) == ["new"]

    (cache / "mine.txt").write_text("not the cache's")
    tfk.load_inline("loaded", "int f();")
    assert "in use" in run_python("from tvm_ffi_kernels._cli import main; main(['cache', 'clear'])")
    assert names(cli) == ["loaded"] and (cache / "mine.txt").exists()


def test_a_bad_size_removes_nothing(cli):
    assert "no size" in cli("cache", "prune", "--max-size", "lots").cause
    assert "is for `tfk cache prune`" in cli("cache", "clear", "--max-size", "1G").cause
