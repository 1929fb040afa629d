"""Formulas in dims strings, and template arguments as sizes."""

import warnings

import numpy as np
import pytest

import tvm_ffi_kernels as tfk
from tests.extension.conftest import STRICT

SOURCE = r"""
using namespace tfk::cpu;

void split(In<float, "s h*d"> x, In<float, "d"> w, Out<float, "s h d"> y) {}
void concat(In<float, "a"> x, In<float, "b"> z, Out<float, "a+b"> y) {}
void qkv(In<float, "h*d+2*hk*d"> x, Out<float, "d"> y, int h, int hk) {}
void grouped(In<float, "hk*g d"> q, In<float, "hk d"> k, Out<float, "hk*g d"> y) {}
void groups(In<float, "hk*g"> q, In<float, "hk"> k, Out<float, "g"> y) {}
void quantise(In<float, "n k"> w, Out<float, "n k/group"> scales, int64_t group = 4) {}
void group_of(In<float, "n k/group"> scales, In<float, "n k"> w, Out<float, "group"> y) {}
void pack(In<float, "k"> x, Out<float, "(k+31)//32"> y) {}
void shrink(In<float, "n"> x, Out<float, "(n-m)//2+1"> y, int m) {}
void product(Out<float, "0 a*b"> y, int64_t a, int64_t b) {}
void unsolved(In<float, "a*b"> x, In<float, "a*b"> z, Out<float, "a*b"> y) {}
void tangled(In<float, "a*b"> x, In<float, "a+b"> z) {}
int literal(In<float, "4*8"> x) { return 32; }
int literal(In<float, "n"> x) { return 0; }

template <int D>
int head(In<float, "n D"> x, In<float, "n"> w) { return D; }
template <int D>
int heads(In<float, "h*D"> x, In<float, "h"> w) { return D; }
template <int D>
int only(In<float, "n D"> x, Out<float, "D"> y) { return D; }
template <int D>
int fast(In<float, "n D"> x) { return D; }
int fast(In<float, "n k"> x) { return 0; }
template <int D>
int blocks(In<float, "n"> x, Out<float, "n/D"> y) { return D; }
"""
FUNCTIONS = """split concat qkv grouped groups quantise group_of pack shrink product unsolved
tangled literal head<64> head<128> heads<64> heads<128> only<64> fast<64> fast blocks<8>"""


@pytest.fixture(scope="module")
def mod():
    """The library picks among its instances itself, as it does for a host other than ours."""
    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings():
        patch.setattr("tvm_ffi_kernels._runtime.templates.add_templates", lambda *_: None)
        warnings.filterwarnings("ignore", ".* can never be picked")  # Python now sees no sizes.
        return tfk.load_inline("sizes", SOURCE, functions=FUNCTIONS.split(), extra_cflags=STRICT)


def call(function, arguments):
    """A tuple is the shape of a tensor."""
    return function(*(np.zeros(x, "f") if isinstance(x, tuple) else x for x in arguments))


@pytest.mark.parametrize(
    ("name", "arguments", "shape"),
    [
        ("split", [(5, 12), (4,)], (5, 3, 4)),
        ("concat", [(2,), (3,)], (5,)),
        ("qkv", [(36,), None, 8, 2], (3,)),
        ("grouped", [(6, 4), (2, 4)], (6, 4)),
        ("grouped", [(0, 4), (0, 4)], (0, 4)),
        ("groups", [(6,), (2,)], (3,)),
        ("quantise", [(3, 8)], (3, 2)),
        ("quantise", [(3, 8), None, 8], (3, 1)),
        ("group_of", [(3, 2), (3, 64)], (32,)),
        ("pack", [(0,)], (0,)),
        ("pack", [(32,)], (1,)),
        ("pack", [(33,)], (2,)),
        ("shrink", [(2,), None, 3], (0,)),  # -1//2 is -1, as in Python.
        ("unsolved", [(7,), (7,)], (7,)),
    ],
)
def test_formulas_give_the_shape_of_an_output(mod, name, arguments, shape):
    assert call(mod[name], arguments).shape == shape


K = '"k" is 8 (from w, axis 1)'


@pytest.mark.parametrize(
    ("name", "arguments", "text"),
    [
        (
            "split",
            [(5, 13), (4,)],
            'x has shape (5, 13), but axis 1 must be h*d, and "d" is 4 (from w, axis 0)',
        ),
        (
            "concat",
            [(2,), (3,), (4,)],
            'y has shape (4,), but axis 0 must be a+b, and "a" is 2 (from x, axis 0), and "b" is 3 '
            "(from z, axis 0)",
        ),
        (
            "grouped",
            [(6, 4), (0, 4)],
            'q has shape (6, 4), but axis 0 must be hk*g, and "hk" is 0 (from k, axis 0)',
        ),
        (
            "quantise",
            [(3, 8), None, 3],
            f'scales cannot have shape "n k/group" when {K}, and "group" is 3 (from group); that '
            "leaves a remainder",
        ),
        (
            "quantise",
            [(3, 8), (3, 2), 0],
            f'scales has shape (3, 2), but axis 1 must be k/group, and {K}, and "group" is 0 (from '
            "group); that divides by zero",
        ),
        (
            "group_of",
            [(3, 3), (3, 8)],
            f"scales has shape (3, 3), but axis 1 must be k/group, and {K}",
        ),
        (
            "shrink",
            [(2,), None, 9],
            'y cannot have shape "(n-m)//2+1" when "n" is 2 (from x, axis 0), and "m" is 9 '
            "(from m)",
        ),
        (
            "product",
            [None, -2, -3],
            'y cannot have shape "0 a*b" when "a" is -2 (from a), and "b" is -3 (from b)',
        ),
        (
            "product",
            [None, 2**32, 2**32],
            'y cannot have shape "0 a*b" when "a" is 4294967296 (from a), and "b" is 4294967296 '
            "(from b)",
        ),
        ("unsolved", [(7,), (8,)], 'z has shape (8,), but "a*b" is 7 (from x, axis 0)'),
        (
            "tangled",
            [(6,), (5,)],
            '"a+b" of z cannot be checked against "a*b" of x, as no argument gives "a"; make it an '
            "integer parameter",
        ),
        (
            "head",
            [(3, 32), (3,)],
            'x has shape (3, 32), but "D" is 64 (a template argument); head is built for D=64, '
            "D=128",
        ),
        ("head", [(3, 128), (4,)], 'w has shape (4,), but "n" is 3 (from x, axis 0)'),
        ("head", [(3, 128), (3, 1)], 'w has shape (3, 1), but "n" needs 1 axis'),
        ("head", [(32,), (3,)], 'x has shape (32,), but "n D" needs 2 axes'),
    ],
)
def test_wrong_sizes_are_refused(mod, name, arguments, text):
    with pytest.raises(ValueError) as raised:
        call(mod[name], arguments)
    assert str(raised.value) == f"{name}(): {text}"


def test_zero_factor_leaves_the_other_unknown(mod):
    with pytest.raises(TypeError, match=r'y must be passed, .* gives the size of "g"$'):
        call(mod.groups, [(0,), (0,)])
    assert call(mod.groups, [(0,), (0,), (5,)]).shape == (5,)


def test_output_that_a_formula_gives_is_optional_in_the_signature(mod):
    for function in (mod.split, mod.qkv, mod.group_of, mod.unsolved):
        assert function.__signature__.parameters["y"].default is None


def test_formula_of_numbers_picks_an_overload(mod):
    assert [call(mod.literal, [(n,)]) for n in (32, 31)] == [32, 0]


def test_sizes_pick_an_instance(mod):
    assert [call(mod.head, [(3, d), (3,)]) for d in (128, 64)] == [128, 64]
    assert [call(mod.heads, [(256,), (h,)]) for h in (2, 4)] == [128, 64]


def test_only_instance_gives_way_to_an_overload_that_matches(mod):
    assert [call(mod.fast, [(3, d)]) for d in (64, 65)] == [64, 0]


def test_only_instance_warns_of_another_size(mod):
    assert call(mod.only, [(3, 64)])[1].shape == (64,)
    with pytest.warns(RuntimeWarning, match=r'only\(\): "D" is 5 \(from x, axis 1\), but .* is 64'):
        assert call(mod.only, [(3, 5)])[1].shape == (5,)


def test_template_argument_shapes_an_output(mod):
    assert call(mod.blocks, [(32,)])[1].shape == (4,)
