import pytest

from tvm_ffi_kernels import BuildError, _codegen

from .support import bindings, parameters, preprocess


def roles(found):
    """Each binding's unit and line, and whether it is exported or only describes."""
    return [(b.unit, b.declaration["line"], b.implements) for b in found]


def exported(name, function):
    """What the export macro leaves in the text."""
    return f'int __tvm_ffi_{name}() {{ return ::tfk::detail::Exported("{name}", {function}); }}'


@pytest.mark.parametrize(
    ("source", "function", "line"),
    [
        ("namespace a::b {\nvoid f() {} }", "f", 2),
        ("namespace detail { void f() {} }\nvoid f() {}", "f", 2),
        ("namespace a { void f() {} }\nnamespace b { void f() {} }", "b::f", 2),
        ("namespace a::b { void f() {} }\nnamespace b { void f() {} }", "b::f", 2),
        ("namespace a { void f() {} }\nvoid f() {}", "::f", 2),
        ("namespace a { void f() {} }\nnamespace b { void f() {} } using namespace b;", "f", 2),
        ("namespace a { void f() {} }\nnamespace b { void f() {} } using b::f;", "f", 2),
        ("namespace a::inline v1 {\nvoid f() {} }", "a::f", 2),
        ("__global__ void f(float*) {}\nvoid f(T x) {}", "f", 2),
        ("template <class T> void f(T*) {}\nvoid f(T x) {}", "f", 2),
        ("void f(T x) {}\ntemplate <class T> void f(T*) {}", "f<int>", 2),
        ("template <class T> void f(T) {}\ntemplate <class T, int N> void f() {}", "f<int, 2>", 2),
        ("\nvoid f(auto x) {}", "f<int>", 2),
        ("\nvoid f[int x] {}", "f", 2),
        ("\nconstexpr auto f = &g<float>;", "f", 2),
    ],
)
def test_entry_picks_one_function(source, function, line):
    assert roles(bindings(source, function)) == [(0, line, True)]


def test_declarations_merge_into_the_definition():
    source = "/// Doc.\nvoid f(T a, T b, T c = 3);\nvoid f(T, T = 2, T);\nvoid f(T x, T, T z) {}"
    (found,) = bindings(source, "f")
    assert parameters(found.declaration) == [("x", None), ("b", "2"), ("z", "3")]
    assert found.declaration["doc"] == "Doc."


def test_merging_never_repeats_a_name():
    (found,) = bindings("void f(T a, T b);\nvoid f(T, T a) {}", "f")
    assert parameters(found.declaration) == [("", None), ("a", None)]


@pytest.mark.parametrize(
    ("sources", "expected"),
    [
        (["void f(T x = 1);", "void f(T x) {}"], [(1, 1, True), (0, 1, False)]),
        (["void f(a::T x = 1);\nvoid f(T x) {}"], [(0, 2, True), (0, 1, False)]),
        (["void f(T x);", "void f(T x = 1);"], [(0, 1, True), (1, 1, False)]),
        (["void f(A x);\nvoid f(B x);\nvoid f(A x) {}"], [(0, 3, True)]),
        (["void f(A x, A y);\nvoid f(A x) {}"], [(0, 2, True)]),
        (["void f(T x);", "static void f(T x) {}"], [(1, 1, True)]),
        (["void f(cpu::In<T> x) {}", "void f(cuda::In<T> x) {}"], [(0, 1, True), (1, 1, True)]),
    ],
)
def test_definitions_are_exported_and_declarations_describe_them(sources, expected):
    assert roles(bindings(sources, "f")) == expected


def test_instance_comes_from_each_unit_that_defines_it():
    template = "template <class T> void f(In<T> x)"
    found = bindings([template + " {}"] * 2, "f<int>", "f<float>")
    assert [(b.unit, b.arguments) for b in found] == [
        *((0, "int"), (1, "int")),
        *((0, "float"), (1, "float")),
    ]
    specialized = template + ";\ntemplate <> void f<int>(In<int> x) {}"
    found = bindings([specialized, template + " {}"], "f<int>", "f<float>")
    assert [(b.unit, b.arguments) for b in found if b.implements] == [
        *((0, "int"), (1, "int")),
        (1, "float"),
    ]


def test_definition_in_a_shared_header_is_exported_once(tmp_path):
    (tmp_path / "f.h").write_text("inline int f(int x) { return x; }")
    (found,) = bindings(['#include "f.h"'] * 2, "f", flags=[f"-I{tmp_path}"])
    assert found.unless_typed is None


def test_function_listed_twice_is_exported_once():
    assert len(bindings("namespace a { void f() {} }", "f", "a::f", "f")) == 1


def test_name_that_the_source_exports_is_only_described():
    source = "void g(int x) {}\n" + exported("f", "g") + "\nint __tvm_ffi_h() {}"
    assert [(b.name, b.implements) for b in bindings(source, "f", "h")] == [("f", False)]


def test_other_units_complete_a_macro_export():
    declared, defined = "void f(A x);" + exported("f", "f"), "void f(A x) {}" + exported("f", "f")
    assert roles(bindings([declared, "void f(A x) {}"], "f")) == [(1, 1, False), (0, 1, False)]
    assert roles(bindings([defined, "void f(B x) {}"], "f")) == [(1, 1, True), (0, 1, False)]


def test_name_that_a_c_unit_exports_needs_no_code():
    exports = [("f", None)]
    unit = _codegen.scan(preprocess("int f(int x) {} int __tvm_ffi_f() {}"), exports, {}, is_c=True)
    assert _codegen.export_code([unit], ["f.c"], exports) == [""]


@pytest.mark.parametrize(
    ("source", "lines"),
    [
        ("template <class T, int N>\nvoid g(T x) {}" + exported("f", "(g<int, 2>)"), [2]),
        ("void g(int x) {}\nnamespace a { void g(int y) {}" + exported("f", "&g") + "}", [2]),
        ("void g(int x) {}" + exported("f", "[](int y) { g(y); }"), []),
        ("void g(int x) {}" + exported("f", "g") + "void g(float x) {}", []),
        ("void g(int @ x) {}" + exported("f", "g"), []),
        ("struct S { static void g(int x); }; void g(int y);" + exported("f", "S::g"), []),
    ],
)
def test_macro_export_is_described_only_when_certain(source, lines):
    assert roles(bindings(source)) == [(0, line, False) for line in lines]


@pytest.mark.parametrize(
    ("source", "function", "message"),
    [
        (
            "void add_one() {} void other() {}",
            "addone",
            'no function named "addone" in first.cc; did you mean "add_one"?',
        ),
        (
            "namespace a { void f() {} }",
            "b::f",
            'no function named "b::f" in first.cc; did you mean "a::f"?',
        ),
        (
            "struct S { void f(); };",
            "f",
            'no function named "f" in first.cc; it must be declared outside any class, in a C++ '
            "or CUDA source or a header of your own",
        ),
        (
            "template <class... T>\n__global__ void f(T... x) {}",
            "f<float>",
            "f<float> (first.cc:2) is a kernel whose parameters are `auto` or `...`, or could not "
            "be read; export a host function that launches it",
        ),
        (
            "static __device__ int f(int x) {}",
            "f",
            "f (first.cc:1) is a __device__ function, which only runs on the GPU; export a "
            "__global__ function that calls it",
        ),
        (
            "template <typename... T> void f(T... x) {}",
            "f",
            "f (first.cc:1) is a template <typename... T> that cannot be built at the call, as its "
            "parameters are `auto` or `...`, or could not be read; name each instance to export, "
            'as in "f<>"',
        ),
        (
            "template <class T, int N> void f(T x) {}",
            "f<float>",
            "f<float> does not match the parameters of f (first.cc:1): template <class T, int N>",
        ),
        (
            "void f() {}",
            "f<float>",
            'f (first.cc:1) is not a template; export it as "f", not "f<float>"',
        ),
        (
            "namespace a { void f() {} }\nnamespace b { void f() {} }",
            "f",
            'f is in several namespaces; name it as "a::f" (first.cc:1) or "b::f" (first.cc:2)',
        ),
    ],
)
def test_entry_that_cannot_be_exported_says_why(source, function, message):
    with pytest.raises(BuildError) as error:
        bindings(source, function)
    assert str(error.value) == message
