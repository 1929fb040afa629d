import pytest

from .support import declaration, parameters, scan


@pytest.mark.parametrize(
    ("declared", "names"),
    [
        ("", []),
        ("void", []),
        ("void*", [""]),
        ("int, const T&, unsigned, long long, unsigned __int128, double _Complex", [""] * 6),
        ("unsigned n, long long m, typename T::type k, struct S* s", ["n", "m", "k", "s"]),
        ('In<float, "a, b"> x, Optional<Out<T, "n", aligned<16>>> y', ["x", "y"]),
        ("const float* __restrict__ p, T&& r, T const& c, int* const q", ["p", "r", "c", "q"]),
        ("int a[3], int (&b)[2], void (*c)(int inner), void (*)(int inner)", ["a", "b", "c", ""]),
        ("[[maybe_unused]] int a, int b __attribute__((unused))", ["a", "b"]),
        ("int a /* , int b */, // int c,\n int /* d */", ["a", ""]),
        ("float größe, int lambda", ["größe", "lambda"]),
    ],
)
def test_parameter_names(declared, names):
    assert parameters(declaration(f"void f({declared});")) == [(name, None) for name in names]


@pytest.mark.parametrize(
    "default",
    [
        *("1e-6f", "-1", "{}", "{1, 2}", "T{1, {2}}", "g(1, 2)", "g<int, 2>(3)", "A<B, C>::value"),
        *("1 < 2", "sizeof(int) * 2", "1'000", "','", "a ? b : c", "(1, 2)", "a == b"),
        *('"a, b) { // c"', '"a" "b"', 'R"(x, "y")"', '"é"'),
        "[](int a, int b) { return a < b; }(1, 2)",
    ],
)
def test_default_is_copied_whole(default):
    found = declaration(f"void f(T x = {default}, int y = 7) {{}}")
    assert parameters(found) == [("x", default), ("y", "7")]


def test_unnamed_parameter_may_have_a_default():
    found = declaration("void f(int = 1, const char* = nullptr, const T& = {}, int x = 2);")
    assert parameters(found) == [("", "1"), ("", "nullptr"), ("", "{}"), ("x", "2")]
    assert found["prototype"]["parameters"][1]["text"] == "const char*"


@pytest.mark.parametrize(
    ("source", "result"),
    [
        ("static inline const char* const* f(int x) {}", "const char* const*"),
        ("constexpr unsigned long f(int x) noexcept(true) {}", "unsigned long"),
        ('extern "C" [[nodiscard]] T const& f(int x);', "const T &"),
        ("auto f(int x) noexcept -> Tuple<int, decltype(x)> {}", "Tuple<int, decltype(x)>"),
        ("auto f(int x) {}", None),
        ("decltype(auto) f(int x) {}", None),
        ('__attribute__((target("avx2"))) int (f)(int x) {}', "int"),
        ("__host__ __device__ __inline__ float f(int x) {}", "float"),
        ("int f(int x) try { } catch (...) { }", "int"),
        ("int g(int y), f(int x);", "int"),
        ("#define MAKE(name) int name(int x) {}\nMAKE(f)", "int"),
    ],
)
def test_result_type(source, result):
    found = declaration(source)
    assert found["kind"] == "host"
    assert parameters(found) == [("x", None)]
    spelled = found["prototype"]["result"]
    assert (spelled and spelled.replace(" ", "")) == (result and result.replace(" ", ""))


@pytest.mark.parametrize(
    ("header", "fewest", "most"),
    [
        ("template <typename T>", 1, 1),
        ("template <class T, int N = 4, enable_if_t<A<T>::v, int> = 0>", 1, 3),
        ("template <template <class> class C, class... Rest>", 1, None),
        ("template <auto V = S{1, 2}>", 0, 1),
        ("template <class T> requires requires(T t) { t + t; }", 1, 1),
    ],
)
def test_template_header(header, fewest, most):
    template = declaration(f"{header} void f(int x) {{}}")["template"]
    spelled = header.removeprefix("template ").partition(" requires")[0]
    assert template["parameters"].replace(" tfk_parameter_2", "") == spelled
    assert (template["fewest"], template["most"]) == (fewest, most)


def test_template_arguments_are_counted():
    unit = scan("", "f<>", "f<a<b, c>, (1, 2), 3>")
    assert unit["argument_counts"] == {"": 0, "a<b, c>, (1, 2), 3": 3}


@pytest.mark.parametrize(
    "source", ["template <class... T> void f(int a, T... rest) {}", "void f(int @ a) {}"]
)
def test_unreadable_parameters_give_no_names(source):
    found = declaration(source)
    assert (found["kind"], found["has_body"], found["prototype"]) == ("host", True, None)
