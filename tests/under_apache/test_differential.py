"""One source, built and loaded by each runtime, gives the same answers."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import tvm_ffi
import tvm_ffi.cpp

from tests.helpers import ROOT
from tests.helpers.processes import python, run

SOURCE = ROOT / "tests/headers/containers.cc"
CALLS = """[
    *(("which", each) for each in (1.5, True, 1, "a", [1.5], [1], [1, 1.5], [], None)),
    *(("scale_kind", each) for each in (2, True, 2.5, np.ones((1, 1)), "a")),
    *(("std_echo", each) for each in (1, True, "a", 1.5)),
    ("number_or_word", False), ("number_or_word", True), ("get_number", 3), ("get_number", "a"),
    ("block_for", {1: 32, 2: 64}, 2), ("block_for", {}, 2), ("block_for", {"a": 1}, 2),
    ("find_double", {2: 5}, 2.0), ("find_double", {2.5: 5}, 2.0), ("is_map", {1: 2}), ("is_map", 1),
    ("double_the_even", {n: n for n in range(8)}), ("widest", 0.1), ("which_pair", (1, 2.5)),
    ("edit", {n: n for n in range(20, 0, -1)}, [[3, -1], [3, 1], [50, 2], [99, -1]]),
    ("ranks", {"x": np.ones((1, 1))}), ("sorted", {"b": [1], "a": []}),
    ("echo_map", {"b": 1, 3: [2.5, None]}), ("by_hand", 4), ("by_hand",), ("by_hand", "a"),
]"""
OUTCOMES = f"""
import json
from collections.abc import Mapping, Sequence
import numpy as np

def plain(value):
    if isinstance(value, Mapping):
        return [[plain(key), plain(item)] for key, item in value.items()]
    is_list = isinstance(value, Sequence) and not isinstance(value, str)
    return list(map(plain, value)) if is_list else value

def outcome(name, *args):
    try:
        return plain(module[name](*args))
    except Exception as error:
        return type(error).__name__

schemas = ["scale_kind", "which", "block_for", "edit", "ranks", "echo_map", "number_or_word"]
report = json.dumps([
    *(outcome(*call) for call in {CALLS}),
    *(json.loads(module.get_function_metadata(name)["type_schema"]) for name in schemas),
    *map(module.get_function_metadata, ["by_hand", "absent"]),
    *map(module.get_function_doc, ["block_for", "which", "absent"]),
    *map(module.implements_function, ["which", "absent"]),
], indent=0)
"""


def built_by_us(path, functions=None):
    script = f"""
        import tvm_ffi_kernels as tfk
        print(tfk.build("ours", {str(path)!r}, {functions!r}, extra_cflags=["-O0"]))
    """
    return run(*python(script), cwd=ROOT).strip()


def test_variants_maps_and_metadata_agree(tmp_path):
    flags = ["-O0", "-DTVM_FFI_DLL_EXPORT_INCLUDE_METADATA=1"]
    module = tvm_ffi.cpp.load(
        "theirs", sources=[str(SOURCE)], extra_cflags=flags, build_directory=str(tmp_path)
    )
    exec(OUTCOMES, theirs := {"module": module})
    load = f"import tvm_ffi_kernels as tfk; module = tfk.load_module({built_by_us(SOURCE)!r})"
    ours = run(*python(f"{load}\n{OUTCOMES}\nprint(report)"), cwd=ROOT)
    assert json.loads(ours) == json.loads(theirs["report"])


def test_the_page_on_migrating_lists_exactly_the_headers_that_are_left_out():
    theirs, ours = Path(tvm_ffi.__file__).parent / "include/tvm/ffi", ROOT / "csrc/include/tvm/ffi"
    names = {str(path.relative_to(theirs)) for path in theirs.rglob("*.h")}
    absent = {name for name in names if not (ours / name).exists()}
    refusing = {name for name in names - absent if (ours / name).read_text().startswith("#error")}
    page = (ROOT / "docs/migrating.md").read_text()
    for row, expected in (("Headers", refusing), ("Their internal headers", absent)):
        listed = re.search(rf"^\| {row},.*", page, re.M)[0]
        assert set(re.findall(r"`(\S+\.h)`", listed)) == expected


def test_type_indices_are_the_same():
    def indices(path):
        return dict(
            re.findall(
                r"^  (kTVMFFI\w+) = (-?\d+)\b(?! <<)",
                path.read_text().partition("TVMFFIObjectHandle;")[0],
                re.M,
            )
        )

    theirs = indices(Path(tvm_ffi.__file__).parent / "include/tvm/ffi/c_api.h")
    assert len(theirs) > 30
    assert theirs.items() <= indices(ROOT / "csrc/include/tfk/abi.h").items()


@pytest.fixture(scope="module")
def callbacks():
    return tvm_ffi.load_module(built_by_us(ROOT / "tests/extension/callbacks.cc", "*"))


def test_its_functions_and_ours_call_each_other(callbacks):
    assert callbacks.integrate(lambda x: x, 2) == 0.5
    assert callbacks.twice(callbacks.adder(5))(1) == callbacks.twice(lambda x: x + 5)(1) == 11
    with pytest.raises(ValueError, match="negative"):
        callbacks.adder(5)(-1)


def test_its_callables_exception_comes_back_through_our_kernel(callbacks):
    def fail():
        raise KeyError("lost")

    assert callbacks.describe_failure(fail).startswith("KeyError: ")
    with pytest.raises(KeyError, match="lost"):
        callbacks.call(fail, [])


def test_what_its_functions_would_misread_is_refused(callbacks):
    with pytest.raises(RuntimeError, match="out of range for this caller"):
        callbacks.call_with_each_kind(print)
    with pytest.raises(TypeError, match="cannot take a span"):
        callbacks.pass_rows(print, np.ones((1, 2), "f"))


def test_neither_runtime_reads_the_others_map():
    module = tvm_ffi.load_module(built_by_us(SOURCE))
    with pytest.raises(TypeError, match="an object of another runtime"):
        module.block_for({1: 2}, 1)
    made = module.one_item()
    assert type(made) is tvm_ffi.Object
    assert module.block_for(made, 1) == 2
