"""Damaged entries, and who may own the folder."""

import os
import stat
from importlib.util import find_spec
from pathlib import Path

import grimp
import pytest

import tvm_ffi_kernels as tfk
from tests.helpers.projects import call
from tvm_ffi_kernels._build.request import builder_files

DAMAGE = {
    "truncated": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "emptied": lambda path: path.write_bytes(b""),
    "altered": lambda path: path.write_bytes(path.read_bytes().replace(b"e", b"f", 1)),
    "deleted": Path.unlink,
}


@pytest.fixture
def default_folder(tmp_path, monkeypatch):
    monkeypatch.delenv("TFK_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "xdg"))
    return tmp_path / "xdg/tvm-ffi-kernels"


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("suffixes", [[".so"], [".json"], [".so", ".o", ".scan"]], ids="".join)
def test_damaged_entry_is_built_again(project, cache, damage, suffixes):
    original = Path(tfk.build("m", project.source)).read_bytes()
    damaged = [path for suffix in suffixes for path in cache.rglob(f"*{suffix}")]
    assert len(damaged) >= len(suffixes)
    for path in damaged:
        DAMAGE[damage](path)
    assert Path(tfk.build("m", project.source)).read_bytes() == original


def test_deleting_the_cache_harms_nothing(project, cache):
    assert project.value() == 1
    os.rename(cache, cache.with_name("gone"))
    assert project.value() == 1


def test_default_folder_follows_xdg_and_is_private(project, default_folder):
    mask = os.umask(0)
    try:
        assert Path(tfk.build("m", project.source)).is_relative_to(default_folder)
    finally:
        os.umask(mask)
    assert stat.S_IMODE(default_folder.stat().st_mode) == 0o700


def test_relative_xdg_folder_is_ignored(project, default_folder, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", "relative")
    monkeypatch.setenv("HOME", str(tmp_path))
    assert Path(tfk.build("m", project.source)).is_relative_to(tmp_path / ".cache/tvm-ffi-kernels")


@pytest.mark.parametrize("mode", [0o770, 0o707])
def test_default_folder_that_others_may_write_is_refused_even_on_a_hit(
    project, default_folder, mode
):
    project.value()
    default_folder.chmod(mode)
    with pytest.raises(tfk.ToolchainError, match=r"can be written by other users.*chmod 700"):
        project.value()


def test_default_folder_of_another_user_is_refused(project, default_folder, monkeypatch):
    default_folder.mkdir(parents=True, mode=0o700)
    owner = os.geteuid()
    monkeypatch.setattr(os, "geteuid", lambda: owner + 1)
    with pytest.raises(tfk.ToolchainError, match=rf"belongs to another user \(uid {owner}\)"):
        project.value()


def test_folder_that_the_user_names_may_be_shared(project, cache):
    cache.mkdir()
    cache.chmod(0o777)
    assert project.value() == 1


def test_build_directory_takes_the_place_of_the_cache(project, cache, tmp_path):
    library = tfk.build("m", project.source, build_directory=tmp_path / "mine")
    assert Path(library).is_relative_to(tmp_path / "mine")
    assert call(library) == 1
    assert not cache.exists()


def test_cache_that_is_a_file_is_a_clear_error(project, cache):
    cache.touch()
    with pytest.raises(tfk.ToolchainError, match=r"cannot be built in the cache.*TFK_CACHE_DIR"):
        project.value()


def test_key_covers_every_file_that_the_build_side_imports():
    graph = grimp.build_graph("tvm_ffi_kernels", cache_dir=None)
    for importer in graph.find_modules_that_directly_import("tvm_ffi_kernels"):  # for _core
        graph.remove_import(importer=importer, imported="tvm_ffi_kernels")
    used = graph.find_upstream_modules("tvm_ffi_kernels._build", as_package=True)
    used |= graph.find_descendants("tvm_ffi_kernels._build")
    shape_no_binary = ("_errors", "library_file", "progress", "_runtime.exports", "demangling")
    needed = [name for name in used if not name.endswith(shape_no_binary)]
    assert {find_spec(name).origin for name in needed} <= set(builder_files())
