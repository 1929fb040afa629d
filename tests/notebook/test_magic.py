import pytest

from .support import session


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    with session(tmp_path_factory.mktemp("notebook")) as run:
        yield run


def test_an_edited_cell_gives_the_new_code(run):
    for answer in ("1", "2", "1"):
        assert run(f"%%kernel\nint answer() {{ return {answer}; }}").error is None
        assert run("answer()").value == answer


def test_what_cannot_be_called_is_skipped_with_a_note_also_when_cached(run):
    cell = """%%kernel
        static int hidden() { return 1; }
        template <class T> T same(T x) { return x; }
        float first(const float* x) { return *x; }
        int shown() { return same(hidden()); }"""
    for _ in range(2):
        assert run(cell).stdout.splitlines() == [
            "note: same is skipped: it is a template with no In, Out or InOut parameter; export "
            "same, or an instance such as same<float>, with -f",
            "note: first is skipped: it has a parameter or a result that cannot cross the ABI",
        ]
    assert run("{'hidden', 'same', 'first', 'shown'} & set(globals())").value == "{'shown'}"


def test_a_cuda_cell_exports_the_kernels_that_say_how_they_are_launched(run):
    outputs = run("""%%kernel cuda --cuda-compiler nvrtc -f raw -f gain -f 'gain<float>'
        using namespace tfk::cuda;
        static constexpr int64_t blocks(int64_t n, int block) { return (n + block - 1) / block; }
        template <class T, int BLOCK = 256>
        [[tfk::launch(blocks(x.size(0), BLOCK), BLOCK)]]
        __global__ void gain(In<T, "n"> x, Out<T, "n"> y, float by = 2) { y(0) = float(x(0)) * by; }
        __global__ void raw(float* x) {}
        __global__ void unlaunched(float* x) {}""")
    assert outputs.error is None and outputs.stdout == ""
    assert "Registers" in outputs.value and "gain<float, 256>" in outputs.value
    assert "raw(x: InOut[float32" in outputs.value and "grid: " in outputs.value
    assert run("gain.specialize(T='float16', BLOCK=128)").error is None
    assert run("unlaunched").error.ename == "NameError"


def test_a_function_that_is_now_skipped_does_not_linger(run):
    run("%%kernel\nint changing(int x) { return x; }")
    assert run("changing(1)").value == "1"
    run("%%kernel\nint changing(int* x) { return *x; }")
    assert run("changing").error.ename == "NameError"


def test_flags_are_the_loaders_options(run):
    run("n = 3; open('base.h', 'w').write('#define BASE 100')")
    flags = "--name mod -f 'times<int>' -D N={n} -I . --extra_cflags '-DA=1 -DB=20' --debug"
    source = """#include "base.h"
        template <class T> T times(T x) { return x * N; }
        int total() { return BASE + A + B; }"""
    assert run(f"%%kernel {flags}\n{source}").stdout == ""
    assert run("times(2), total(), mod.total is total").value == "(6, 121, True)"


@pytest.mark.parametrize("blank_lines", [0, 2])
def test_an_error_points_at_the_cells_own_line_with_no_traceback(run, blank_lines):
    error = run("\n" * blank_lines + "%%kernel\n\nint broken() {\n  return missing;\n}").error
    line = 4 + blank_lines
    assert error.ename == "BuildError"
    assert error.traceback[0].startswith(f"BuildError: cell.cpp:{line}:10: error: ")
    assert error.traceback[1] == f"{line:5} |   return missing;"
    assert ".py" not in "".join(error.traceback)


def test_a_warning_points_at_the_cells_own_line(run):
    stderr = run("%%kernel --extra-cflags -Wall\nvoid warned() { int unused; }").stderr
    assert stderr.startswith("cell.cpp:2:21: warning: ")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("rust", "invalid choice"),
        ("--nope", "unrecognized arguments: --nope"),
        ("-D 'N", "No closing quotation"),
        ("--name a-b", "not an identifier"),
        ("--cuda-archs x", "no CUDA architecture"),
    ],
)
def test_a_bad_flag_is_one_line(run, flags, words):
    outputs = run(f"%%kernel {flags}\nvoid f() {{}}")
    assert outputs.stderr.startswith("UsageError: %%kernel: ") and words in outputs.stderr
    assert outputs.stderr.count("\n") == 1


def test_the_magics_help_lists_the_flags(run):
    assert "--cuda-archs" in run("%%kernel --help\nvoid f();").stdout


def test_printf_appears_under_the_cell_that_called_it(run):
    run(r"""%%kernel
        #include <stdio.h>
        #include <iostream>
        void say(int lines, bool more = true) {
          while (lines--) printf("é %d\n", lines);
          if (more) std::cout << "no line break";
        }""")
    assert run("say(1)").stdout == "é 0\nno line break"
    many = "".join(f"é {i}\n" for i in reversed(range(50_000)))
    assert run("say(50_000)").stdout == many + "no line break"
    in_turn = "for i in range(100): print('py'); say(1, False)"
    assert run(in_turn).stdout == "py\né 0\n" * 100
    assert run("say(0); 1 / 0").stdout == "no line break"
    assert run("%reload_ext tvm_ffi_kernels").all == []
    assert run("say(0)").stdout == "no line break"


def test_a_cell_does_not_wait_for_a_child_that_it_started(run):
    run("import subprocess; child = subprocess.Popen(['cat'], stdin=subprocess.PIPE)")
    assert run("child.poll() is None").value == "True"
    assert run("child.stdin.close(); child.wait()").value == "0"


def test_a_build_shows_progress_that_is_then_cleared_and_a_cached_one_none(run):
    run("import tvm_ffi_kernels._ui.progress as progress; progress._QUIET_S = 0")
    cell = "%%kernel\nint with_progress() { return 1; }"
    built, cached = run(cell), run(cell)
    run("progress._QUIET_S = 1")
    assert [each.output_type for each in built.all] == ["display_data", "execute_result"]
    assert built.all[0].data == {"text/plain": ""}
    assert [each.output_type for each in cached.all] == ["execute_result"]


def test_the_cells_value_is_the_modules_table(run):
    data = run("%%kernel\n/// Is <one>.\nint one() { return 1; }").data
    assert "Is &lt;one&gt;.</td>" in data["text/html"]
    assert data["text/plain"].split("\n")[:2] == ["Module cell: 1 function", "  one() -> int"]


@pytest.mark.parametrize("ending", ["", "\nNone"])
def test_a_plot_is_shown_once(run, ending):
    cell = "import tvm_ffi_kernels as tfk\ntfk.benchmark(abs, abs, int, [1]).plot()" + ending
    assert sum("image/png" in each.get("data", {}) for each in run(cell).all) == 1
