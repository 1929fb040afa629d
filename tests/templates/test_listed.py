"""Sets of instances that `functions` has closed."""

import ctypes
import inspect
import warnings

import numpy as np
import pytest

import tvm_ffi_kernels as tfk


def ones(*shape):
    return np.ones(shape, np.float32)


def test_size_picks_among_listed_instances(mod):
    assert [mod.closed(ones(2, size)) for size in (128, 64, 128)] == [128, 64, 128]


def test_size_that_no_instance_has_is_refused(mod):
    with pytest.raises(ValueError) as error:
        mod.closed(ones(2, 32))
    assert str(error.value) == (
        "closed(): no instance is listed for x of shape (2, 32); closed has <D=64>, <D=128>. "
        'Add "closed" to `functions` to build others'
    )
    with pytest.raises(ValueError, match="no instance is listed for D=32; closed has <D=64>"):
        mod.closed.specialize(D=32)


def test_error_blames_the_argument_that_is_wrong_for_every_instance(mod):
    assert mod.with_weights(ones(1, 3), ones(1)) == 3
    with pytest.raises(ValueError, match=r'w has shape \(1, 1\), but "n" needs 1 axis'):
        mod.with_weights(ones(1, 3), ones(1, 1))
    with pytest.raises(TypeError, match=r"more\[0\] is float64 on cpu, .* takes more as float32"):
        mod.with_weights(ones(1, 3), ones(1), [np.ones(3)])


def test_mismatch_with_the_only_listed_size_warns(mod):
    assert mod.single(ones(4)) == 4
    with pytest.warns(RuntimeWarning, match="but the template argument of that name is 4"):
        assert mod.single(ones(6)) == 6
    with pytest.raises(ValueError, match="no instance is listed for D=4 and x of shape"):
        mod.single(ones(6), D=4)


def test_keyword_picks_among_listed_instances_and_the_default_wins_without_it(mod):
    assert [mod.flagged(ones(1), **each) for each in ({}, {"FLAG": True}, {"FLAG": 0})] == [0, 1, 0]
    assert list(inspect.signature(mod.flagged).parameters) == ["x", "FLAG"]
    assert list(inspect.signature(mod.closed).parameters) == ["x"]


def test_untyped_instances_need_their_keyword(mod):
    assert [mod.keyed(ones(1), N=each) for each in (2, 1)] == [2, 1]
    with pytest.raises(TypeError, match="no argument gives the template argument N"):
        mod.keyed(ones(1))


@pytest.mark.parametrize("name", ["keyed", "apply"])
def test_another_host_is_told_that_it_cannot_choose(mod, name):
    library = ctypes.CDLL(mod.__file__)
    assert library[f"__tvm_ffi_{name}"](None, None, 0, ctypes.create_string_buffer(16)) == -1
    table = library["__tfk_library"]
    table.restype = ctypes.POINTER(ctypes.c_void_p * 4)
    last_error = ctypes.CFUNCTYPE(ctypes.c_char_p)(table().contents[3])
    assert b"only tvm_ffi_kernels can choose an instance" in last_error()


MIXED = """
using namespace tfk::cpu;
static int calls = 0;
template <int D, bool FLAG = false> int count(In<float, "D"> x) { return D == 2 ? ++calls : FLAG; }
template <int D> int fast(In<float, "D"> x) { return D; }
int fast(In<float, "n"> x) { return -1; }
int peek() { return calls; }
"""


def test_listed_instance_serves_before_one_is_built():
    module = tfk.load_inline("mixed", MIXED, functions=["count<2, false>", "count", "peek"])
    assert (module.count(ones(2)), module.peek()) == (1, 1)
    assert not module.__tfk__.instances.loaded
    assert module.count(ones(3), FLAG=True) == 1


def test_instance_with_its_own_copy_of_a_global_is_refused_by_name():
    module = tfk.load_inline("mixed", MIXED, functions=["count", "peek"])
    with pytest.raises(tfk.BuildError, match=r"count<D=2> cannot be built: it uses calls, .* list"):
        module.count(ones(2))


def test_overload_that_fits_comes_before_a_lenient_mismatch():
    module = tfk.load_inline("mixed", MIXED, functions=["fast<4>", "fast"])
    assert [module.fast(ones(size)) for size in (4, 5)] == [4, -1]


def hidden(*parameters, template=""):
    source = "using namespace tfk::cpu;\n"
    source += "".join(f"{template} void f({each}) {{}}\n" for each in parameters)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        tfk.load_inline("hidden", source, functions="f")
    return [str(each.message) for each in caught]


def test_loading_warns_of_a_fast_overload_behind_a_generic_one():
    generic, fast = 'In<float, "n d", tfk::rows>', 'In<float, "n 64", tfk::aligned<16>>'
    assert hidden(generic, fast) == [
        'f(In<float32, "n 64", aligned<16>>) on cpu can never be picked: '
        'f(In<float32, "n d", rows>) on cpu comes first, and takes all that it does; put the more '
        "special one first"
    ]
    others = 'In<float, "n d", tfk::strided>', 'In<float, "n">', 'In<double, "n d">'
    assert hidden(fast, generic, *others, 'In<float, "n d">, float') == []


@pytest.mark.parametrize("dims", [("n*8", "n"), ("n", "n*8"), ("n n", "n k")])
def test_the_warning_does_not_blame_the_order_where_only_named_sizes_differ(dims):
    (warning,) = hidden(*(f'In<float, "{each}">' for each in dims))
    assert "; a size picks an overload only if it is a number or a template argument" in warning


def test_loading_warns_of_a_hidden_template():
    assert len(hidden('In<T, "... d">', 'In<T, "n 8">', template="template <class T>")) == 1
    assert hidden('In<T, "n D">', 'In<T, "n 8">', template="template <class T, int D = 1>") == []
