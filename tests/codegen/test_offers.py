"""Exporting every function of a notebook cell, through real compilers."""

import itertools
import sys
from pathlib import Path

import numpy as np
import pytest

import tvm_ffi_kernels as tfk
from tests.codegen.support import preprocess
from tests.optional_programs import HOST_COMPILERS
from tvm_ffi_kernels import _codegen
from tvm_ffi_kernels._codegen import EVERY_FUNCTION

SOURCE = Path(__file__).with_name("offers.cc").read_text()
EXPORTED = """add by_macro declared_first fill folded from_macro inlined instantiated nested
    with_c_linkage"""
ON_DEVICE = """
__global__ void global_function() {}
__device__ int device_function() { return 1; }
"""


@pytest.fixture(
    scope="module", params=[*HOST_COMPILERS, pytest.param("nvcc", marks=pytest.mark.nvcc)]
)
def module(request):
    functions = ["instantiated<int>", EVERY_FUNCTION]
    if request.param == "nvcc":
        return tfk.load_inline("offers", cuda_sources=ON_DEVICE + SOURCE, functions=functions)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CXX", request.param)
        # Unoptimised, no entry that is left out can owe that to the optimiser.
        flags = ["-DTFK_HEADER_WARNINGS", "-Wall", "-Wextra", "-Werror", "-O0"]
        return tfk.load_inline("offers", SOURCE, functions=functions, extra_cflags=flags)


def test_exactly_the_callable_functions_are_exported(module):
    assert module.__all__ == EXPORTED.split()


def test_they_keep_their_names_defaults_and_docs(module):
    assert (module.add(a=1), module.declared_first(), module.nested()) == (3, 4, 5)
    assert module.add.__doc__ == "Adds."
    assert (module.from_macro(), module.by_macro(), module.instantiated(9)) == (6, 8, 9)


def test_typed_overloads_are_exported_beside_a_helper_of_their_name(module):
    single, double = np.zeros(3, np.float32), np.zeros(1)
    module.fill(single)
    module.fill(double)
    assert (single.tolist(), double.tolist()) == ([1, 1, 1], [2])


def test_each_function_left_out_has_its_reason(module):
    offered = module.__tfk__.library.omissions
    reasons = {name: each.reason for name, each in offered.items() if name not in module.__all__}
    uncrossable = ["pointer", "returns_struct", "writes_back", "appends", "streams"]
    words = dict.fromkeys(uncrossable, "cannot cross")
    words |= dict(generic="template", abbreviated="`auto`", variadic="`...`")
    words |= dict(overloaded="overloaded", twin="several namespaces")
    assert reasons.keys() == words.keys()
    assert all(words[name] in reasons[name] for name in words), reasons


def test_functions_of_a_header_are_not_the_cells(tmp_path):
    (tmp_path / "own.h").write_text("inline int from_header() { return 1; }")
    source = '#include "own.h"\nint f() { return from_header(); }'
    module = tfk.load_inline("cell", source, functions=EVERY_FUNCTION, extra_include_paths=tmp_path)
    assert module.__all__ == ["f"]


def test_reading_every_function_takes_steps_in_proportion_to_the_source():
    def calls_made(count):
        source = "".join(f"/// Doc.\nint h{i}(int a = {i}) {{ return a; }}\n" for i in range(count))
        text, exports, steps = preprocess(source), [("*", None)], itertools.count()
        sys.setprofile(lambda *event: next(steps))
        try:
            _codegen.export_code(
                [_codegen.scan(text, exports, {"<stdin>": source})], ["u"], exports
            )
        finally:
            sys.setprofile(None)
        return next(steps)

    calls_made(1)
    assert calls_made(400) < 4.2 * calls_made(100)
