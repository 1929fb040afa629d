"""Flags as people copy them from makefiles and other projects."""

import os

import pytest

import tvm_ffi_kernels as tfk
from tests.helpers.files import write
from tests.helpers.processes import run
from tests.helpers.projects import GXX, Project, compile_c, returning, value_of
from tvm_ffi_kernels._build.flag_spellings import plain_flags
from tvm_ffi_kernels._build.flags import several_in_one
from tvm_ffi_kernels._installed.project import read_project

SIZE = "#include <vector>\nint size(std::vector<int> v) { return v.size(); }"
TYPED = """
/// Copies.
void copy(tfk::cpu::In<float, "n"> x, tfk::cpu::Out<float, "n"> y, int step = 1);
void copy(tfk::cpu::In<float, "n"> x, tfk::cpu::Out<float, "n"> y, int step) {
  TVM_FFI_ICHECK(step > 0) << "step";
  for (int64_t i = 0; i < x.size(0); i += step) y(i) = x(i);
}
"""
STRICT = """-Wall -Wextra -Wpedantic -Wshadow -Wold-style-cast -Wconversion -Wsign-conversion
    -Wcast-qual -Wundef -Wdouble-promotion -Wzero-as-null-pointer-constant -Wmissing-declarations
    -Werror"""


@pytest.mark.parametrize(
    ("option", "item"),
    [
        ("extra_cflags", "-DFAST -DWIDTH=8"),
        ("extra_cflags", "-I/usr/include -DWIDTH=8"),
        ("defines", "FAST=1 -DWIDTH=8"),
    ],
)
def test_two_flags_in_one_item_are_warned_of(project, option, item):
    with pytest.warns(tfk.CompilerWarning, match=f"{option} holds '{item}'") as caught:
        tfk.build("m", project.source, **{option: [item]})
    assert caught[0].filename == __file__


def test_spaces_that_belong_to_one_flag_are_not_warned_of(tmp_path):
    (folder := tmp_path / "a -b").mkdir()
    flags = ['-DTEXT="a -b"', "-DT=unsigned int", f"-I{folder}", "-Xcompiler", "-O2 -g"]
    assert several_in_one(flags) == []


@pytest.mark.parametrize(
    "flags", [["-MMD"], ["-MD", "-MP", "-MF", "out.d"], ["-Wp,-MMD,out.d"], ["-MMD", "-MT", "x"]]
)
def test_dependency_flags_hide_no_header(tmp_path, flags):
    project = Project(tmp_path / "project")
    header = project.header.rename(write(tmp_path / "system/value.h", ""))
    options = {"extra_cflags": [*flags, "-isystem", header.parent]}
    assert project.value(**options) == 1
    write(header, "#define VALUE 2")
    assert project.value(**options) == 2


@pytest.mark.parametrize(
    "options", [{"extra_cflags": "-D_GLIBCXX_DEBUG"}, {"extra_ldflags": "-Wl,--exclude-libs,ALL"}]
)
def test_ordinary_flags_build(options):
    assert tfk.load_inline("m", SIZE, functions="size", **options).size([5, 6]) == 2


def test_version_script_that_hides_our_symbols_is_named(tmp_path):
    script = write(tmp_path / "exports.map", "{ global: __tvm_ffi_*; local: *; };")
    with pytest.raises(tfk.BuildError, match="does not export __tfk_library; if a version script"):
        tfk.build_inline("m", SIZE, None, "size", extra_ldflags=f"-Wl,--version-script={script}")


@pytest.mark.parametrize(
    ("compiler", "more"),
    [
        ("g++", ["-Wuseless-cast", "-Weffc++"]),
        pytest.param(
            "clang++",
            ["-Weverything", "-Wno-c++98-compat-pedantic", "-Wno-c++20-compat"],
            marks=pytest.mark.needs("clang++"),
        ),
    ],
)
def test_strict_warnings_are_for_the_users_code_alone(monkeypatch, compiler, more):
    monkeypatch.setenv("CXX", compiler)
    flags = [*STRICT.split(), *more]
    tfk.build_inline("m", TYPED, None, "copy", extra_cflags=flags)
    with pytest.raises(tfk.BuildError, match=r"m\.cpp:6:.*old-style"):
        tfk.build_inline(
            "m", TYPED.replace("= x(i)", "= (float)i"), None, "copy", extra_cflags=flags
        )


@pytest.mark.parametrize("item", ["-DA=1\t-DB=2", '-DA="x" "-DB=2"', "-DA=1 '-DB=2'"])
def test_second_flag_is_seen_behind_a_tab_or_a_quote(item):
    assert several_in_one([item]) == [item]


@pytest.mark.parametrize(
    "flags",
    [
        ["@flags.txt"],
        ["-Wp,-Iinc"],
        ["-Wp,-DUNUSED,-I,inc"],
        ["--include-directory=inc"],
        ["--include-directory", "inc"],
    ],
)
def test_relative_include_folder_counts_in_any_spelling(tmp_path, monkeypatch, flags):
    monkeypatch.chdir(write(tmp_path / "a b/flags.txt", "\ufeff-MMD\r\n-I 'inc'\r\n").parent)
    source = write(tmp_path / "src/m.c", returning("VALUE", before="#include <pkg/a.h>"))
    write(tmp_path / "a b/inc/pkg/a.h", '#include "v.h"')
    for value, header in enumerate(["inc/v.h", "inc/pkg/v.h"]):
        write(tmp_path / "a b" / header, f"#define VALUE {value}")
        assert value_of(source, extra_cflags=flags) == value


@pytest.mark.parametrize(
    "flags",
    [
        ["--include-path", "a,b"],
        ["--include-path=a", "-I", "b"],
        ["-I=a", "-Xcompiler=-Ib"],
        ["-Xcompiler", "-Ia,-Ib"],
        ["-Ia,b"],
    ],
)
def test_nvcc_spellings_of_include_folders_are_made_plain(flags):
    assert plain_flags(flags, for_nvcc=True) == ["-Ia", "-Ib"]


def test_response_file_is_read_as_the_compiler_reads_it(tmp_path):
    text = r"""-DA=\"x\ y\" "-DB='a b'" '-DC=\'q\'' -DD=1"2"'3' "-DE=a\\b\c" """
    flags = [f"@{write(tmp_path / 'flags.txt', text)}"]
    macros = [run(GXX, *each, "-dM", "-E", "-xc", os.devnull) for each in (flags, [])]
    assert run(GXX, *plain_flags(flags, False), "-dM", "-E", "-xc", os.devnull) == macros[0]
    assert len(set(macros[0].splitlines()) - set(macros[1].splitlines())) == 5


def test_response_file_that_names_itself_is_an_error(project, tmp_path):
    flags = write(tmp_path / "flags.txt", f"@{tmp_path}/flags.txt")
    with pytest.raises(tfk.BuildError, match="@"):
        project.value(extra_cflags=f"@{flags}")


def test_flags_in_response_files_reach_the_link_and_the_run_path(tmp_path):
    compile_c("int answer(void) { return 7; }", tmp_path / "lib/libanswer.so", "-shared")
    declared = "#include <omp.h>\nint answer(void);"
    source = write(tmp_path / "a/m.c", returning("answer() + omp_in_parallel()", before=declared))
    cflags = write(tmp_path / "compile.txt", "-fopenmp")
    ldflags = write(tmp_path / "link.txt", f"-L{tmp_path}/lib -lanswer")
    assert value_of(source, extra_cflags=f"@{cflags}", extra_ldflags=f"@{ldflags}") == 7


@pytest.mark.parametrize(
    ("flag", "condition"),
    [
        ("-O0", "!defined __OPTIMIZE__"),
        ("-std=c++2b", "__cplusplus > 202002"),
        ("-std=c++17", "__cplusplus == 202002"),
    ],
)
def test_flag_in_cxx_wins_unless_our_headers_could_not_be_built(monkeypatch, flag, condition):
    monkeypatch.setenv("CXX", f"g++ {flag}")
    source = f"bool holds() {{\n#if {condition}\nreturn true;\n#endif\nreturn false;\n}}"
    assert tfk.load_inline("m", source, functions="holds").holds()


def test_response_file_of_a_project_is_read_from_its_root_and_shipped(tmp_path):
    table = 'sources = ["m.c"]\nextra_cflags = ["@flags/all.txt"]'
    write(tmp_path / "pyproject.toml", f"[tool.tvm-ffi-kernels.modules.m]\n{table}")
    texts = {"m.c": "#include <v.h>", "flags/all.txt": "@more.txt", "more.txt": "-Ii", "i/v.h": ""}
    paths = {str(write(tmp_path / name, text)) for name, text in texts.items()}
    module = read_project(str(tmp_path))["m"]
    assert module.spec().cflags == (f"-I{tmp_path}/i",)
    assert module.files() == paths
