"""`--keep` and `-save-temps`."""

import shutil

import numpy as np
import pytest

import tvm_ffi_kernels as tfk
from tests.helpers.files import write
from tests.optional_programs import HOST_COMPILERS

pytestmark = pytest.mark.filterwarnings("error")
SAVE = {"extra_cflags": ["-save-temps"]}


@pytest.fixture(autouse=True)
def in_own_folder(cache, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assembly_in(folder):
    return {file.name.partition(".")[0]: file.read_text() for file in folder.glob("*.s")}


@pytest.mark.parametrize("compiler", HOST_COMPILERS)
def test_each_source_leaves_files_of_its_own_name(compiler, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("CXX", compiler)
    names = {"a b.c": "first", "one/same.c": "second", "two/same.c": "third"}
    sources = [
        write(tmp_path / name, f"int {f}(void) {{ return 1; }}") for name, f in names.items()
    ]
    tfk.build("ops", sources, **SAVE)
    kept = assembly_in(tmp_path / "ops-temps")
    assert "first:" in kept["a b"] and "second:" in kept["same-1"] and "third:" in kept["same-2"]
    assert caplog.messages == [f"the intermediate files of ops are in {tmp_path}/ops-temps"]


def test_files_are_always_those_of_the_library(tmp_path, monkeypatch):
    def build(number):
        source = write(tmp_path / "k.c", f"int f(void) {{ return {number}; }}")
        return tfk.build("ops", source, **SAVE)

    folder = tmp_path / "ops-temps"
    assert build(1111) == build(1111)
    mine = write(folder / "notes.txt", "mine")
    for number in 2222, 1111:
        build(number)
        assert str(number) in assembly_in(folder)["k"] and mine.exists()
    (folder / "k.c.s").unlink()
    library = build(1111)
    assert "1111" in assembly_in(folder)["k"]
    shutil.rmtree(folder)
    monkeypatch.setenv("TFK_NO_JIT", "1")
    assert build(1111) == library and not folder.exists()


def test_failed_compile_leaves_its_preprocessed_text(tmp_path):
    with pytest.raises(tfk.BuildError):
        tfk.build("ops", write(tmp_path / "k.c", "#define BAD oops\nint f = BAD;"), **SAVE)
    assert "oops" in (tmp_path / "ops-temps/k.c.i").read_text()


def test_folder_that_cannot_be_made_costs_no_build(tmp_path, caplog):
    write(tmp_path / "ops-temps", "a file")
    source = write(tmp_path / "k.c", "int f;")
    assert tfk.build("ops", source, **SAVE) == tfk.build("ops", source, **SAVE)
    assert "cannot be put in" in caplog.text and (tmp_path / "ops-temps").read_text() == "a file"


def test_late_instance_has_a_folder_of_its_own(tmp_path):
    source = 'template <int N> void fill(tfk::cpu::Out<int, "n"> y) { y(0) = N; }'
    tfk.load_inline("ops", source, functions="fill", **SAVE).fill(np.zeros(1, np.int32), N=4321)
    assert "4321" in assembly_in(tmp_path / "ops-temps/fill-N=4321")["ops"]
    assert "4321" not in assembly_in(tmp_path / "ops-temps")["ops"]


@pytest.mark.nvcc
@pytest.mark.parametrize(("flags", "folder"), [([], "ops-temps"), (["--keep-dir", "."], ".")])
def test_nvcc_leaves_ptx_and_cubins(flags, folder, tmp_path):
    source = write(tmp_path / "k.cu", text := "__global__ void kernel() {}")
    tfk.build("ops", source, extra_cuda_cflags=["--keep", *flags], cuda_archs="8.0")
    assert ".entry _Z6kernelv" in (tmp_path / folder / "k.ptx").read_text()
    assert [*(tmp_path / folder).glob("k.*cubin")] and source.read_text() == text
