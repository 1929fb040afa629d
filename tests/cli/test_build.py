import json
from pathlib import Path

import numpy as np
import pytest

import tvm_ffi_kernels as tfk
from tests.helpers.processes import run

BUILD = ("build", "ops.cc", "-f", "scale", "-DBY=3")


def test_the_output_loads(cli):
    status, out, err = cli(*BUILD, "-o", "lib/ops.so")
    assert (status, out, err) == (0, f"{Path('lib/ops.so').absolute()}\n", "")
    assert tfk.load_module("lib/ops.so").scale(np.ones(1, np.float32)) == [3]


def test_it_warms_the_cache_for_load(cli, monkeypatch):
    built = cli(*BUILD, "--extra-cflags", "-O1 -Wall", "--build-directory", "image", "--json").json
    monkeypatch.setenv("TFK_NO_JIT", "1")
    options = dict(defines={"BY": 3}, extra_cflags=["-O1", "-Wall"], build_directory="image")
    assert built == {"name": "ops", "path": tfk.load("ops", "ops.cc", "scale", **options).__file__}


def test_a_compile_error_leads_with_its_place(cli):
    status, out, err = cli("build", "ops.cc", "-f", "scale")
    assert (status, out) == (1, "")
    assert err.startswith(f"tfk build: {Path('ops.cc').absolute()}:4:60: error: ")
    assert "Traceback" not in err


def test_leaving_out_the_functions_is_pointed_out(cli):
    assert "-f names a function" in cli("build", "ops.cc").err
    Path("2-plain.cc").write_text("int f() { return 1; }")
    assert cli("build", "2-plain.cc").err.startswith("warning: _2_plain exports nothing")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["missing.cc"], "there is no source file"),
        (["notes.txt"], "is not a .c"),
        (["ops.cc", "-o", "ops.dll"], "must name a .so file"),
        (["ops.cc", "-f", "a b"], "does not name a function"),
        (["ops.cc", "--extra-cflags", "'"], "--extra-cflags"),
    ],
)
def test_bad_input_is_one_line(cli, arguments, words):
    assert words in cli("build", *arguments).cause


def entries():
    return json.loads(Path("compile_commands.json").read_text())


def test_a_compile_command_compiles_the_file_and_other_entries_stay(cli):
    other = {"directory": "/", "file": "other.cc", "command": "c++ other.cc"}
    Path("compile_commands.json").write_text(json.dumps([other]))
    assert cli("build", "ops.cc", "-f", "scale", "--compile-commands").status == 1
    assert cli(*BUILD, "--compile-commands").status == 0
    kept, ours = entries()
    assert kept == other and ours["file"] == str(Path("ops.cc").absolute())
    run(*ours["arguments"], "-fsyntax-only", cwd=ours["directory"])


def test_a_file_that_is_no_list_of_commands_is_left_alone(cli):
    Path("compile_commands.json").write_text("{mine")
    assert "fix or remove it" in cli(*BUILD, "--compile-commands").cause
    assert Path("compile_commands.json").read_text() == "{mine"


@pytest.mark.nvcc
def test_a_cuda_file_gets_clangs_flags_rather_than_nvccs(cli, monkeypatch):
    Path("ops.cu").write_text("void f() {}")
    monkeypatch.setenv("TFK_NO_JIT", "1")
    flags = ["--cuda-archs", "9.0a", "--extra-cuda-cflags", "--use_fast_math -DN=1"]
    cli("build", "ops.cu", "-f", "f", "--compile-commands", *flags)
    words = entries()[0]["arguments"]
    assert {"--cuda-gpu-arch=sm_90a", "N=1", "tfk/tfk.h"} <= set(words)
    assert "--use_fast_math" not in words
    (root,) = (word.partition("=")[2] for word in words if word.startswith("--cuda-path="))
    assert Path(root, "include", "cuda_runtime.h").exists()


@pytest.mark.nvcc
def test_clangd_is_not_given_a_gpu_that_the_build_leaves_out(cli, monkeypatch):
    Path("ops.cu").write_text("void f() {}")
    monkeypatch.setenv("TFK_NO_JIT", "1")
    monkeypatch.setattr("tvm_ffi_kernels._machine.devices.gpu_archs", lambda: ("3.5", "8.0"))
    monkeypatch.setattr("tvm_ffi_kernels._machine.arch.from_environment", tuple)
    cli("build", "ops.cu", "-f", "f", "--compile-commands")
    assert "--cuda-gpu-arch=sm_80" in entries()[0]["arguments"]
