"""A default is what a C++ caller gets, and belongs to the template that C++ picks."""

from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

import tvm_ffi_kernels as tfk
from tests.optional_programs import HOST_COMPILERS
from tvm_ffi_kernels._codegen import defaults

from .support import declaration, scan

SOURCE = Path(__file__).with_name("defaults.cc").read_text()
CHANGED_LATER = [
    "hidden",
    "listed",
    "braced",
    "used",
    "unnamed",
    "overloaded",
    "by_operator",
    "by_pointer",
    "by_using_enum",
    "swapped",
]
OTHERS = """defined_later temporaries viewed counted sized swapped<1,2> renamed<1>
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


def is_copied(before, default, after):
    """`after` is in the function's namespace, unless it closes that."""
    source = f"{before}\nnamespace ops {{ int f(int x = {default});\n{after}\n}}"
    return declaration(source)["prototype"]["parameters"][0]["may_copy"]


NUMBER = "constexpr int N = 1;"
CLASS = "namespace a { struct U {}; int operator+(U, double); } a::U u;"
PICK = "int pick(double);"


@pytest.mark.parametrize(
    ("before", "default", "after"),
    [
        (NUMBER, "N", "int (*N)();"),
        (NUMBER, "N", "int (N) = 2;"),
        (NUMBER, "N", "extern int (&N)[2];"),
        (NUMBER, "N", "int a = 0, (*(N))[2];"),
        (NUMBER, "N", "typedef int (*N)();"),
        (NUMBER, "N", "auto [a, N] = pair;"),
        (NUMBER, "N", "static union { int N; float b; };"),
        (NUMBER, "N", "static enum { N } e;"),
        (NUMBER, "N", "using a::N, a::M;"),
        (NUMBER, "N", "namespace N { int a; }"),
        (NUMBER + "enum class E { N };", "N", "using enum E;"),
        (NUMBER + "enum class E { N }; using F = E;", "N", "using enum F;"),
        ("struct N {};", "sizeof(N)", "} int N; namespace {"),
        (CLASS, "u + 0", "int operator+(a::U, int);"),
        (CLASS, "u + 0", "} namespace a { int operator+(U, int);"),
        (CLASS, "u + 0", "using b::operator+;"),
        (CLASS + "namespace b { int operator+(a::U, int); }", "u + 0", "using namespace b;"),
        (CLASS, "u != 0", "bool operator==(a::U, int);"),
        (CLASS, "u < 0", "int operator<=>(a::U, int);"),
        ("enum E { A, B };", "A | B", "int operator|(E, E);"),
        ('int operator""_k(const char*);', "1_k", 'int operator""_k(unsigned long long);'),
        (CLASS + "int pick(a::U, double);", "pick(u, 0)", "} namespace a { int pick(U, int);"),
        (PICK + "namespace b {} using namespace b;", "pick(0)", "} namespace b { int pick(int);"),
        (
            f"namespace b {{ {PICK} }} namespace c = b;",
            "c::pick(0)",
            "} namespace b { int pick(int);",
        ),
        (PICK + "int pick(int, int);", "pick(0)", "} int pick(int, int = 0); namespace {"),
        ("int pick(auto);", "pick(0)", "} int pick(Whole auto); namespace {"),
        (
            "template <class T> int pick(T);",
            "pick(0)",
            "} template <Whole T> int pick(T); namespace {",
        ),
        ("int toupper(double);", "toupper(0)", "}\n#include <ctype.h>\nnamespace {"),
        (
            "#include <numeric>\nint gcd(long, long);",
            "gcd(2, 4)",
            "} using namespace std; namespace {",
        ),
    ],
)
def test_default_that_later_code_may_change_is_not_copied(before, default, after):
    assert is_copied(before, default, "")
    assert not is_copied(before, default, after)


@pytest.mark.parametrize(
    ("before", "default", "after"),
    [
        (NUMBER, "N", "int a(N); int b[N]; int c = (N); void g(int (*N)(), int d = N);"),
        (NUMBER + "enum class E { M };", "N", "using enum E;"),
        ("enum class E { N };", "int(E::N)", "using enum E;"),
        (NUMBER, "-N * sizeof(V) + int64_t(1)", "V operator*(V, V); V operator-(V);"),
        ("", "std::numeric_limits<int>::max() / 2", "V operator/(V, V);"),
        (CLASS, "u + 0", "int operator-(a::U, int); V V::operator+(V) { return {}; }"),
        (CLASS, "u + 0", "} namespace a { int operator+(U, double) { return 1; }"),
        (PICK + "namespace b { int c; }", "pick(0)", "} namespace b { int pick(int);"),
        ("int size();", "size()", "}\n#include <vector>\nnamespace {"),
        (
            "int next_seed();",
            "next_seed()",
            "}\n#include <vector>\nusing namespace std; namespace {",
        ),
    ],
)
def test_default_that_later_code_cannot_change_is_copied(before, default, after):
    assert is_copied(before, default, after)


def test_each_statement_is_read_a_few_times_however_many_defaults_there_are(monkeypatch):
    reads = Mock(wraps=defaults.split_attributes)
    monkeypatch.setattr(defaults, "split_attributes", reads)

    def count(functions):
        reads.reset_mock()
        scan(
            "".join(
                f"enum E{i} {{ A{i} }}; int operator+(E{i}, E{i}); int f(E{i}, int = A{i} + 1);"
                for i in range(functions)
            ),
            "f",
        )
        return reads.call_count

    assert 0 < count(40) <= 4 * count(10)
