"""`debug=True`, with the real gdb and g++'s sanitizers."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest

import tvm_ffi_kernels as tfk
from tests.helpers.files import write
from tests.helpers.processes import attempt, run
from tests.optional_programs import HOST_COMPILERS

TOTAL = """using namespace tfk::cpu;
template <class T>
T total(In<T, "n"> x, int last) {
  T sum = 0;
  for (int i = 0; i <= last; ++i)
    sum += x(i);  // the access
  return sum;
}"""
ACCESSES = """using namespace tfk::cpu;
float reach(In<float, "m n"> x, In<float, ""> scalar, int line) {
  auto owned = tfk::zeros<float>(x, {2});
  if (line == 4) return x(2, 0);
  if (line == 5) return x(0u, char{3});
  if (line == 6) return x.slice({1, 1}, {1, 3})(0, 0);
  if (line == 7) return x.size(2);
  if (line == 8) return x.stride(-3);
  if (line == 9) return owned(-1);
  if (line == 10) return owned.slice({1}, {2})(0);
  return x(1, 2) + scalar();
}"""


def under_gdb(folder, script, *commands):
    steps = ["set breakpoint pending on", *commands]
    python = [sys.executable, write(folder / "script.py", script)]
    options = (word for step in steps for word in ("-ex", step))
    done = attempt("gdb", "-batch", "-nx", *options, "--args", *python, cwd=folder)
    return done.stdout + done.stderr


def runtime(name):
    return run("g++", f"-print-file-name=lib{name}.so").strip()


def script_for(arguments, last=2):
    return (
        "import numpy as np, tvm_ffi_kernels as tfk\n"
        f"module = tfk.load_inline('ops', {arguments}, debug=True)\n"
        f"module.total(np.float32([1, 2, 4]), {last})"
    )


@pytest.mark.needs("gdb")
@pytest.mark.parametrize("compiler", HOST_COMPILERS)
def test_gdb_shows_inline_source_and_every_variable(compiler, tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", compiler)
    monkeypatch.setenv("TFK_CACHE_DIR", str(tmp_path / "a cache, é"))
    script = script_for(f"['// first', {TOTAL!r}], functions='total'")  # built at the call
    commands = ["break ops[1].cpp:6 if i == 2", "run", "info locals", "print *x.data_@3"]
    said = under_gdb(tmp_path, script, *commands)
    assert "6\t    sum += x(i);  // the access\ni = 2\nsum = 3\n$1 = {1, 2, 4}" in said


@pytest.mark.needs("gdb")
def test_gdb_stops_at_a_bounds_error_after_the_copy_of_the_source_was_pruned(cache, tmp_path):
    tfk.build_inline("ops", TOTAL, functions="total<float>", debug=True)
    run(sys.executable, "-m", "tvm_ffi_kernels", "cache", "clear")  # This process has the library.
    assert not [*cache.glob("*/sources/*")] and [*cache.glob("*/libraries/*/*.so")]
    script = script_for(f"{TOTAL!r}, functions='total<float>'", last=3)
    commands = ["break tfk::detail::FailAt", "run", "frame function total<float>", "print i"]
    assert "// the access\n$1 = 3" in under_gdb(tmp_path, script, *commands)


@pytest.mark.needs("gdb")
def test_gdb_shows_a_cell_as_the_editor_numbers_it(tmp_path):
    script = f"""import numpy as np
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell()
shell.run_cell("%load_ext tvm_ffi_kernels")
for text in {TOTAL.replace("the access", "before the edit")!r}, {TOTAL!r}:
    shell.run_cell("%%kernel --debug -f 'total<float>'\\n" + text)
shell.user_ns["total"](np.float32([1]), 0)"""
    commands = [f"set environment IPYTHONDIR {tmp_path}", "break cell.cpp:7", "run"]
    assert "7\t    sum += x(i);  // the access" in under_gdb(tmp_path, script, *commands)


@pytest.mark.needs("gdb", "nvcc")
def test_gdb_shows_the_host_code_of_inline_cuda(tmp_path):
    script = script_for(f"None, {TOTAL!r}, 'total<float>', cuda_archs='8.0'")
    said = under_gdb(tmp_path, script, "break ops.cu:6 if i == 2", "run", "print sum")
    assert "// the access\n$1 = 3" in said


def test_debug_does_not_optimise_unless_a_flag_asks():
    source = "bool optimised() {\n#ifdef __OPTIMIZE__\nreturn true;\n#endif\nreturn false; }"
    for flags, expected in ([], False), (["-O2"], True):
        module = tfk.load_inline("o", source, functions="optimised", debug=True, extra_cflags=flags)
        assert module.optimised() is expected


@pytest.mark.parametrize("compiler", HOST_COMPILERS)
def test_bounds_error_names_the_line_of_the_access(compiler, monkeypatch):
    monkeypatch.setenv("CXX", compiler)
    reach = tfk.load_inline("checked", ACCESSES, functions="reach", debug=True).reach
    x, scalar = np.arange(6, dtype=np.float32).reshape(2, 3), np.array(10, np.float32)
    assert reach(x, scalar, 0) == 15
    for line in range(4, 11):
        with pytest.raises(IndexError, match=rf"out of .*checked.cpp:{line}\b"):
            reach(x, scalar, line)


@pytest.mark.parametrize("route", ["nvrtc", pytest.param("nvcc", marks=pytest.mark.nvcc)])
def test_device_bounds_error_has_the_line_of_the_access(route):
    source = """[[tfk::launch(x.size(0), 1)]] __global__ void k(tfk::cuda::Out<int, "n"> x) {
#line 54321
      x(blockIdx.x) = 1; }"""
    options = {"cuda_archs": "8.0+PTX", "cuda_compiler": route, "debug": True}
    flags = ["-no-compress"] * (route == "nvcc")
    library = tfk.build_inline("k", None, source, "k", extra_cuda_cflags=flags, **options)
    with open(library, "rb") as file:
        assert re.search(rb"mov.\w+\s+%r\d+, 54321;|st.local.* 54321", file.read())


def test_address_sanitizer_names_the_inline_line(tmp_path):
    source = TOTAL.replace("x(i)", "x.data()[i]")
    flags = ["-fsanitize=address,undefined"]
    script = script_for(f"{source!r}, functions='total<float>', extra_cflags={flags}", last=3)
    preload = f"{runtime('asan')} {runtime('stdc++')}"
    environment = {"LD_PRELOAD": preload, "ASAN_OPTIONS": "detect_leaks=0"}
    done = attempt(sys.executable, write(tmp_path / "script.py", script), env=environment)
    assert "heap-buffer-overflow" in done.stderr
    file = re.search(r"#0 .* (/\S+/ops.cpp):6", done.stderr)[1]
    assert Path(file).read_text() == source


def test_compiler_does_not_inherit_a_sanitizers_runtime(cache, tmp_path, monkeypatch):
    seen = tmp_path / "seen"
    wrapper = write(tmp_path / "cxx", f'#!/bin/sh\necho $LD_PRELOAD >> {seen}\nexec g++ "$@"')
    wrapper.chmod(0o755)
    monkeypatch.setenv("CXX", str(wrapper))
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")
    monkeypatch.setenv("LD_PRELOAD", f"{runtime('asan')} libm.so.6")
    tfk.build("m", write(tmp_path / "m.c", "int f;"))
    assert set(seen.read_text().splitlines()) == {"libm.so.6"}
