"""Never stale: whatever shaped a binary is noticed when it changes."""

import shutil

import pytest

import tvm_ffi_kernels as tfk
from tests.helpers.files import rewrite_in_secret, write, write_program
from tests.helpers.processes import run
from tests.helpers.projects import GXX, Project, call, compile_c, returning, value_of
from tests.optional_programs import HOST_COMPILERS

CALLS_OTHER = returning("other()", before="int other(void);")


def archive(value, path, mode="rcs"):
    member = compile_c(f"int other(void) {{ return {value}; }}", path.parent / "other.o", "-c")
    path.unlink(missing_ok=True)
    run("ar", mode, path.name, member.name, cwd=path.parent)
    return path


def test_edited_source_rebuilds_whatever_its_size_and_mtime(tmp_path):
    source = write(tmp_path / "m.c", returning(1))
    assert value_of(source) == 1
    rewrite_in_secret(source, returning(2))
    assert value_of(source) == 2


@pytest.mark.parametrize("compiler", HOST_COMPILERS)
@pytest.mark.parametrize("own_folder", [False, True])
def test_edited_header_rebuilds(project, tmp_path, monkeypatch, compiler, own_folder):
    monkeypatch.setenv("CXX", compiler)
    options = {"build_directory": tmp_path / "build"} if own_folder else {}
    assert project.value(**options) == 1
    project.set(2)
    assert project.value(**options) == 2


def test_edit_is_seen_by_another_process(project, run_python):
    assert project.value() == 1
    project.set(2)
    assert run_python(project.script) == "2\n"


def test_large_header_edited_in_secret_rebuilds(project):
    padding = "//" + "x" * (2 << 20) + "\n"
    write(project.header, padding + "#define VALUE 1\n" + padding)
    assert project.value() == 1
    rewrite_in_secret(project.header, padding + "#define VALUE 2\n" + padding)
    assert project.value() == 2


@pytest.mark.parametrize("when", ["after_read", "before_compile", "after_compile", "after_link"])
@pytest.mark.parametrize("file", ["value.h", "m.c"])
def test_edit_during_a_build_is_not_filed_under_the_wrong_text(project, spy, when, file):
    path = project.folder / file
    old = path.read_text()
    new = old.replace("VALUE 1", "VALUE 2").replace("return VALUE", "return 2")
    spy.hook(when, f"cp {write(project.folder / 'new', new)} {path}")
    project.value()
    assert project.value() == 2
    write(path, old)
    assert project.value() == 1


def test_edit_that_is_undone_during_a_build_is_not_kept(project, spy):
    spy.hook("before_compile", f"echo '#define VALUE 2' > {project.header}")
    spy.hook("after_compile", f"echo '#define VALUE 1' > {project.header}")
    assert project.value() == 1
    assert project.value() == 1


def test_header_that_never_stops_changing_gives_a_library_that_is_not_reused(project, spy):
    spy.hook("before_compile", f"echo '#define VALUE 2' > {project.header}", once=False)
    spy.hook("after_compile", f"echo '#define VALUE 1' > {project.header}", once=False)
    assert project.value() == 2
    spy.hook("before_compile", ":")
    spy.hook("after_compile", ":")
    assert project.value() == 1


@pytest.mark.parametrize("compiler", HOST_COMPILERS)
@pytest.mark.parametrize("place", ["first", "missing", "beside"])
def test_header_that_newly_shadows_another_rebuilds(tmp_path, monkeypatch, compiler, place):
    monkeypatch.setenv("CXX", compiler)
    source = write(tmp_path / "beside/m.c", returning("VALUE", before='#include "lib/value.h"'))
    write(tmp_path / "last/lib/value.h", "#define VALUE 1")
    (tmp_path / "first").mkdir()
    folders = [tmp_path / name for name in ("first", "missing", "last")]
    assert value_of(source, extra_include_paths=folders) == 1
    write(tmp_path / place / "lib/value.h", "#define VALUE 2")
    assert value_of(source, extra_include_paths=folders) == 2


def test_header_that_newly_shadows_a_system_header_rebuilds(tmp_path):
    source = write(tmp_path / "m.c", returning("EDOM", before="#include <errno.h>"))
    assert value_of(source, extra_include_paths=tmp_path / "include") == 33
    write(tmp_path / "include/errno.h", "#define EDOM 2")
    assert value_of(source, extra_include_paths=tmp_path / "include") == 2


def test_header_that_shadows_one_named_by_a_macro_rebuilds(tmp_path):
    source = write(tmp_path / "a/m.c", returning("VALUE", before='#define H "v.h"\n#include H'))
    write(tmp_path / "b/v.h", "#define VALUE 1")
    assert value_of(source, extra_include_paths=tmp_path / "b") == 1
    write(tmp_path / "a/v.h", "#define VALUE 2")
    assert value_of(source, extra_include_paths=tmp_path / "b") == 2


def test_shadowing_header_made_during_a_build_is_seen(tmp_path, spy):
    source = write(tmp_path / "a/m.c", returning("VALUE", before='#include "v.h"'))
    write(tmp_path / "b/v.h", "#define VALUE 1")
    spy.hook("after_compile", f"echo '#define VALUE 2' > {tmp_path}/a/v.h")
    value_of(source, extra_include_paths=tmp_path / "b")
    assert value_of(source, extra_include_paths=tmp_path / "b") == 2


@pytest.mark.parametrize(
    "question",
    [
        '#if __has_include("extra.h")',
        '#if __has_include /* why not */ (\\\n "extra.h")',
        '#define NAME "extra.h"\n#if __has_include(NAME)',
        '#define HAS(x) __has_include(x)\n#if HAS("extra.h")',
        "#define TEXT(x) #x\n#define H(stem) TEXT(stem.h)\n#if __has_include(H(extra))",
        "#if __has_include(FROM_A_FLAG)",
    ],
)
def test_has_include_is_asked_again(tmp_path, question):
    test = question + "\n#define VALUE 2\n#else\n#define VALUE 1\n#endif"
    source = write(tmp_path / "a/m.c", returning("VALUE", before=test))
    options = {"defines": {"FROM_A_FLAG": '"extra.h"'}} if "FLAG" in question else {}
    header = write(tmp_path / "a/extra.h", "")
    assert value_of(source, **options) == 2
    header.unlink()
    assert value_of(source, **options) == 1
    header.touch()
    assert value_of(source, **options) == 2


def test_edit_to_a_header_that_was_skipped_as_a_copy_rebuilds(tmp_path):
    text = "#pragma once\n#undef VALUE\n#define VALUE 1\n"
    shutil.copy2(write(tmp_path / "a/a.h", text), tmp_path / "a/b.h")
    source = write(tmp_path / "a/m.c", returning("VALUE", before='#include "a.h"\n#include "b.h"'))
    assert value_of(source) == 1
    write(tmp_path / "a/b.h", text.replace("1", "2"))
    assert value_of(source) == 2


def test_edited_file_of_the_assembler_rebuilds(tmp_path):
    embed = 'asm(".section .rodata\\ntable: .incbin \\"table.bin\\"\\n.text");'
    declare = '__attribute__((visibility("hidden"))) extern const char table[];'
    source = write(tmp_path / "a/m.c", returning("table[0]", before=embed + declare))
    for letter in "ab":
        write(tmp_path / "data/table.bin", letter)
        assert value_of(source, extra_include_paths=tmp_path / "data") == ord(letter)


def test_file_of_the_assembler_is_followed_through_its_folders(tmp_path):
    embed = 'asm(".section .rodata\\ntable: .incbin \\"table.bin\\"\\n.text");'
    declare = '__attribute__((visibility("hidden"))) extern const char table[];'
    source = write(tmp_path / "a/m.c", returning("table[0]", before=embed + declare))
    flags = [f"-Wa,-I{tmp_path}/first", f"-Wa,-I{tmp_path}/last"]
    for folder, letter in (("last", "a"), ("last", "b"), ("first", "c")):
        write(tmp_path / folder / "table.bin", letter)
        assert value_of(source, extra_cflags=flags) == ord(letter)


def test_has_include_of_a_pasted_name_with_any_suffix_is_asked_again(tmp_path):
    question = "#define TEXT(x) #x\n#define H(x) TEXT(x##_tuned.tbl)\n#if __has_include(H(gemm))"
    test = question + "\n#define VALUE 2\n#else\n#define VALUE 1\n#endif"
    source = write(tmp_path / "a/m.c", returning("VALUE", before=test))
    assert value_of(source) == 1
    write(tmp_path / "a/gemm_tuned.tbl", "")
    assert value_of(source) == 2


@pytest.mark.parametrize("option", ["-I", "-isystem ", "-Wp,-I"])
def test_folder_in_cxx_is_watched_like_the_users_own(tmp_path, monkeypatch, option):
    monkeypatch.setenv("CXX", f"g++ {option}{tmp_path}/lib")
    source = write(tmp_path / "a/m.c", returning("VALUE", before="#include <pkg/a.h>"))
    write(tmp_path / "lib/pkg/a.h", '#include "v.h"')
    for value, header in enumerate(["lib/v.h", "lib/pkg/v.h"]):
        write(tmp_path / header, f"#define VALUE {value}")
        assert value_of(source) == value


def test_folder_from_the_environment_does_not_move_with_a_copy(tmp_path, monkeypatch):
    header = write(tmp_path / "one/include/v.h", "#define VALUE 1")
    source = write(tmp_path / "one/m.c", returning("VALUE", before="#include <v.h>"))
    shutil.copytree(tmp_path / "one", tmp_path / "two")
    monkeypatch.setenv("CPATH", str(header.parent))
    assert value_of(source) == 1
    write(header, "#define VALUE 2")
    assert value_of(tmp_path / "two/m.c") == 2


@pytest.mark.parametrize("option", ["-I", "-isystem"])
def test_retargeted_symlink_rebuilds(tmp_path, option):
    source = write(tmp_path / "a/m.c", returning("VALUE", before="#include <v.h>"))
    link = tmp_path / "a long folder name/v.h"
    link.parent.mkdir()
    for value in (1, 2):
        link.unlink(missing_ok=True)
        link.symlink_to(write(tmp_path / f"{value}.h", f"#define VALUE {value}"))
        assert value_of(source, extra_cflags=[option, link.parent]) == value


def test_projects_that_differ_only_in_a_header_do_not_mix(tmp_path):
    projects = [Project(tmp_path / str(value), value) for value in (1, 2)]
    assert [project.value() for project in projects * 2] == [1, 2, 1, 2]


def test_header_named_by_an_absolute_path_does_not_move_with_a_copy(project, tmp_path):
    write(project.source, returning("VALUE", before=f'#include "{project.header}"'))
    assert project.value() == 1
    shutil.copytree(project.folder, tmp_path / "copy")
    project.set(2)
    assert value_of(tmp_path / "copy/m.c") == 2


@pytest.mark.parametrize("flags", [[], ["-include", "value.h"]])
def test_outdated_precompiled_header_is_not_used(project, monkeypatch, flags):
    monkeypatch.chdir(project.folder)
    options = ["-O3", "-march=native", "-fPIC", "-fvisibility=hidden"]
    run(GXX, *options, "-x", "c-header", "value.h")
    write(project.header, "#undef VALUE\n#define VALUE 2\n")
    assert project.value(extra_cflags=flags) == 2


def test_flags_and_defines_rebuild(tmp_path):
    source = write(tmp_path / "m.c", returning("VALUE"))
    assert value_of(source, extra_cflags=["-DVALUE=1"]) == 1
    assert value_of(source, extra_cflags=["-DVALUE=2"]) == 2
    assert value_of(source, defines={"VALUE": 3}) == 3
    assert value_of(source, defines=["VALUE=4"]) == 4


def test_edited_response_file_rebuilds(tmp_path):
    source = write(tmp_path / "m.c", returning("VALUE"))
    for value in (1, 2):
        inner = write(tmp_path / "inner.txt", f"-DVALUE={value}")
        flags = write(tmp_path / "flags.txt", f"@{inner}")
        assert value_of(source, extra_cflags=[f"@{flags}"]) == value


def test_include_path_from_the_environment_counts(tmp_path, monkeypatch):
    source = write(tmp_path / "a/m.c", returning("VALUE", before="#include <v.h>"))
    monkeypatch.chdir(tmp_path)
    for folder, value in (("1", 1), ("2", 2), ("2", 3)):
        write(tmp_path / folder / "v.h", f"#define VALUE {value}")
        monkeypatch.setenv("CPATH", folder)
        assert value_of(source) == value


@pytest.mark.parametrize(
    "how", ["path", "search", "whole", "thin", "object", "response", "script", "LIBRARY_PATH"]
)
def test_rebuilt_static_library_relinks_and_compiles_nothing(tmp_path, spy, monkeypatch, how):
    source = write(tmp_path / "a/m.c", CALLS_OTHER)
    library = tmp_path / "lib/libother.a"
    ldflags = {
        "search": ["-L", library.parent, "-lother"],
        "whole": [f"-Wl,--whole-archive,{library},--no-whole-archive"],
        "object": [library.parent / "other.o"],
        "response": [f"@{write(tmp_path / 'link.txt', f'-L{library.parent} -lother')}"],
        "script": [write(tmp_path / "libscript.so", f"INPUT({library})")],
        "LIBRARY_PATH": ["-lother"],
    }.get(how, [library])
    if how == "LIBRARY_PATH":
        monkeypatch.setenv("LIBRARY_PATH", str(library.parent))
    for value in (1, 2):
        archive(value, library, "rcsTD" if how == "thin" else "rcs")
        spy.take()
        assert value_of(source, extra_ldflags=ldflags) == value
    assert set(spy.take()) - {"read"} == {"link"}


@pytest.mark.parametrize("how", ["-L", "LIBRARY_PATH"])
def test_library_that_newly_shadows_another_relinks(tmp_path, monkeypatch, how):
    source = write(tmp_path / "a/m.c", CALLS_OTHER)
    ldflags = [f"-L{tmp_path}/first", f"-L{tmp_path}/last", "-lother"]
    if how == "LIBRARY_PATH":
        monkeypatch.setenv(how, f"{tmp_path}/first:{tmp_path}/last")
        ldflags = ["-lother"]
    archive(1, tmp_path / "last/libother.a")
    assert value_of(source, extra_ldflags=ldflags) == 1
    archive(2, tmp_path / "first/libother.a")
    assert value_of(source, extra_ldflags=ldflags) == 2


def test_shared_library_of_a_new_version_relinks(tmp_path, run_python):
    source, link = write(tmp_path / "a/m.c", CALLS_OTHER), tmp_path / "lib/libother.so"
    for value in (1, 2):
        name, text = f"libother.so.{value}", f"int other(void) {{ return {value}; }}"
        compile_c(text, link.with_name(name), "-shared", f"-Wl,-soname,{name}")
        link.unlink(missing_ok=True)
        link.symlink_to(name)
        library = tfk.build("m", source, extra_ldflags=[f"-L{link.parent}", "-lother"])
        assert run_python(f"import ctypes; print(ctypes.CDLL({library!r}).value())") == f"{value}\n"


def test_each_project_loads_its_own_shared_library(tmp_path, run_python):
    for value in (1, 2):
        folder = tmp_path / str(value)
        source = write(folder / "m.c", CALLS_OTHER)
        compile_c(f"int other(void) {{ return {value}; }}", folder / "libother.so", "-shared")
        library = tfk.build("m", source, extra_ldflags=[f"-L{folder}", "-lother"])
        script = f"import ctypes; print(ctypes.CDLL({library!r}).value())"
        assert run_python(script) == f"{value}\n"


def test_edited_compiler_wrapper_rebuilds(tmp_path, monkeypatch):
    source = write(tmp_path / "m.c", returning("VALUE"))
    monkeypatch.setenv("CXX", str(tmp_path / "cxx"))
    for value in (1, 2):
        write_program(tmp_path / "cxx", f'exec {GXX} -DVALUE={value} "$@"')
        assert value_of(source) == value


def test_other_compiler_behind_a_wrapper_rebuilds(tmp_path, monkeypatch):
    source = write(tmp_path / "m.c", returning("VALUE"))
    monkeypatch.setenv("CXX", str(write_program(tmp_path / "cxx", 'exec my-g++ "$@"')))
    for value in (1, 2):
        program = write_program(tmp_path / f"{value}/my-g++", f'exec {GXX} -DVALUE={value} "$@"')
        monkeypatch.setenv("PATH", str(program.parent), prepend=":")
        assert value_of(source) == value


@pytest.mark.needs("clang++")
def test_other_compiler_behind_a_symlink_rebuilds(tmp_path, monkeypatch):
    test = "#ifdef __clang__\n#define VALUE 2\n#else\n#define VALUE 1\n#endif"
    source = write(tmp_path / "m.c", returning("VALUE", before=test))
    monkeypatch.setenv("CXX", str(link := tmp_path / "c++"))
    for value, compiler in ((1, GXX), (2, shutil.which("clang++"))):
        link.unlink(missing_ok=True)
        link.symlink_to(compiler)
        assert value_of(source) == value


def test_edit_to_a_bundled_header_rebuilds(tmp_path, run_python):
    package = tmp_path / "site/tvm_ffi_kernels"
    shutil.copytree(tfk.__path__[0], package, ignore=shutil.ignore_patterns("__pycache__"))
    source = write(tmp_path / "m.c", returning("VALUE", before="#include <tfk/value.h>"))
    script = f"import tvm_ffi_kernels as tfk; print(tfk.build('m', {str(source)!r}))"
    for value in (1, 2):
        write(package / "include/tfk/value.h", f"#define VALUE {value}")
        assert call(run_python(script, env={"PYTHONPATH": package.parent}).strip()) == value
