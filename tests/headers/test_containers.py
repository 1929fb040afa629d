"""Variant, Map and their counterparts in std."""

from collections import OrderedDict
from pathlib import Path
from types import MappingProxyType

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tvm_ffi_kernels as tfk
from tests.optional_programs import HOST_COMPILERS
from tvm_ffi_kernels._installed.stubs import stub_text
from tvm_ffi_kernels._runtime.signatures import EXTENT


@pytest.fixture(scope="module", params=HOST_COMPILERS)
def mod(request, load):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CXX", request.param)
        standard = "-std=c++17" if request.param == "g++" else "-std=c++20"
        return load(Path(__file__).with_name("containers.cc"), flags=[standard, "-O0"])


def test_variant_takes_the_exact_type_before_a_conversion(mod):
    assert [mod.which(each) for each in (1.5, True, 1, "a", [1.5], [1])] == [0, 1, 2, 3, 4, 5]
    assert mod.which([1, 1.5]) == 4
    assert (mod.scale_kind(2), mod.scale_kind(np.ones((1, 1)))) == ("2.000000", "rank 2")
    assert [mod.std_which(each) for each in (1, True, "a")] == [0, 0, 1]


def test_variant_rounds_and_converts_items_only_if_it_must(mod):
    assert (mod.widest(0.1), mod.widest(0.5)) == (0.1, 0.5)
    assert (mod.which_pair((1, 2)), mod.which_pair((1, 2.0))) == (1, 0)


@pytest.mark.parametrize("size", [0, 1, 8, 4096])
def test_loop_over_a_map_may_change_it(mod, size):
    items = {i: i for i in range(size)}
    assert mod.double_the_even(items) == {i: 2 * i for i in range(0, size, 2)}


def test_variant_is_returned_as_what_it_holds(mod):
    assert (mod.number_or_word(False), mod.number_or_word(True)) == (7, "seven")
    assert (mod.std_echo(3), mod.std_echo("a")) == (3, "a")


def test_variant_is_not_taken_for_a_grid(mod):
    assert (mod.is_list([1]), mod.is_list(1)) == (True, False)
    assert mod.is_list.signatures[0].parameters[0].type != EXTENT


def test_any_mapping_is_a_map(mod):
    for kind in (dict, OrderedDict, MappingProxyType):
        assert mod.block_for(kind({1: 32, 2: 64}), 2) == 64
    assert mod.is_map({}) and not mod.is_map([])


def test_map_keeps_its_order_and_its_types(mod):
    items = {"b": 1, 3: (2.5, None), None: {b"k": True}, 2**63: "a long piece of text"}
    assert list(mod.echo_map(items).items()) == list(items.items())
    assert mod.ranks({"x": np.ones((1, 1)), "y": np.ones(())}) == {"none": -1, "x": 2, "y": 0}
    assert list(mod.sorted({"b": [1], "a": []}).items()) == [("a", ()), ("b", (1,))]


def test_key_is_found_after_its_conversion(mod):
    assert [mod.find_double({2: 5, 0: 6}, key) for key in (2.0, -0.0, 3.0)] == [5, 6, -1]


KEYS = st.integers(-20, 20) | st.integers(-(2**63), 2**63 - 1)


@given(st.dictionaries(KEYS, st.integers(0, 9)), st.lists(st.tuples(KEYS, st.integers(-3, 9))))
def test_edits_match_a_dicts_and_leave_a_copy_alone(mod, items, steps):
    expected = dict(items)
    for key, value in steps:
        expected.pop(key, None) if value < 0 else expected.update({key: value})
    before, after = mod.edit(items, steps)
    assert (before, list(after.items())) == (items, list(expected.items()))


def endless():
    items = {}
    items[0] = items
    return items


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda m: m.scale_kind("a"), TypeError, r"scale must be float \| Tensor, got the str"),
        (lambda m: m.get_number("a"), TypeError, "the value must be int"),
        (lambda m: m.block_for([1], 1), TypeError, r"blocks must be dict\[int, int\], got a seq"),
        (lambda m: m.block_for({}, {}), TypeError, "key must be int, got a dict"),
        (lambda m: m.block_for({"a": 1}, 1), TypeError, "blocks's key must be int, got the str"),
        (lambda m: m.block_for({-1: 2**40}, 1), OverflowError, r"blocks\[-1\] is 1099511627776"),
        (lambda m: m.sorted({"k": [1, "a"]}), TypeError, r'items\["k"\]\[1\] must be int'),
        (lambda m: m.block_for({1: 2}, 3), KeyError, "the map has no key 3"),
        (lambda m: m.count_floats({1: 0, 1 + 1e-12: 0}), ValueError, "equal once they are conv"),
        (lambda m: m.echo_map(endless()), ValueError, "is nested more than 32 deep"),
        (lambda m: m.by_hand(), TypeError, r"^by_hand\(\): .*expected one argument"),
        (lambda m: m.by_hand(-1), RuntimeError, r"^by_hand\(\): negative$"),
    ],
)
def test_misfit_is_named(mod, call, kind, message):
    with pytest.raises(kind, match=message):
        call(mod)


def test_safe_call_macros_give_the_result(mod):
    assert mod.by_hand(4) == 8


def test_kernel_is_not_hidden_by_a_modules_method():
    names = ["get_function", "get_function_doc", "get_function_metadata", "implements_function"]
    source = "".join(f"int {name}() {{ return {i}; }}" for i, name in enumerate(names))
    module = tfk.load_inline("methods", source, functions=names)
    assert [getattr(module, name)() for name in names] == [0, 1, 2, 3]


def test_stubs_spell_maps_and_variants(mod):
    text = stub_text(mod)
    assert "tensors: _Mapping[str, _Tensor],\n) -> dict[str, int]" in text
    assert "scale: float | _Tensor," in text


def test_doc_macro_sets_the_docstring(mod):
    assert mod.block_for.__doc__ == mod.get_function_doc("block_for") == "The block size for a key."
    assert mod.which.__doc__ is None
