"""Templates whose instances are built at the call."""

import enum
import inspect
import sys

import numpy as np
import pytest
import torch

import tvm_ffi_kernels as tfk

X = np.array([[1, 2, 3]], np.float32)


def built(module):
    return len(module.__tfk__.instances.loaded)


def test_type_comes_from_the_dtype_and_size_from_the_shape(mod):
    assert mod.apply(X).tolist() == [[3, 4, 5]]
    result = mod.apply(np.ones((2, 1), np.int64), by=4)
    assert (result.dtype, result.tolist()) == (np.int64, [[5], [5]])


def test_keywords_and_defaults_give_the_rest(mod):
    mode = enum.Enum("Mode", {"add": 0, "multiply": 1})
    assert mod.apply(X, NEGATE=True).tolist() == [[-3, -4, -5]]
    for multiply in (1, mode.multiply, "kMultiply", np.int32(1)):
        assert mod.apply(X, M=multiply).tolist() == [[2, 4, 6]]
    assert mod.apply(X, NEGATE=None).tolist() == [[3, 4, 5]]


def test_passed_output_outranks_a_default(mod):
    y = np.zeros((1, 3))
    assert mod.apply(X, y) is y
    assert y.tolist() == [[3, 4, 5]]
    for spelling in (np.float64, np.dtype("float64"), torch.float64, "float64", "double"):
        assert mod.apply(X, O=spelling).dtype == np.float64


def test_arguments_that_equal_their_defaults_build_nothing_more(mod):
    mod.apply(X)
    count = built(mod)
    mod.apply(X, np.empty_like(X), NEGATE=False, M=0, T=torch.float32, D=3)
    assert built(mod) == count


def test_call_to_a_built_instance_runs_no_python(mod):
    calls = []
    mod.apply(X, O=np.float64)
    sys.setprofile(lambda frame, event, _: event == "call" and calls.append(frame))
    try:
        mod.apply(np.ones((7, 3), np.float32).view(), O=np.float64)
    finally:
        sys.setprofile(None)
    assert [each.f_code.co_name for each in calls if "kernels" in each.f_code.co_filename] == []


def test_dtypes_deduce_our_own_types_and_a_keyword_may_spell_another(mod):
    assert mod.type_of(np.zeros(1, np.int64), T="long long") == "long long"
    assert mod.type_of(np.zeros(1, np.int64)) == "int64_t"
    assert mod.type_of(torch.zeros(1, dtype=torch.float16)) == "f16"
    assert mod.type_of(np.zeros(1, np.complex64)) == "complex"


def test_size_is_solved_from_a_product(mod):
    for heads, expected in ((2, 3), (3, 2), (2, 3)):
        assert mod.groups(np.zeros((1, 6), np.float32), np.zeros(heads, np.float32)) == expected
    with pytest.raises(ValueError, match=r'axis 1 must be h\*G, and "h" is 4'):
        mod.groups(np.zeros((1, 6), np.float32), np.zeros(4, np.float32))


def test_template_with_no_tensor_takes_keywords(mod):
    assert mod.untyped(N=2) == 2 + 4 + 1
    assert mod.untyped(10, N=2, SMALL=7) == 2 + 4 + 7 + 10
    with pytest.raises(tfk.BuildError, match="out of range for its type"):
        mod.untyped(N=2, SMALL=256)


def test_layout_chooses_among_templates_and_only_the_chosen_is_built(mod):
    x = torch.zeros(8)
    count = built(mod)
    assert mod.laid_out(x) == "fast"
    assert built(mod) == count + 1
    assert [mod.laid_out(each) for each in (x[::2], x, x[1:])] == ["generic", "fast", "generic"]


def test_constraints_choose_among_templates(mod):
    assert mod.constrained(np.zeros(1)) == "floating"
    assert mod.constrained(np.zeros(1, np.int8)) == "signed"
    with pytest.raises(TypeError, match=r"kernels.cc:\d+ does not accept T=uint8; check its const"):
        mod.constrained(np.zeros(1, np.uint8))


def test_aliases_computed_types_and_a_prototypes_defaults(mod):
    result = mod.total(np.array([1, 2], np.int8))
    assert (result.dtype, result.item()) == (np.int64, 10)
    assert mod.total(np.array([1, 2], np.float32), start=0.5, TIMES=2).item() == 6.5


def test_failed_instance_shows_its_static_assert_and_leaves_the_function_usable(mod):
    with pytest.raises(tfk.BuildError) as error:
        mod.apply(np.zeros((1, 5), np.float32))
    assert str(error.value).startswith("apply<T=float32, D=5> cannot be built: ")
    assert 'static_assert(D != 5, "five is unlucky");' in str(error.value)
    assert mod.apply(X).tolist() == [[3, 4, 5]]


ODD = np.zeros((2, 9), np.float32)


@pytest.mark.parametrize(
    ("name", "args", "keywords", "kind", "message"),
    [
        ("apply", [], {}, TypeError, "x is missing; it must be Tensor"),
        ("apply", [3], {}, TypeError, "x must be a tensor, got int"),
        ("apply", [ODD[0]], {}, ValueError, 'x has shape (9,), but "n D" needs 2 axes'),
        ("apply", [ODD[:, ::-1]], {}, ValueError, "x is not contiguous"),
        ("apply", [ODD, None, "2"], {}, TypeError, "by must be float"),
        ("apply", [ODD, None, 1, 2], {}, TypeError, "takes 3 arguments, got 4"),
        ("apply", [ODD], {"D": 4}, ValueError, 'x has shape (2, 9), but "D" is 4 (a template'),
        ("apply", [ODD], {"T": "double"}, TypeError, "x is float32, but T is float64"),
        ("apply", [ODD], {"Q": 1}, TypeError, "there is no parameter Q; it has x, y, by, T, D, O,"),
        ("apply", [ODD], {"NEGATE": 2}, TypeError, "NEGATE must be a bool, got 2"),
        ("apply", [ODD], {"D": 9.0}, TypeError, "D must be an int, got 9.0"),
        ("apply", [ODD], {"D": [9]}, TypeError, "D must be an int, got list"),
        ("apply", [ODD], {"D": 2**70}, OverflowError, "D is 1180591620717411303424, which is out"),
        ("apply", [ODD], {"O": "float; int x"}, TypeError, "O must be a dtype or the C++ spelling"),
        ("apply", [ODD], {"M": "kAdd)"}, TypeError, "M must be an int, an enum or the name of"),
        ("untyped", [], {}, TypeError, "no argument gives the template argument N; pass N=..."),
        (
            "type_of",
            [np.zeros(1, np.uint16), np.zeros(1)],
            {},
            TypeError,
            "other is float64 on cpu, but x is uint16 on cpu; with that, type_of takes other as "
            "uint16 on cpu",
        ),
    ],
)
def test_call_that_no_instance_could_take_is_refused_without_a_build(
    mod, name, args, keywords, kind, message
):
    count = built(mod)
    with pytest.raises(kind) as error:
        mod[name](*args, **keywords)
    assert str(error.value).startswith(f"{name}(): {message}")
    assert built(mod) == count


def test_specialize_builds_at_once_only_if_nothing_is_left_open(mod):
    count = built(mod)
    negating = mod.apply.specialize(NEGATE=True)
    assert built(mod) == count
    pairs = negating.specialize(T=np.float64, D=2)
    assert built(mod) == count + 1
    assert pairs(np.ones((1, 2))).tolist() == [[-3, -3]]
    assert built(mod) == count + 1
    assert pairs is mod.apply.specialize(D=2, T="float64", NEGATE=True)
    assert repr(pairs).startswith("<kernel apply<D=2, NEGATE=True, T=float64>(x: ")
    with pytest.raises(TypeError, match="NEGATE is False, but specialize fixed it as True"):
        negating(X, NEGATE=False)
    with pytest.raises(TypeError, match="there is no template parameter by; it has T, D, O, NEG"):
        mod.apply.specialize(by=1)


def test_signature_ends_with_the_template_keywords(mod):
    assert str(inspect.signature(mod.apply)) == (
        '(x: In[T, "n D"], y: Out[O, "n D"] = None, by: float = 2.0, *, T: dtype = ..., '
        "D: int = ..., O: dtype = T, NEGATE: bool = False, M: int | str = Mode::kAdd) -> Tensor"
    )
    assert mod.apply.__doc__ == "Adds or multiplies."


def test_star_exports_only_templates_with_a_typed_parameter():
    source = """
    using namespace tfk::cpu;
    template <class T> T helper(T x) { return x; }
    template <class T> static int hidden(In<T, "n"> x) { return 0; }
    template <class T> int with_pointer(In<T, "n"> x, float* out) { return 0; }
    template <class T> requires (sizeof(T) > 1) using Wide = In<T, "n">;
    template <class T> int unreadable(Wide<T> x) { return 0; }
    template <class T> int size_of(In<T, "n"> x) { return helper(int(sizeof(T))); }
    int size_of(In<float, "n"> x) { return -1; }
    """
    module = tfk.load_inline("star", source, functions="*")
    assert module.__all__ == ["size_of"]
    assert [module.size_of(np.zeros(1, each)) for each in (np.float32, np.int16)] == [-1, 2]


def test_benchmark_checks_a_template(mod):
    report = tfk.benchmark(
        mod.apply,
        reference=lambda x: x + 2,
        make_args=lambda n: (np.ones((n, 3), np.float32),),
        sizes=[4],
    )
    assert [row.size for row in report.rows] == [4]
    with pytest.raises(AssertionError, match="y "):
        tfk.benchmark(mod.apply, lambda x: x, lambda n: (np.ones((n, 3), np.float32),), [4])


def test_template_that_cannot_stand_in_for_its_plain_namesake_is_a_helper():
    source = """using namespace tfk::cpu;
    template <class T> int64_t raw(In<T, "n"> x, int64_t k) { return k; }
    int64_t raw(In<float, "n"> x, double k) { return raw<float>(x, int64_t(k * 100)); }
    template <class T> int64_t named(In<T, "n"> from, float* scratch) { return 1; }
    int64_t named(In<float, "n"> x) { return named<float>(x, nullptr); }
    struct Traits { using type = float; };
    template <class T> using Vector = In<typename T::type, "n">;
    template <class T> int64_t aliased(Vector<T> x) { return 2; }
    int64_t aliased(In<float, "n"> x) { return aliased<Traits>(x); }"""
    module = tfk.load_inline("helpers", source, functions=["raw", "named", "aliased"])
    assert (module.raw(X[0], 1), module.named(x=X[0]), module.aliased(X[0])) == (100, 1, 2)
    assert list(inspect.signature(module.raw).parameters) == ["x", "k"]


def test_default_that_later_code_shadows_keeps_its_meaning_or_is_asked_for():
    source = """constexpr int kWidth = 1;
    namespace inner {
    template <int N = kWidth, bool B = false> int64_t f() { return N; }
    constexpr int kWidth = 2;
    }"""
    module = tfk.load_inline("shadowed", source, functions=["f"])
    assert (module.f(N=2), module.f()) == (2, 1)
    with pytest.raises(tfk.BuildError, match="pass N too"):
        module.f(B=True)


def test_two_spellings_of_one_instance_share_its_statics():
    source = """using real = float; struct float4 {};
    template <class é = float> int64_t count() { static int n = 0; return ++n; }"""
    count = tfk.load_inline("spellings", source, functions=["count"]).count
    assert [count(), count(é="real"), count(), count(é="float4")] == [1, 2, 3, 1]
