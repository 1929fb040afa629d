"""Flags as people copy them from makefiles and other projects."""

import pytest

import tvm_ffi_kernels as tfk
from tests.helpers.files import write
from tests.helpers.projects import Project
from tvm_ffi_kernels._build.flags import several_in_one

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
