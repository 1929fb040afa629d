import subprocess

import pytest

from tvm_ffi_kernels._codegen.std_headers import _NAMES, leaned_on, unused_parts
from tvm_ffi_kernels._codegen.text import UserText

from .support import scan


@pytest.mark.parametrize(
    ("source", "headers"),
    [
        ("void f(float* vector, int string, int max);", []),
        ('// std::vector\nauto s = "std::string";', []),
        ("cuda::std::tuple<int> a; mystd::vector<int> b; std::nullptr_t c;", []),
        ("std::vector<::std::string> a;", ["string", "vector"]),
        ("#define V std::vector<int>\nV a;", ["vector"]),
        ("#if 0\nstd::vector<int> a;\n#endif", []),
        ("int a = std::max(1, 2);", ["algorithm"]),
        ("void f() { check() << std::setw(2); }", ["iomanip", "ostream"]),
        ("using std::vector;", ["vector"]),
        ("using namespace std; vector<int> a; string b;", ["string", "vector"]),
        ("using namespace std; int f(int count, T x) { return x.size() + count; }", []),
        ("#include <cmath>\nfloat a = std::max(std::sqrt(2.f), 1.f);", []),
        ("#include <cmath>\nint a = std::max({1, 2, 3});", ["algorithm"]),
    ],
)
def test_source_pays_for_what_it_names(source, headers):
    assert scan(source)["std_headers"] == headers


@pytest.mark.parametrize(
    ("source", "files", "headers"),
    [
        ("auto p = std::make_shared<int>();", "tfk.h", ["memory", "tfk/handle.h"]),
        ("void f(PlanPointer);", "tfk.h shared_ptr.h", ["tfk/handle.h"]),
        ("void f(PlanPointer);", "tvm_ffi.h shared_ptr.h", []),
        ("auto f(X x) { return zeros <int>(x, {}); }", "", ["tfk/owned.h"]),
        ("template <class T> V<T> zeros(X x); auto v = zeros<int>(x);", "tfk.h", []),
        ("template <class T> struct Owned {}; Owned<int> a;", "tfk.h", []),
        ("template <class T> T zeros(X); auto v = tfk::zeros<int>(x);", "tfk.h", ["tfk/owned.h"]),
        ("struct S { bool empty(); }; auto v = empty<int>(x, {});", "tfk.h", ["tfk/owned.h"]),
        ("int zeros; bool few = zeros < 2;", "tfk.h", []),
        ("using tfk::empty;", "tfk.h", ["tfk/owned.h"]),
        ("int zeros, nonzeros; bool b = v.empty() || nonzeros < 2;", "tfk.h", []),
    ],
)
def test_source_pays_for_handles_and_scratch_only_if_it_may_use_them(source, files, headers):
    text = UserText(source.encode())
    text.other_files = set(files.encode().split())
    assert leaned_on(text) == headers


@pytest.mark.parametrize(
    ("source", "files", "headers"),
    [
        ("void f(tvm::ffi::Function g);", "", "function"),
        ("using tvm::ffi::Map, tvm::ffi::Variant;", "", "map variant"),
        ("namespace t = tvm::ffi; t::TypedFunction<int()> f;", "", "function"),
        ("using namespace tvm::ffi; Map<int, int> m;", "", "map"),
        ("namespace tvm { namespace ffi { ObjectPtr<A> a; } }", "", "registered"),
        ("Map<int, int> m; Function f; Eigen::Map<X> x;", "", ""),
        ("using namespace tvm::ffi; Eigen::Map<X> x; int MyMap = a.Map;", "", ""),
        ("using namespace tvm::ffi; struct Map : Base {}; enum class Variant {};", "", ""),
        ("using namespace tvm::ffi; template <class Function> void f(Function);", "", ""),
        ("using namespace tvm::ffi; typedef void (*Function)(int);", "", ""),
        ("std::function<void()> f; std::map<int, int> m; std::variant<int> v;", "", ""),
        ("std::function<void()> f; std::variant<int> v;", "stl.h", "function std_variant"),
        ("std::unordered_map<int, int> m; std::tuple<int> t;", "stl.h", "map"),
    ],
)
def test_source_pays_for_a_rarer_part_of_tvm_ffi_only_if_it_means_ours(source, files, headers):
    text = UserText(source.encode())
    text.other_files = set(files.encode().split())
    ours = [each.rpartition("/")[2].removesuffix(".h") for each in leaned_on(text) if "/" in each]
    assert ours == headers.split()


def test_rarer_part_is_found_in_the_users_system_header():
    text = b'# 1 "unit"\n# 1 "/a.h" 1 3\nusing F = tvm::ffi::Function;\n# 1 "unit" 2\nF f;'
    assert "tfk/detail/function.h" in leaned_on(UserText(text))


@pytest.mark.parametrize("header", _NAMES)
def test_header_declares_its_names(header):
    names = set(_NAMES[header].split())
    if header == "ostream":
        names -= set(_NAMES["iomanip"].split())
    source = f"#include <{header}>\n" + "".join(f"using std::{name};" for name in sorted(names))
    command = ["g++", "-std=c++20", "-fsyntax-only", "-x", "c++", "-"]
    result = subprocess.run(command, input=source, capture_output=True, text=True)
    assert result.stderr == ""


@pytest.mark.parametrize(
    ("source", "system_header", "unused"),
    [
        ("void f(int x);", "", "TYPED TENSOR"),
        ("void f(tvm::ffi::TensorView x) { ::tfk::detail::Thrower() & m; }", "", "TYPED"),
        ("void f(DLTensor* x);", "", "TYPED"),
        ("using namespace tfk::cpu; // tvm", "", "TENSOR"),
        ("tfk::detail::SmallFloat<5, 10, false> x;", "", "TENSOR"),
        ('void f(In<float, "n"> x, TensorView y);', "", ""),
        ("void f(Half x);", "using Half = tfk::f16;", "TENSOR"),
        ("void f(View x);", "typedef DLTensor* View;", "TYPED"),
        ("void f(int x);", "int not_tfk, tvms;", "TYPED TENSOR"),
    ],
)
def test_part_of_the_prelude_is_skipped_only_if_nothing_can_reach_it(source, system_header, unused):
    headers = {"/tvm/tfk/tfk.h": "namespace tfk {} namespace tvm {}", "/tvm/a.h": system_header}
    text = "".join(f'# 1 "{at}" 1 3\n{each}\n# 1 "unit" 2\n' for at, each in headers.items())
    expected = [f"TFK_WITHOUT_{part}" for part in unused.split()]
    assert unused_parts(UserText(f'# 1 "unit"\n{text}{source}'.encode())) == expected
