"""Never needless: what a cached load does, and does not do."""

import ctypes
import os
import shutil
from contextlib import nullcontext

import pytest

import tvm_ffi_kernels as tfk
from tests.helpers.files import write, write_program
from tests.helpers.processes import with_mounts
from tests.helpers.projects import GXX, VISIBLE, call, returning, value_of
from tvm_ffi_kernels._build import file_spec, obtain
from tvm_ffi_kernels._machine import cpu


def test_touching_files_compiles_nothing(project, spy):
    project.value()
    spy.take()
    for path in (project.source, project.header, spy.path):
        os.utime(path)
    assert project.value() == 1
    assert spy.take() == []


def test_undoing_an_edit_compiles_nothing(project, spy):
    project.value()
    project.set(2)
    project.value()
    spy.take()
    project.set(1)
    assert project.value() == 1
    assert spy.take() == []


def test_unrelated_new_files_start_no_compiler(project, spy):
    project.value()
    spy.take()
    for name in ("other.h", "train.log", "results/value.h"):
        write(project.folder / name, "")
    assert project.value() == 1
    assert spy.take() == []


def test_new_header_that_is_never_reached_is_preprocessed_once(project, spy, tmp_path, monkeypatch):
    options = {"extra_include_paths": [tmp_path / "later"]}
    project.value(**options)
    spy.take()
    write(tmp_path / "later/value.h", "#error this one is never reached")
    monkeypatch.setenv("TFK_NO_JIT", "1")
    assert [project.value(**options) for _ in range(2)] == [1, 1]
    assert spy.take() == ["read"]


def test_moving_the_project_and_the_cache_compiles_nothing(tmp_path, spy, cache, monkeypatch):
    includes = '#include "../common/a.h"\n#include <b.h>\n#include <c.h>\n#include <stdio.h>'
    file_name = f"{VISIBLE} const char* file(void) {{ return __FILE__; }}"
    write(tmp_path / "old/src/m.c", returning("A + B + C", before=includes) + file_name)
    for path, macro in (("common/a.h", "A 1"), ("include/b.h", "B 2"), ("src/sub/c.h", "C 4")):
        write(tmp_path / "old" / path, f"#define {macro}")

    def build(folder):
        monkeypatch.chdir(tmp_path / folder)
        return tfk.build("m", "src/m.c", extra_include_paths="include", extra_cflags="-Isrc/sub")

    build("old")
    spy.take()
    shutil.move(tmp_path / "old", tmp_path / "new place")
    monkeypatch.setenv("TFK_CACHE_DIR", str(shutil.move(cache, tmp_path / "moved cache")))
    library = ctypes.CDLL(build("new place"))
    library.file.restype = ctypes.c_char_p
    assert (library.value(), library.file(), spy.take()) == (7, b"m.c", [])
    write(tmp_path / "new place/common/a.h", "#define A 2")
    assert call(build("new place")) == 8


def test_debug_information_follows_a_move(project, tmp_path):
    tfk.build("m", project.source, debug=True)
    moved = shutil.move(project.folder, tmp_path / "elsewhere")
    with open(tfk.build("m", moved / "m.c", debug=True), "rb") as library:
        assert os.fsencode(moved) in library.read()


def test_reaching_the_compiler_through_a_symlink_compiles_nothing(project, spy, monkeypatch):
    project.value()
    spy.take()
    (link := project.folder / "link").symlink_to(spy.path)
    monkeypatch.setenv("CXX", str(link))
    assert project.value() == 1
    assert spy.take() == []


def test_editing_one_file_of_twenty_recompiles_one(tmp_path, spy):
    sources = [write(tmp_path / f"src/{i}.c", returning(i, f"f{i}")) for i in range(20)]
    tfk.build("m", sources)
    assert spy.take().count("compile") == 20
    write(sources[7], returning(70, "f7"))
    library = tfk.build("m", sources)
    assert spy.take().count("compile") == 1
    assert [call(library, f"f{i}") for i in (6, 7, 8)] == [6, 70, 8]


def test_exporting_one_more_function_recompiles_only_its_file(tmp_path, spy):
    sources = [write(tmp_path / f"{n}.cc", f"int {n}(int x) {{ return x; }}") for n in "fg"]
    tfk.build("m", sources, "f")
    spy.take()
    tfk.build("m", sources, ["f", "g"])
    assert spy.take().count("compile") == 1


@pytest.mark.parametrize("language", ["cpp", pytest.param("cuda", marks=pytest.mark.nvcc)])
def test_cached_load_starts_no_process_and_imports_no_builder(language, run_python):
    load = f"import tvm_ffi_kernels as tfk\ntfk.load_inline('m', functions='f', {language}_sources="
    load += "'int f(int x) { return x; }')\n"
    run_python(load)
    watch = (
        "import sys\nevents = set()\nbefore = set(sys.modules)\n"
        "sys.addaudithook(lambda event, arguments: events.add(event))\n"
    )
    seen = set(run_python(watch + load + "print(*events, *(set(sys.modules) - before))").split())
    assert "open" in seen
    assert not seen & {"os.posix_spawn", "os.fork", "os.exec", "os.system", "subprocess.Popen"}
    assert not seen & {"subprocess", "logging", "tree_sitter", "tvm_ffi_kernels._build.builder"}


@pytest.mark.needs("unshare")
def test_read_only_cache_serves_a_hit_and_explains_a_miss(project, cache, run_python):
    project.value()
    read_only = with_mounts(f"mount --bind {cache} {cache}; mount -o remount,bind,ro {cache}")
    assert run_python(project.script, prefix=read_only) == "1\n"
    project.set(2)
    with pytest.raises(AssertionError, match=r"ToolchainError.*Read-only file system.*TFK_CACHE"):
        run_python(project.script, prefix=read_only)


@pytest.mark.needs("unshare")
def test_read_only_cache_tells_a_harmless_header_from_one_that_shadows(tmp_path, cache, run_python):
    source = write(tmp_path / "a/m.c", returning("VALUE", before="#include <v.h>"))
    write(tmp_path / "middle/v.h", "#define VALUE 1")
    folders = [str(tmp_path / name) for name in ("first", "middle", "last")]
    value_of(source, extra_include_paths=folders)
    script = f"import tvm_ffi_kernels as t; t.build('m', '{source}', extra_include_paths={folders})"
    read_only = with_mounts(f"mount --bind {cache} {cache}; mount -o remount,bind,ro {cache}")
    write(tmp_path / "last/v.h", "#define VALUE 2")
    run_python(script, prefix=read_only)
    write(tmp_path / "first/v.h", "#define VALUE 2")
    with pytest.raises(AssertionError, match="Read-only file system"):
        run_python(script, prefix=read_only)


def test_without_a_compiler_the_newest_matching_entry_serves(tmp_path, monkeypatch):
    source = write(tmp_path / "m.c", returning("VALUE"))
    compilers = [
        write_program(tmp_path / f"cxx{n}", f'exec {GXX} -DVALUE={n} "$@"') for n in (1, 2)
    ]
    for compiler in (*compilers, compilers[0]):
        monkeypatch.setenv("CXX", str(compiler))
        value_of(source)
    monkeypatch.delenv("CXX")
    monkeypatch.setenv("PATH", str(tmp_path / "empty"))
    monkeypatch.setattr("sys.prefix", str(tmp_path / "empty"))
    assert value_of(source) == 2
    write(source, returning(3))
    with pytest.raises(tfk.ToolchainError, match=r"(?s)no C\+\+ compiler.*not in the cache"):
        value_of(source)


def test_without_a_compiler_an_edited_header_is_still_seen(project, monkeypatch):
    project.value()
    project.set(2)
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(tfk.ToolchainError, match=r"value\.h has changed"):
        project.value()


def test_no_jit_serves_a_hit_and_says_what_a_miss_lacks(project, spy, monkeypatch):
    project.value()
    spy.take()
    monkeypatch.setenv("TFK_NO_JIT", "1")
    assert project.value() == 1
    with pytest.raises(tfk.BuildError, match=r"m is not in the cache.*m\.c.*TFK_NO_JIT"):
        project.value(defines=["OTHER"])
    project.set(2)
    with pytest.raises(tfk.BuildError, match=r"value\.h has changed.*TFK_NO_JIT"):
        project.value()
    assert spy.take() == []


def test_library_for_another_cpu_is_not_used(project, monkeypatch):
    chosen = {
        "extra_cflags": ["-march=x86-64" if os.uname().machine == "x86_64" else "-march=armv8-a"]
    }
    project.value()
    project.value(**chosen)
    features = cpu.cpu_features()
    monkeypatch.setattr(cpu, "cpu_features", lambda: features[1:])
    monkeypatch.setenv("TFK_NO_JIT", "1")
    with pytest.raises(tfk.BuildError, match=f"another CPU, which differs in {features[0]}"):
        project.value()
    assert project.value(**chosen) == 1


def test_library_knows_the_users_files_and_what_it_needs(project):
    write(project.header, "#include <stdio.h>\n#include <dlpack/dlpack.h>\n#define VALUE 1")
    spec = file_spec("m", project.source, None, None, None, {})
    for library in (obtain(spec), obtain(spec)):
        assert list(library.files) == [str(project.source), str(project.header)]
        assert library.cpu_features == cpu.cpu_features() != ()


def test_progress_is_reported_for_a_build_and_not_for_a_hit(project, monkeypatch):
    reports = []
    monkeypatch.setattr(
        "tvm_ffi_kernels._build.builder.shown", lambda name: nullcontext(reports.append)
    )
    project.value()
    assert {("reading", 1, 1), ("compiling", 0, 1), ("linking", 1, 1)} <= set(reports)
    reports.clear()
    project.value()
    assert reports == []
