import os
import time

import pytest

import tvm_ffi_kernels as tfk
from tests.helpers.files import write
from tests.helpers.processes import finish, python, run, start
from tvm_ffi_kernels._build.cache.entries import Cache
from tvm_ffi_kernels._build.cache.prune import list_items, parse_size, prune


def build_elsewhere(project, *names, **environment):
    """In a process that then ends: one that lives keeps its libraries."""
    build = f"for name in {names}: tfk.build(name, {str(project.source)!r}, defines=[name])"
    run(*python(f"import tvm_ffi_kernels as tfk\n{build}"), env=environment)


def libraries():
    return [item.name for item in list_items(Cache()) if item.kind == "libraries"]


def test_least_recently_used_goes_first(project):
    build_elsewhere(project, "a", "b", "c", "a")
    assert libraries() == ["a", "c", "b"]
    items = list_items(Cache())
    newer_than_b = items[: [item.name for item in items].index("b")]
    prune(Cache(), sum(item.size for item in newer_than_b))
    assert libraries() == ["a", "c"]


def test_builds_keep_the_cache_within_its_size(project):
    for name in "abcdef":
        build_elsewhere(project, name, TFK_CACHE_MAX_SIZE="100K")
        assert sum(item.size for item in list_items(Cache())) <= 100 << 10
    assert libraries()[0] == "f"
    assert "a" not in libraries()


def test_library_in_use_is_not_pruned(project, tmp_path):
    done = tmp_path / "done"
    wait = f"import os, time\nwhile not os.path.exists({str(done)!r}): time.sleep(0.02)"
    user = start(*python(project.script + wait), env={"PYTHONUNBUFFERED": 1})
    assert user.stdout.readline() == "1\n"
    mine = tfk.build("mine", project.source)
    prune(Cache(), 0)
    assert sorted(libraries()) == ["m", "mine"]
    done.touch()
    finish(user)
    prune(Cache(), 0)
    assert [item.files[1] for item in list_items(Cache())] == [mine]


def test_pruning_leaves_the_users_own_files_in_a_build_directory(project, cache):
    build_elsewhere(project, "a")
    notes = write(cache / "libraries/notes.json", "mine")
    prune(Cache(), 0)
    assert (list_items(Cache()), notes.read_text()) == ([], "mine")


def test_what_a_killed_build_left_is_removed_by_a_later_one(project, cache):
    scratch = cache / "tfk-v1" / "work"
    old, recent = (write(scratch / name / "x.o", "").parent for name in ("a", "b"))
    os.utime(old, (time.time() - 3600,) * 2)
    project.value()
    assert (old.exists(), recent.exists()) == (False, True)


@pytest.mark.parametrize(
    ("text", "size"),
    [("0", 0), ("512", 512), ("1.5k", 1536), ("20 GiB", 20 << 30), ("3MB", 3 << 20)],
)
def test_sizes_are_read_as_people_write_them(text, size):
    assert parse_size(text, "size") == size


def test_size_that_is_no_size_is_refused(project, monkeypatch):
    monkeypatch.setenv("TFK_CACHE_MAX_SIZE", "lots")
    with pytest.raises(ValueError, match="TFK_CACHE_MAX_SIZE is 'lots'"):
        project.value()
