"""A default is what a C++ caller gets, and belongs to the template that C++ picks."""

from pathlib import Path

import numpy as np
import pytest

import tvm_ffi_kernels as tfk
from tests.optional_programs import HOST_COMPILERS

SOURCE = Path(__file__).with_name("defaults.cc").read_text()
CHANGED_LATER = ["hidden", "listed", "braced", "used", "unnamed", "overloaded", "swapped"]
OTHERS = """by_operator defined_later temporaries viewed counted sized swapped<1,2> renamed<1>
    by_concept<float> by_concept<uint8_t> by_concept<int> by_clause<float> by_clause<double>
    by_enable_if<float> by_count<float> by_count<int>"""


@pytest.fixture(
    scope="module", params=[*HOST_COMPILERS, pytest.param("nvcc", marks=pytest.mark.nvcc)]
)
def module(request):
    functions = CHANGED_LATER[:-1] + OTHERS.split()
    if request.param == "nvcc":
        return tfk.load_inline("defaults", cuda_sources=SOURCE, functions=functions)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CXX", request.param)
        flags = ["-O0", "-Wall", "-Wextra", "-Werror", "-Wno-unused-const-variable"]
        return tfk.load_inline("defaults", SOURCE, functions=functions, extra_cflags=flags)


@pytest.mark.parametrize("name", CHANGED_LATER)
def test_later_declaration_does_not_change_a_default(module, name):
    assert (module[name](), module[name](5), module[name](5, y=10)) == (1, 5, 15)
    with pytest.raises(TypeError, match=rf"{name}\(\): x must be passed in this call, as a later"):
        module[name](y=10)


def test_template_parameters_may_be_renamed(module):
    assert (module.renamed(), module.renamed(y=10)) == (1, 11)


def test_later_operator_does_not_change_a_default(module):
    assert module.by_operator() == 1


def test_later_definition_leaves_a_default_usable_anywhere(module):
    assert module.defined_later(y=10) == 11


def test_temporaries_live_until_the_result_is_read(module):
    assert module.temporaries() == 7
    assert (module.viewed(), module.viewed(second=True)) == ("a" * 40, "b" * 40)


def test_default_is_evaluated_once_for_each_call(module):
    first = module.counted()
    assert [module.counted(), module.counted(0), module.counted()] == [first + 1, 0, first + 2]


def test_default_that_names_a_size_is_checked(module):
    assert module.sized(np.ones(3, np.float32)).tolist() == [2, 2, 2]
    with pytest.raises(ValueError, match='"n" is 3'):
        module.sized(np.ones(4, np.float32))


@pytest.mark.parametrize(
    ("name", "dtype", "size", "expected"),
    [
        ("by_concept", "float32", 3, 31),
        ("by_concept", "uint8", 2, 22),
        ("by_concept", "int32", 1, 13),
        ("by_clause", "float32", 4, 4),
        ("by_clause", "float64", 8, 8),
    ],
)
def test_constrained_template_keeps_its_defaults_and_sizes(module, name, dtype, size, expected):
    assert module[name](np.ones(size, dtype)) == expected
    with pytest.raises(ValueError, match='"n" is 99'):
        module[name](np.ones(size, dtype), n=99)


def test_constrained_template_keeps_its_names_and_comment(module):
    names = [each.parameters[2].name for each in module.by_concept.signatures]
    assert (names, module.by_concept.__doc__) == (
        ["floats", "integers", "signed_ones"],
        "Of floats.",
    )
    assert (module.by_enable_if(), module.by_enable_if(x=3.5)) == (2, 3)


def test_constrained_templates_may_differ_in_their_parameters(module):
    assert [module.by_count(np.ones(1, dtype)) for dtype in ("float32", "int32")] == [5, 6]


def test_instance_that_no_template_accepts_is_an_error():
    with pytest.raises(tfk.BuildError, match="no template by_clause accepts <char>"):
        tfk.load_inline("defaults", SOURCE, functions=["by_clause<float>", "by_clause<char>"])
