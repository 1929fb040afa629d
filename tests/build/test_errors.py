import re
import warnings
from pathlib import Path

import pytest

import tvm_ffi_kernels as tfk
from tests.helpers.files import write
from tests.helpers.projects import returning
from tests.optional_programs import HOST_COMPILERS

EVERY_COMPILER = [*HOST_COMPILERS, pytest.param("nvcc", marks=pytest.mark.nvcc)]


@pytest.fixture
def build(monkeypatch):
    def build(compiler, text, functions="f", **options):
        if compiler == "nvcc":
            return tfk.build_inline("m", None, text, functions, cuda_archs="8.0", **options)
        monkeypatch.setenv("CXX", compiler)
        return tfk.build_inline("m", text, None, functions, **options)

    return build


def failure(function, *arguments, **options):
    """The message's lines before the log's path, which must hold something."""
    with pytest.raises(tfk.BuildError) as error:
        function(*arguments, **options)
    *lines, log = str(error.value).split("\n")
    assert Path(log.removeprefix("log: ")).read_text().startswith("$ ")
    return lines


@pytest.mark.parametrize("compiler", EVERY_COMPILER)
def test_error_opens_with_the_users_line_and_column(build, compiler):
    first, *shown = failure(
        build, compiler, "\nint f(int x) {\n\t/* é */ return x + oops + bad;\n}"
    )
    assert re.match(r"m\.c(pp|u):3:21: error: .*oops", first)
    assert shown == [
        "    3 |     /* é */ return x + oops + bad;",
        "      |                        ^",
    ]


@pytest.mark.parametrize("compiler", HOST_COMPILERS)
def test_error_in_a_header_names_that_header(project, monkeypatch, compiler):
    monkeypatch.setenv("CXX", compiler)
    project.header.write_bytes("\ufeff// é\r\n\tint x = ;\r\n#define VALUE 1\r\n".encode())
    lines = failure(project.value)
    assert lines[0].startswith(f"{project.header}:2:10: error: expected expression")
    assert lines[1] == "    2 |     int x = ;"


def test_each_inline_source_counts_its_own_lines(build):
    assert failure(build, "g++", ["\n\n\n", "\nint f(int) { return }"])[0].startswith("m[1].cpp:2:")


@pytest.mark.parametrize("compiler", EVERY_COMPILER)
def test_error_deep_in_templates_is_short_and_at_the_users_call(build, compiler):
    text = "#include <algorithm>\nstruct A {};\nvoid f(int) {\n  A a[2];\n  std::sort(a, a + 2);\n}"
    lines = failure(build, compiler, text)
    assert re.match(r"m\.c(pp|u):5:\d+: error: ", lines[0])
    assert lines[1] == "    5 |   std::sort(a, a + 2);"
    assert len(lines) == 4


@pytest.mark.parametrize("compiler", EVERY_COMPILER)
def test_unclosed_brace_is_reported_at_the_end_of_the_source(build, compiler):
    lines = failure(build, compiler, "void f(int) {\n  int x;\n")
    assert re.match(r"m\.c(pp|u):2:\d+: error: expected .*}", lines[0])


@pytest.mark.parametrize("compiler", HOST_COMPILERS)
def test_type_that_cannot_cross_the_abi_is_reported_at_its_function(build, compiler):
    lines = failure(build, compiler, "struct A {};\n\nvoid f(A a) {}")
    assert re.match(r"m\.cpp:3:1: error: .*cannot cross the ABI", lines[0])
    assert lines[1] == "    3 | void f(A a) {}"
    assert lines[3].startswith("hint: a kernel takes and returns numbers")


def test_missing_function_gets_the_nearest_name(build):
    assert 'did you mean "add_one"' in failure(build, "g++", "void add_one(int) {}", "addone")[0]


@pytest.mark.filterwarnings("ignore:extra_cflags holds")
@pytest.mark.parametrize(
    ("text", "options", "error", "hint"),
    [
        (returning(1), {"extra_ldflags": "-lnope"}, "cannot find -lnope", "libnope was not found"),
        (
            returning("g()", before="int g(void);"),
            {},
            "undefined reference to `g'",
            "never defined",
        ),
        ('#include "nope.h"', {}, "m.c:1:10: error: nope.h", "extra_include_paths"),
        ("#include <torch/extension.h>", {}, "torch/extension.h", "tvm::ffi::TensorView"),
        ("", {"extra_cflags": "-Wall -g"}, "'-Wall -g'", "one argument"),
    ],
)
def test_known_failures_get_a_hint(tmp_path, monkeypatch, text, options, error, hint):
    monkeypatch.setenv("CXX", "g++")
    lines = failure(tfk.build, "m", write(tmp_path / "m.c", text), **options)
    assert error in lines[0]
    assert lines[-1].startswith("hint: ") and hint in lines[-1]
    assert not re.search("ninja|FAILED|tfk_unit", "".join(lines))


@pytest.mark.parametrize("origin", ["extra_cflags", "CXX"])
def test_rejected_flag_is_traced_to_its_setting(project, monkeypatch, origin):
    monkeypatch.setenv("CXX", "g++ -fno-such-thing" if origin == "CXX" else "g++")
    lines = failure(project.value, extra_cflags=["-fno-such-thing"] * (origin != "CXX"))
    assert lines[-1] == f"hint: -fno-such-thing comes from {origin}"


def test_compiler_that_says_why_it_failed_gets_no_guess_about_memory(project, spy):
    spy.hook("before_compile", "echo the licence has expired; exit 1")
    assert failure(project.value) == ["the licence has expired"]


def test_typed_parameters_under_an_old_standard_get_a_hint(build):
    lines = failure(
        build, "g++", 'void f(tfk::cpu::In<float, "n"> x) {}', extra_cflags="-std=c++17"
    )
    assert lines[-1] == "hint: In, Out and InOut need C++20; remove -std=c++17 from extra_cflags"


def test_header_that_only_condas_flags_would_find_gets_its_folder(tmp_path, monkeypatch):
    folder = write(tmp_path / "env/include/solver.h", "").parent
    monkeypatch.setenv("CPPFLAGS", f"-isystem {folder}")
    hint = failure(tfk.build, "m", write(tmp_path / "m.c", "#include <solver.h>"))[-1]
    assert "CPPFLAGS" in hint and f'extra_include_paths="{folder}"' in hint


@pytest.mark.parametrize("victim", ["driver", "backend"])
def test_killed_compiler_gets_a_hint_about_memory(project, spy, victim):
    # g++ runs its backend through a -wrapper, which here dies as if by the kernel's hand.
    killer = write(spy.folder / "killer", "kill -KILL $$")
    backend = f'set -- -wrapper /bin/sh,{killer} "$@"'
    spy.hook("before_compile", "kill -KILL $$" if victim == "driver" else backend)
    assert "lack of memory; lower MAX_JOBS" in failure(project.value)[-1]


@pytest.mark.nvcc
def test_instruction_that_needs_a_newer_architecture_gets_a_hint(build):
    text = '__global__ void kernel() { asm("barrier.cluster.arrive;"); }'
    error, hint = failure(build, "nvcc", text, None)
    assert error.startswith("ptxas: error: ") and "requires .target sm_90" in error
    assert 'newer architecture than 8.0; pass cuda_archs="9.0"' in hint


@pytest.mark.parametrize("compiler", EVERY_COMPILER)
def test_warning_appears_once_at_the_caller(build, compiler):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(2):
            build(compiler, "\nint f(int x) { if (x) return 1; }")
    (warning,) = caught
    assert issubclass(warning.category, UserWarning)
    assert re.match(r"m\.c(pp|u):2:\d+: warning: .*non-void", str(warning.message))
    assert warning.filename == __file__


@pytest.mark.filterwarnings("error")
def test_generated_code_causes_no_warning(build):
    flags = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    assert build("g++", "int f(int x = 1) { return x; }", extra_cflags=flags).endswith(".so")


def test_control_characters_in_a_source_are_not_sent_to_the_terminal(build):
    assert failure(build, "g++", "\x1b[2J int f(int);", None)[1] == "    1 | \ufffd[2J int f(int);"


def test_writing_an_input_is_said_without_our_types(build):
    first, *_, hint = failure(build, "g++", 'void f(tfk::cpu::In<float, "n"> x) { x(0) = 1; }')
    assert first.endswith("error: assignment of read-only location") and "Out or InOut" in hint


def test_a_dims_string_is_shown_as_it_was_written(build):
    first = failure(build, "g++", 'void f(tfk::cpu::In<float, "rows columns"> x) { x.nope; }')[0]
    assert 'In<float, "rows columns">' in first
