"""tvm::ffi's Map, Variant and Function beside a source's own names."""

import numpy as np
import pytest

import tvm_ffi_kernels as tfk
from tests.optional_programs import HOST_COMPILERS

OWN = """
using namespace tvm::ffi;
enum Kind { Function, Variant };
template <class F> int Map(F g) { return g(Variant); }
template <class T> int f(tfk::cpu::In<T, "n"> x) { return Map([](int a) { return a + 1; }); }
"""
HIDDEN = """
using namespace tvm::ffi;
template <class Function> int apply(Function g) { return g(); }
struct Table { using Map = int; };
void f(Function g, Map<int, int> items) { g(items[1]); }
"""


def load(source, functions="f"):
    return tfk.load_inline("names", source, functions=functions, extra_cflags=["-O0"])


@pytest.fixture(params=HOST_COMPILERS)
def compiler(request, monkeypatch):
    monkeypatch.setenv("CXX", request.param)


def test_sources_own_names_win_in_late_instances_too(compiler):
    f = load(OWN).f
    assert [f(np.ones(1, dtype)) for dtype in ("f4", "f8")] == [2, 2]


def test_ours_are_found_where_the_sources_own_are_out_of_scope(compiler):
    seen = []
    load(HIDDEN).f(seen.append, {1: 5})
    assert seen == [5]


def test_name_that_is_meant_both_ways_is_ambiguous():
    source = "using namespace tvm::ffi; int Map; int f(tvm::ffi::Map<int, int>) { return Map; }"
    with pytest.raises(tfk.BuildError, match="'Map' is ambiguous"):
        load(source)
