"""Pins version 1 of the binary contract. A failure here means that released libraries break."""

import hashlib
import importlib.util
import inspect
import re
import zlib
from pathlib import Path

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile

import tvm_ffi_kernels as tfk
from tests.helpers import ROOT
from tests.helpers.processes import run
from tvm_ffi_kernels import include_dir

HERE = Path(__file__).parent
STRICT = ["-DTFK_HEADER_WARNINGS", "-Wall", "-Wextra", "-Werror"]

# Later versions may lengthen only these, which are reached by pointer.
MAY_GROW = ("TFKHost", "TFKExport", "TFKLibrary")
LAYOUTS = {
    "TVMFFIAny": "16: type_index 0, zero_padding 4, v_int64 8",
    "TVMFFIObject": "24: combined_ref_count 0, type_index 8, deleter 16",
    "TVMFFIByteArray": "16: data 0, size 8",
    "TVMFFIShapeCell": "16: data 0, size 8",
    "TVMFFISeqCell": "32: data 0, size 8, capacity 16, data_deleter 24",
    "DLTensor": "48: data 0, device 8, ndim 16, dtype 20, shape 24, strides 32, byte_offset 40",
    "DLDevice": "8: device_type 0, device_id 4",
    "DLDataType": "4: code 0, bits 1, lanes 2",
    "TFKHost": "64: abi_version 0, raise 8, warn 16, stream 24, allocate 32, retain 40, claim 48, "
    "begin 56",
    "TFKLibrary": "32: abi_version 0, exports 8, call 16, last_error 24",
    "TFKExport": "80: next 0, name 8, doc 16, parameter_names 24, parameters 32, result_type 40, "
    "cuda_archs 48, default_value 56, num_parameters 64, first_default 68, device_type 72",
    "TFKParameter": "32: type 0, dims 8, dtype 16, device_type 20, alignment 24, access 28, "
    "layout 29, optional 30, inplace 31",
}
CONSTANTS = """
    kTVMFFINone 0 kTVMFFIInt 1 kTVMFFIBool 2 kTVMFFIFloat 3 kTVMFFIOpaquePtr 4 kTVMFFIDataType 5
    kTVMFFIDevice 6 kTVMFFIDLTensorPtr 7 kTVMFFIRawStr 8 kTVMFFIByteArrayPtr 9 kTVMFFISmallStr 11
    kTVMFFISmallBytes 12 kTVMFFIStr 65 kTVMFFIBytes 66 kTVMFFIShape 69 kTVMFFITensor 70
    kTVMFFIArray 71 kTFKOmitted 1 kTFKUnsigned 1 kTFKPlain 0 kTFKIn 1 kTFKOut 2 kTFKInOut 3
    kTFKContiguous 0 kTFKRows 1 kTFKStrided 2
"""
DLPACK_FIELDS = {
    "DLPackVersion": "major minor",
    "DLDevice": "device_type device_id",
    "DLDataType": "code bits lanes",
    "DLTensor": "data device ndim dtype shape strides byte_offset",
    "DLManagedTensor": "dl_tensor manager_ctx deleter",
    "DLManagedTensorVersioned": "version manager_ctx deleter flags dl_tensor",
    "DLPackExchangeAPIHeader": "version prev_api",
    "DLPackExchangeAPI": "header managed_tensor_allocator managed_tensor_from_py_object_no_sync "
    "managed_tensor_to_py_object_no_sync dltensor_from_py_object_no_sync current_work_stream",
}


def evaluate(folder, header, expressions, language):
    """What a compiler makes of each expression."""
    lines = "".join(f'printf("%ld\\n", (long)({each}));\n' for each in expressions)
    source = f'#include "{header}"\n#include <stdio.h>\nint main(void) {{\n{lines}}}\n'
    flags = [*STRICT, f"-I{include_dir()}", "-x", language]
    run("cc", *flags, "-", "-o", folder / "facts", input=source)
    values = map(int, run(folder / "facts").split())
    return dict(zip(expressions, values, strict=True))


def torch_dlpack():
    return Path(importlib.util.find_spec("torch").origin).parent / "include/ATen/dlpack.h"


def build_version_1(folder, *flags):
    source, path = HERE / "version_1.c", folder / "version_1.so"
    run("cc", *STRICT, "-shared", "-fPIC", *flags, source, "-o", path)
    return path


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    return tfk.load_module(build_version_1(tmp_path_factory.mktemp("version_1")))


@pytest.mark.parametrize("language", ["c", "c++"])
def test_the_header_keeps_version_1_s_layouts(tmp_path, language):
    expected = {name: int(value) for name, value in re.findall(r"(\w+) (\d+)", CONSTANTS)}
    for name, layout in LAYOUTS.items():
        size, _, fields = layout.partition(":")
        may_be_longer = f"TFK_ABI_VERSION > 1 && sizeof({name}) > {size}" * (name in MAY_GROW)
        expected[f"({may_be_longer or 0}) ? {size} : sizeof({name})"] = int(size)
        for field, offset in re.findall(r"(\w+) (\d+)", fields):
            expected[f"offsetof({name}, {field})"] = int(offset)
    assert evaluate(tmp_path, "tfk/abi.h", list(expected), language) == expected


@pytest.mark.parametrize("language", ["c", "c++"])
def test_functions_errors_and_maps_keep_their_layouts(tmp_path, language):
    expected = {
        "offsetof(TFKFunction, cell.safe_call)": 24,
        "offsetof(TFKFunction, call)": 40,
        "offsetof(TFKError, cell.kind)": 24,
        "offsetof(TFKError, cell.message)": 40,
        "offsetof(TFKError, restore)": 96,
        "offsetof(TFKError, exception)": 104,
        "kTFKExtendedMark": 0x456B6674,
        "kTFKMapMark": 0x4D6B6674,
    }
    assert evaluate(tmp_path, "tfk/detail/function_abi.h", list(expected), language) == expected


def test_the_document_states_version_1_s_layouts():
    page = (ROOT / "docs/abi.md").read_text()
    stated = {}
    for name, size, fields in re.findall(r"^\| `(\w+)` \| (\d+) \| (.*) \|$", page, re.MULTILINE):
        found = re.findall(r"(\d+) `[^`(]*?(?:\(\*)?(\w+)(?:\)[^`]*)?`", fields)
        stated[name] = f"{size}: " + ", ".join(f"{field} {offset}" for offset, field in found)
    assert stated == LAYOUTS
    constants = re.findall(r"^\| (\d+) \| `(k\w+)` \|", page, re.MULTILINE)
    assert [word for value, name in constants for word in (name, value)] == CONSTANTS.split()


def test_the_version_1_library_is_as_it_was_released():
    text = "".join((HERE / "version_1.c").read_text().split())
    assert hashlib.sha256(text.encode()).hexdigest()[:16] == "3737c84582ce5a02"


def test_a_version_1_library_describes_itself(old):
    assert old.__all__ == ["add", "form", "keep", "several", "stream"]
    assert old.add.__doc__ == "Adds a step."
    assert list(inspect.signature(old.add).parameters) == ["x", "y", "step"]
    (signature,) = old.add.signatures
    x, y, step = signature.parameters
    assert (signature.device, signature.result) == ("cpu", "None")
    assert (x.access, x.dtype, x.dims, x.layout, x.device) == (
        "in",
        "float32",
        "n",
        "strided",
        "cpu",
    )
    assert (y.access, y.layout, y.alignment, y.inplace) == ("out", "contiguous", 4, True)
    assert (step.type, step.access, step.default) == ("float", None, 0.5)
    assert [each.optional for each in old.form.signatures[0].parameters] == [False, True]


def test_a_version_1_library_allocates_and_writes(old):
    x, y = np.arange(4, dtype="f")[::2], np.zeros(2, "f")
    assert old.add(x).tolist() == [0.5, 2.5]
    assert old.add(x, step=2.0).tolist() == [2, 4]
    assert old.add(x, y) is y
    assert y.tolist() == [0.5, 2.5]
    y.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        old.add(x, y)


def test_a_version_1_library_is_passed_the_documented_forms(old):
    forms = {0: None, 100: 1, 101: 2**63, 200: True, 300: 0.5, 7100: [1]}
    assert {old.form(value): value for value in forms.values()} == forms
    assert old.form(b=1) == 1
    assert old.form(np.zeros(1)) in (700, 7000)
    assert old.form("text") in (800, 1104, 6500)
    assert old.form(b"data") in (900, 1204, 6600)


def test_a_version_1_library_reaches_its_host(old):
    x = np.zeros(1)
    with pytest.warns(RuntimeWarning, match="kept"):
        assert old.keep(x) is x
    with tfk.use_stream(64):
        assert old.stream(0) == 64
    with pytest.raises(TypeError, match="x must be a tensor"):
        old.add(1)


def test_a_version_1_library_s_objects_are_read_and_released(old):
    assert old.several() == old.several() == ("short", True, 2**64 - 1, 0)


def test_the_checksum_is_as_the_document_says(tmp_path):
    content = build_version_1(tmp_path).read_bytes()
    with open(tmp_path / "version_1.so", "rb") as file:
        elf, types = ELFFile(file), ("SHT_PROGBITS", "SHT_RELA", "SHT_INIT_ARRAY", "SHT_FINI_ARRAY")
        sections = [s for s in elf.iter_sections() if s["sh_flags"] & 2 and s["sh_type"] in types]
        symbols = [s for s in elf.get_section_by_name(".dynsym").iter_symbols() if s.name]
        total = sum(zlib.crc32(section.data()) for section in sections)
        total += sum(symbol["st_value"] + zlib.crc32(symbol.name.encode()) for symbol in symbols)
    for name, value in [("right.so", total), ("wrong.so", total + 1)]:
        seal = b"\0tfk-sum-v1\0" + (value % 2**32).to_bytes(4, "little")
        (tmp_path / name).write_bytes(content + seal)
    assert tfk.load_module(tmp_path / "right.so").form(1) == 100
    with pytest.raises(OSError, match="checksum"):
        tfk.load_module(tmp_path / "wrong.so")


def test_a_later_version_asks_for_an_upgrade(tmp_path):
    with pytest.raises(OSError, match=r"version_1\.so: it has ABI version 999, .*; upgrade"):
        tfk.load_module(build_version_1(tmp_path, "-DVERSION=999"))


def test_a_library_exports_and_needs_nothing_of_a_runtime(library):
    symbols = run("nm", "-D", library)
    assert " __tvm_ffi_add_one" in symbols
    assert not re.findall(r" (?:TVMFFI|_?Py)\w+", symbols)


@pytest.mark.parametrize("language", ["c", "c++"])
def test_our_dlpack_agrees_with_torch_s(tmp_path, language):
    ours = Path(include_dir(), "dlpack/dlpack.h")
    facts = [*re.findall(r"\b(?:kDL|DLPACK_FLAG_)\w+", ours.read_text()), "sizeof(DLDeviceType)"]
    for name, fields in DLPACK_FIELDS.items():
        facts.append(f"sizeof({name})")
        for field in fields.split():
            facts += [f"offsetof({name}, {field})", f"sizeof((({name}*)0)->{field})"]
    theirs = evaluate(tmp_path, torch_dlpack(), facts, language)
    assert evaluate(tmp_path, ours, facts, language) == theirs


@pytest.mark.parametrize("place", ["before", "after"])
def test_torch_s_dlpack_may_be_included_too(tmp_path, place):
    theirs = f'#include "{torch_dlpack()}"\n'
    text = (ROOT / "examples/cmake_project/ops.cc").read_text()
    (tmp_path / "ops.cc").write_text(theirs + text if place == "before" else text + theirs)
    assert tfk.load("ops", tmp_path / "ops.cc").add_one(np.zeros(2, "f")).tolist() == [1, 1]
