import os
import pydoc
import shutil
import struct
import sys
from pathlib import Path
from types import ModuleType

import pytest

import tvm_ffi_kernels as tfk
from tests.helpers.processes import run
from tests.helpers.projects import compile_c
from tvm_ffi_kernels import _core

ANNOUNCES_ITSELF = """
#include <stdlib.h>
__attribute__((constructor)) static void announce(void) { setenv("A_STRANGER_RAN", "1", 1); }
"""


def build(value):
    source = f"/// Gives a number.\nint value() {{ return {value}; }}\nvoid other() {{}}"
    return tfk.build_inline("m", source, functions=["value", "other"])


@pytest.fixture(scope="module")
def library():
    return Path(build(1))


@pytest.fixture
def load_bytes(tmp_path):
    def load(content):
        path = tmp_path / "bytes.so"
        path.unlink(missing_ok=True)
        path.write_bytes(content)
        return tfk.load_module(path)

    return load


def test_a_library_is_a_python_module(library):
    module = tfk.load_module(library)
    assert isinstance(module, ModuleType)
    assert (module.__name__, module.__file__) == ("m", str(library))
    assert [name for name in dir(module) if not name.startswith("_")] == ["other", "value"]
    assert "Gives a number." in pydoc.render_doc(module)


def test_functions_can_be_looked_up_by_name(library):
    module = tfk.load_module(library)
    assert module["value"] is module.value
    with pytest.raises(KeyError, match=r"m has no function valeu; it has \['other', 'value'\]"):
        module["valeu"]


def test_a_bare_file_name_is_in_the_current_folder(library, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert tfk.load_module(shutil.copy(library, "my é.so")).value() == 1


def test_loading_imports_nothing_of_the_build_side(library, run_python):
    script = """
        import sys, tvm_ffi_kernels as tfk
        print(tfk.load_module(sys.argv[1]).value())
        print([name for name in sys.modules if "._build" in name or "._codegen" in name])
    """
    assert run_python(script, library) == "1\n[]\n"


def test_a_replaced_file_gives_new_code_and_old_handles_stay(library, load_bytes):
    first, second = load_bytes(library.read_bytes()), load_bytes(Path(build(2)).read_bytes())
    assert first.__file__ == second.__file__
    assert (first.value(), second.value()) == (1, 2)


def test_a_file_overwritten_in_place_is_refused(library, run_python):
    script = """
        import os, shutil, sys, tvm_ffi_kernels as tfk
        tfk.load_module(shutil.copy(sys.argv[1], "m.so"))
        try:
            tfk.load_module(shutil.copy(sys.argv[2], "m.so"))
        except OSError as error:
            print(error, flush=True)
        os._exit(0)  # the first library's destructors are gone
    """
    assert "was overwritten while this process had it" in run_python(script, library, build(2))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"none\.so"):
        tfk.load_module(tmp_path / "none.so")


def test_a_file_cut_anywhere_is_refused(library, load_bytes):
    content = library.read_bytes()
    for size in [0, 6, 63, *range(64, len(content) - 16, 997)]:
        with pytest.raises(OSError, match=r"cannot load .*bytes\.so: it is damaged .* again"):
            load_bytes(content[:size])


def test_a_lost_page_is_refused_or_harmless(library, load_bytes):
    content, refused = library.read_bytes(), 0
    for at in range(0, len(content), 4096):
        lost = bytes(len(content[at : at + 4096]))
        try:
            assert load_bytes(content[:at] + lost + content[at + 4096 :]).value() == 1
        except OSError as error:
            assert "it is damaged" in str(error) or at == 0
            refused += 1
    assert refused >= 3


@pytest.mark.parametrize("section", [".text", ".rodata", ".data", ".rela.dyn", ".init_array"])
def test_one_flipped_bit_is_refused(library, load_bytes, section):
    listing = run("readelf", "-SW", library)
    offset = int(listing.partition(f" {section} ")[2].split()[2], 16)
    content = bytearray(library.read_bytes())
    content[offset] ^= 1
    with pytest.raises(OSError, match=r"it is damaged \(its checksum is wrong\)"):
        load_bytes(content)


def test_a_garbled_symbol_is_refused(library, load_bytes):
    with pytest.raises(OSError, match="checksum"):
        load_bytes(library.read_bytes().replace(b"__tvm_ffi_other", b"__tvm_ffi_othes"))


def test_a_stripped_library_loads(library, tmp_path):
    run("strip", library, "-o", tmp_path / "m.so")
    assert tfk.load_module(tmp_path / "m.so").value() == 1


def test_a_patched_library_loads_and_is_still_checked(library, tmp_path, load_bytes):
    patchelf = shutil.which("patchelf", path=os.path.dirname(sys.executable)) or "patchelf"
    path = Path(shutil.copy(library, tmp_path / "m.so"))
    run(patchelf, "--set-rpath", "$ORIGIN/" + "x" * 500, path)
    run(patchelf, "--add-needed", "libm.so.6", path)
    assert tfk.load_module(path).value() == 1
    with pytest.raises(OSError, match="checksum"):
        load_bytes(path.read_bytes().replace(b"Gives a", b"Takes a"))


def test_another_processor_s_library_is_refused(library, load_bytes):
    content = bytearray(library.read_bytes())
    struct.pack_into("<H", content, 18, 243)
    with pytest.raises(OSError, match=f"built for riscv64, and this machine is {os.uname()[4]}"):
        load_bytes(content)


def test_other_kinds_of_file_are_refused(tmp_path, load_bytes):
    with pytest.raises(OSError, match="not a 64-bit ELF shared library"):
        load_bytes(b"version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(OSError, match="not a shared library; link it with -shared"):
        tfk.load_module(compile_c("int x;", tmp_path / "c.so", "-c"))
    with pytest.raises(IsADirectoryError):
        tfk.load_module(tmp_path)


@pytest.mark.parametrize(
    ("source", "ending"),
    [
        ("", "headers of tvm_ffi_kernels"),
        ('const char* text = "__tfk_library";', "headers of tvm_ffi_kernels"),
        ("void __tfk_library(void); void f(void) { __tfk_library(); }", "of tvm_ffi_kernels"),
        ("int __tvm_ffi_f(void) { return 0; }", "load it with apache-tvm-ffi, or .*"),
    ],
)
def test_a_stranger_s_library_is_refused_before_it_runs(tmp_path, source, ending):
    with pytest.raises(OSError, match=f"it was not built with .*{ending}$"):
        tfk.load_module(compile_c(ANNOUNCES_ITSELF + source, tmp_path / "c.so", "-shared"))
    assert "A_STRANGER_RAN" not in run("env")


def test_our_own_extension_is_not_a_kernel_library():
    with pytest.raises(OSError, match="not built with the headers"):
        tfk.load_module(_core.__file__)


def test_a_missing_symbol_is_an_error_at_load(tmp_path):
    source = "void* absent(void); void* __tfk_library(void) { return absent(); }"
    with pytest.raises(OSError, match=r"cannot load .*undefined symbol: absent"):
        tfk.load_module(compile_c(source, tmp_path / "c.so", "-shared"))
