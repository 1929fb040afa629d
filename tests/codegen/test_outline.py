import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tvm_ffi_kernels import BuildError, _codegen

from .support import declaration, scan


@pytest.mark.parametrize(
    ("source", "scope"),
    [
        ("namespace a { namespace b { void f(); } }", ["a", "b"]),
        ("namespace a::b { void f(); }", ["a", "b"]),
        ("namespace a::inline v1 { void f(); }", ["a", "inline v1"]),
        ("inline namespace v1 { namespace { void f(); } }", ["inline v1", ""]),
        ("inline namespace { void f(); }", ["inline "]),
        ('namespace a __attribute__((visibility("default"))) { void f(); }', ["a"]),
        ("namespace [[deprecated]] a { void f(); }", ["a"]),
        ('namespace a { extern "C" { void f(); } }', ["a"]),
        ('extern "C" { } namespace a { } namespace b = a; void f();', []),
        ("namespace a::b { } namespace a { void b::f() {} }", ["a", "b"]),
        ("namespace a { inline namespace v1 { } } void ::a::v1::f() {}", ["a", "inline v1"]),
        ("namespace a { this is not C++ @ ; void f(); }", ["a"]),
    ],
)
def test_function_is_placed_in_its_namespace(source, scope):
    found = declaration(source)["scope"]
    assert ["inline " * space["inline"] + space["name"] for space in found] == scope


@pytest.mark.parametrize(
    "source",
    [
        "struct S { void f(int x); friend void f(S); }; void S::f(int x) {}",
        "template <class T> struct S { void f(); }; template <class T> void S<T>::f() {}",
        "void g() { void f(int); f(1); }",
        "void g(int f); void h(int f = 1, int (*k)(int f) = 0); int y = f(1);",
        "struct S { S(int); int a, f; }; S::S(int x) : a{x}, f(x) {}",
        "void f(double) = delete; void ff(); void f2(); void _f();",
    ],
)
def test_members_locals_and_uses_are_no_declarations(source):
    unit = scan(source, "f")
    assert unit["well_formed"]
    assert unit["declarations"] == []


@pytest.mark.parametrize(
    "source",
    ["void f() {", "void f() {}}", "void f(int x {}", "void f int x) {}", "namespace a {", "int x"],
)
def test_unfinished_source_is_left_to_the_compiler(source):
    scans = [scan(source, "f"), scan("void g() {}", "f")]
    assert _codegen.export_code(scans, ["a", "b"], [("f", None)]) == ["", ""]


WORDS = """f f f a void int template namespace using extern inline requires try auto __tvm_ffi_f
    ( ) ( ) () { } {} [ ] [[ ]] < > , ; ; = :: * & ... -> ' " "C" /* __attribute__ \xff"""
PHRASES = ["void f(", "/// x\n", '\n# 1 "a" 1\n', '\n# 1 "a" 2\n', 'tfk::detail::Exported("f", f)']
TOKENS = [*WORDS.split(), *PHRASES]


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(TOKENS), max_size=14), st.sampled_from(["f", "a::f", "f<int>"]))
def test_any_text_gives_code_or_a_build_error(tokens, function):
    exports = [(function, None)]
    unit = _codegen.scan(" ".join([*tokens, ";"]).encode("latin-1"), exports, {})
    try:
        (code,) = _codegen.export_code([unit], ["unit"], exports)
    except BuildError as error:
        assert "f" in str(error)
    else:
        assert "TFK_DETAIL_ENTRY(f)" in code or not unit["well_formed"] or unit["own_exports"]
