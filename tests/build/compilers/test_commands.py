"""Flags and paths arrive as given, and options do what they say."""

import ctypes
import os
from pathlib import Path

import pytest

import tvm_ffi_kernels as tfk
from tests.helpers.files import write, write_program
from tests.helpers.projects import (
    VISIBLE,
    Project,
    call,
    compile_c,
    dynamic_section,
    returning,
    value_of,
)
from tests.optional_programs import HOST_COMPILERS
from tvm_ffi_kernels._build import file_spec, obtain

AWKWARD = "a b'c$HOME`x`;d,e=f#g:h*(é)&日本"
TEXT = AWKWARD + '"\\'
C_LITERAL = '"' + TEXT.replace("\\", "\\\\").replace('"', '\\"') + '"'
RETURNS_TEXT = f'extern "C" {VISIBLE} const char* text() {{ return ONE "|" TWO; }}\n'


def text_of(library):
    function = ctypes.CDLL(library).text
    function.restype = ctypes.c_char_p
    return function().decode()


@pytest.mark.parametrize("compiler", HOST_COMPILERS)
def test_any_path_works(tmp_path, monkeypatch, compiler):
    monkeypatch.setenv("CXX", compiler)
    monkeypatch.setenv("TFK_CACHE_DIR", str(tmp_path / f"cache {TEXT}"))
    project = Project(tmp_path / f"project {TEXT}")
    header = write(tmp_path / f"include {TEXT}/more.h", "#define MORE 10")
    other = compile_c("int other(void) { return 100; }", tmp_path / f"lib {TEXT}/other.o", "-c")
    includes = '#include "value.h"\n#include <more.h>\nint other(void);'
    source = write(
        project.folder / f"{AWKWARD}.c", returning("VALUE + MORE + other()", before=includes)
    )
    options = {"extra_include_paths": header.parent, "extra_ldflags": other}
    assert value_of(source, **options) == 111
    project.set(2)
    write(header, "#define MORE 20")
    assert value_of(source, **options) == 122
    monkeypatch.setenv("TFK_NO_JIT", "1")
    assert value_of(source, **options) == 122


def test_other_scripts_work_in_an_ascii_locale(tmp_path, run_python):
    source = write(tmp_path / "проект/é.cc", RETURNS_TEXT.replace("TWO", '"é"'))
    script = (
        "import os, tvm_ffi_kernels as tfk\n"
        f"source = os.fsdecode({os.fsencode(source)!r})\n"
        f"""print(tfk.build({"模块"!a}, source, defines={{"ONE": {'"日本"'!a}}}, verbose=True))"""
    )
    in_ascii = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": 0, "PYTHONUTF8": 0}
    assert text_of(run_python(script, env=in_ascii).strip()) == "日本|é"


def test_every_flag_is_one_argument(tmp_path, spy):
    source = write(tmp_path / "m.cc", RETURNS_TEXT)
    soname = ["-Xlinker", "-soname", "-Xlinker", TEXT]
    flags = {"defines": {"ONE": C_LITERAL}, "extra_cflags": f"-DTWO={C_LITERAL}"}
    assert text_of(tfk.build("m", source, extra_ldflags=soname, **flags)) == f"{TEXT}|{TEXT}"
    assert TEXT in spy.take("arguments")


@pytest.mark.nvcc
def test_flags_and_paths_get_through_nvcc(tmp_path, monkeypatch):
    monkeypatch.setenv("TFK_CACHE_DIR", str(tmp_path / f"cache {TEXT}"))
    header = write(tmp_path / f"include {AWKWARD}/more.h", "__global__ void kernel() {}")
    source = write(tmp_path / f"src {AWKWARD}/m.cu", "#include <more.h>\n" + RETURNS_TEXT)
    options = {
        "defines": {"ONE": C_LITERAL},
        "extra_cuda_cflags": [f"-DTWO={C_LITERAL}", "-I", header.parent, "-arch=sm_80"],
        "extra_ldflags": ["-lcudart"],
    }
    library = tfk.build("m", source, **options)
    assert text_of(library) == f"{TEXT}|{TEXT}"
    monkeypatch.setenv("TFK_NO_JIT", "1")
    assert tfk.build("m", source, **options) == library
    write(header, "")
    with pytest.raises(tfk.BuildError, match=r"more\.h has changed"):
        tfk.build("m", source, **options)


@pytest.mark.nvcc
@pytest.mark.parametrize("character", '"\\')
def test_character_that_nvcc_cannot_take_is_named(tmp_path, character):
    source = write(tmp_path / f"a{character}b/m.cu", "")
    with pytest.raises(tfk.BuildError) as error:
        tfk.build("m", source, cuda_archs="8.0")
    assert f"nvcc cannot take the character {character} in" in str(error.value)


def test_relative_paths_in_flags_are_the_callers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "config/first.h", "#define A 1")
    write(tmp_path / "include/b.h", "#define B 2")
    compile_c("int other(void) { return 4; }", tmp_path / "lib/other.o", "-c")
    write(tmp_path / "m.c", returning("A + B + other()", before="#include <b.h>\nint other(void);"))
    flags = ["-include", "config/first.h", "-isystem", "include"]
    assert value_of("m.c", extra_cflags=flags, extra_ldflags="lib/other.o") == 7


@pytest.mark.parametrize("compiler", HOST_COMPILERS)
def test_cpp20_is_the_default_and_a_users_standard_wins(tmp_path, monkeypatch, compiler):
    monkeypatch.setenv("CXX", compiler)
    sources = [
        write(tmp_path / "a.cc", returning("__cplusplus")),
        write(tmp_path / "b.c", returning("sizeof('c')", "c_character")),
    ]
    assert value_of(sources) == 202002
    library = tfk.build("m", sources, extra_cflags=["-std=c++17"])
    assert (call(library), call(library, "c_character")) == (201703, 4)


def test_code_is_optimised_for_this_cpu_unless_the_user_chooses(project, spy):
    project.value()
    assert {"-O3"} < set(spy.take("arguments")) & {"-O3", "-march=native", "-mcpu=native"}
    project.value(extra_cflags="-march=" + {"x86_64": "x86-64"}.get(os.uname().machine, "armv8-a"))
    assert not [word for word in spy.take("arguments") if word.endswith("=native")]


def test_openmp_and_debug_reach_the_code(tmp_path):
    tests = "#include <omp.h>\n#ifndef TFK_DEBUG\n#error\n#endif"
    source = write(tmp_path / "m.c", returning("_OPENMP && omp_get_max_threads()", before=tests))
    library = tfk.build("m", source, openmp=True, debug=True)
    assert call(library) == 1
    assert b".debug_line" in Path(library).read_bytes()


def test_fast_math_does_not_change_the_rounding_of_the_process(project, run_python):
    script = project.script.replace("'m', ", "'m', extra_cflags='-ffast-math', sources=")
    assert run_python(script + "tiny = float('5e-324')\nprint(tiny * 2 > 0)").split() == [
        "1",
        "True",
    ]


@pytest.mark.parametrize("debug", [False, True])
def test_verbose_shows_the_commands_and_does_not_change_the_binary(
    project, tmp_path, capsys, debug
):
    quiet = tfk.build("m", project.source, debug=debug)
    assert capsys.readouterr() == ("", "")
    loud = tfk.build("m", project.source, debug=debug, verbose=True, build_directory=tmp_path / "b")
    shown = capsys.readouterr().err
    assert (" -O0 " if debug else " -O3 ") in shown and " -shared " in shown
    assert Path(loud).read_bytes() == Path(quiet).read_bytes()
    assert tfk.build("m", project.source, debug=debug, verbose=True) == quiet


def test_link_falls_back_to_the_default_linker(project, tmp_path, monkeypatch):
    broken = write_program(tmp_path / "bin/ld.gold", "exit 1")
    monkeypatch.setenv("PATH", str(broken.parent), prepend=":")
    monkeypatch.setenv("COMPILER_PATH", str(broken.parent))
    assert project.value() == 1


@pytest.mark.parametrize("suffix", ["cc", pytest.param("cu", marks=pytest.mark.nvcc)])
def test_portable_build_is_reproducible_and_holds_no_path(tmp_path, suffix):
    kernel = "namespace { __global__ void kernel(int* x) { *x = 1; } }\n" * (suffix == "cu")
    launch = "if (x) kernel<<<1, 1>>>(nullptr);" * (suffix == "cu")
    text = (
        f"#ifdef __AVX__\n#error\n#endif\n{kernel}void f(int x) {{ TVM_FFI_ICHECK(x); {launch} }}"
    )
    binaries = []
    for folder in (tmp_path / "one", tmp_path / "another"):
        source = write(folder / f"m.{suffix}", text)
        spec = file_spec("m", source, None, None, "f", {"cuda_archs": "8.0;9.0+PTX"})
        library = obtain(spec._replace(portable=True), cache_folder=folder / "cache")
        binaries.append(Path(library.path).read_bytes())
    assert binaries[0] == binaries[1]
    assert os.fsencode(tmp_path) not in binaries[0]
    assert "PATH" not in dynamic_section(library.path)
    assert library.cpu_features == ()
    if suffix == "cu":
        assert library.cuda_archs == ("8.0", "9.0+PTX")
        assert library.ptxas_report.count("registers") == 2
        assert "for 'sm_90'" in library.ptxas_report


def test_portable_build_refuses_march_native(project):
    spec = file_spec("m", project.source, None, None, None, {"extra_cflags": "-march=native"})
    with pytest.raises(ValueError, match="cannot be built with -march=native"):
        obtain(spec._replace(portable=True))
