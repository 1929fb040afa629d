"""Which variables keep an instance from being built at the call. One build tries many of them."""

import re
from pathlib import Path

import numpy as np
import pytest

import tvm_ffi_kernels as tfk
from tests.helpers.files import write
from tests.helpers.processes import run
from tests.helpers.projects import compile_c

HERE = Path(__file__).parent
CLANG = pytest.mark.needs("clang++")
C_UNIT = """
int in_other_unit, unused_in_c;
static int static_in_c = 1;
int from_c(void) { return static_in_c; }
"""
ON_THE_HOST = """Cache<int>::value Memo::member Memo::operator<()::in_operator
    announce()::only_guarded behind_lambda behind_pointer behind_table behind_vtable const_vector
    counter größe helper<int>()::n in_default in_other_unit inline_variable memo next_seed()::state
    ns::anonymous ns::table per_thread pointer_to_const read_by_export seed set_by_export
    static_in_c static_per_thread"""
ON_A_DEVICE = """behind_pointer counter filled_by_host managed next_seed()::state ns::anonymous
    ns::table of_type<float> on_host only_copied_to only_on_newer settings()::values
    static_constant static_device"""


def named(function, **template_arguments):
    with pytest.raises(tfk.BuildError) as raised:
        function.specialize(**template_arguments)
    found = re.search(r"it uses (.*), and would have a copy of its own", str(raised.value))
    assert found, raised.value
    return found[1].split(", ")


@pytest.mark.parametrize(
    ("compiler", "options"),
    [
        ("g++", {"extra_cflags": ["-flto", "-Wall", "-Werror"], "openmp": True}),
        ("g++", {"extra_cflags": ["-O0", "-fcommon"]}),
        pytest.param("clang++", {"extra_cflags": ["-Werror"]}, marks=CLANG),
    ],
    ids=["g++", "g++ unoptimised", "clang++"],
)
def test_every_host_variable_is_named_and_no_constant(tmp_path, monkeypatch, compiler, options):
    monkeypatch.setenv("CXX", compiler)
    sources = [HERE / "host.cc", write(tmp_path / "unit.c", C_UNIT)]
    module = tfk.load("m", sources, "refused", **options)
    assert named(module.refused, T="int") == ON_THE_HOST.split()


@pytest.mark.nvcc
@pytest.mark.parametrize("flags", ["-lineinfo", "-dlto"])
def test_every_device_variable_is_named_and_no_constant(flags):
    module = tfk.load(
        "m", HERE / "device.cu", "refused", extra_cuda_cflags=flags, cuda_archs="8.0;9.0"
    )
    assert named(module.refused, T="float") == ON_A_DEVICE.split()


@pytest.mark.nvcc
def test_device_code_is_followed_into_other_units_and_linked_files(tmp_path):
    other = """#include <cassert>
    __device__ int used, unused;
    __device__ int get() { assert(used); return sin(double(used)); }"""
    own = """__device__ int get();
    void go();
    template <int N> __global__ void kernel(int* out) { *out = get(); }
    template <int N> void f() { kernel<N><<<1, 1>>>(nullptr), go(); }"""
    # It holds no PTX, so all its device variables count.
    linked = "__device__ int sum; __global__ void add() { ++sum; } void go() { add<<<1, 1>>>(); }"
    flags = ["-gencode=arch=compute_80,code=sm_80", "-Xcompiler=-fPIC,-ffunction-sections"]
    run("nvcc", *flags, "-c", write(tmp_path / "go.cu", linked), "-o", tmp_path / "go.o")
    sources = [write(tmp_path / "a.cu", other), write(tmp_path / "b.cu", own), tmp_path / "go.o"]
    module = tfk.load("m", sources, "f", extra_cuda_cflags="-rdc=true", cuda_archs="8.0")
    assert named(module.f, N=1) == ["sum", "used"]


def test_listed_instance_shares_the_variable_and_others_keep_their_own_statics():
    source = """
    static int step = 1;
    static void set_step(int value) { step = value; }
    const int table[] = {10, 20, 30};
    template <int N> int count() {
      static int calls;
      if constexpr (N < 2) return N * step;
      return table[++calls];
    }
    int through_the_module() { return count<3>(); }
    """
    module = tfk.load_inline("m", source, functions=["set_step", "count<1>", "count"])
    module.set_step(5)
    assert module.count(N=1) == 5
    assert named(module.count, N=-1) == ["step"]
    assert [module.count(N=2), module.count(N=2), module.count(N=4)] == [20, 30, 20]
    assert named(module.count, N=3) == ["count<3>()::calls"]


@CLANG
def test_variable_in_a_header_that_a_flag_includes_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", "clang++")
    flags = ["-include", write(tmp_path / "step.h", "static int step = 1;")]
    source = "template <int N> int f() { return N * step; }"
    assert named(tfk.load_inline("m", source, functions="f", extra_cflags=flags).f, N=1) == ["step"]


def test_name_too_long_to_demangle_is_still_told_apart():
    long = "Long" * 300
    source = f"""
    struct {long} {{}};
    template <class T> int helper() {{ static int n; return ++n; }}
    template <class T, class U = {long}> T f(tfk::cpu::In<T, "n"> x) {{
      static int calls;
      return ++calls + helper<U>();
    }}"""
    with pytest.raises(tfk.BuildError, match=r"it uses helper(<\w+>)?\(\)::n, and"):
        tfk.load_inline("m", source, functions="f").f(np.ones(1))


def test_linked_files_count_as_far_as_they_are_reached(tmp_path):
    def compiled(name, text, *flags):
        return compile_c(text, tmp_path / f"{name}.o", "-c", *flags)

    members = [
        compiled("first", "int second(void); int first(void) { return second(); }"),
        compiled("second", "int second(void) { static int in_archive; return ++in_archive; }"),
        compiled("unused", "int unused; int other(void) { return ++unused; }"),
        compiled("a_member_without_names", "static int n; int stripped(void) { return ++n; }"),
        compiled("lto", "int opaque(void) { return 1; }", "-flto"),
        compiled("pure", "const int t[] = {3, 4}; int pure(int i) { return t[i]; }"),
    ]
    run("strip", "--strip-unneeded", members[3])
    run("ar", "rcs", tmp_path / "libfat.a", *members)
    thin = compiled("thin", "int in_thin; int thin(void) { return in_thin; }")
    run("ar", "rcsT", "libthin.a", thin.name, cwd=tmp_path)
    loose = compiled("loose", "int in_object; int loose(void) { return in_object; }")
    source = """
    extern "C" int first(), other(), stripped(), opaque(), pure(int), thin(), loose();
    int of_the_module() { return other(); }
    template <int N> int f() {
      return N < 2 ? pure(N) : first() + stripped() + opaque() + thin() + loose();
    }
    """
    linked = [loose, tmp_path / "libthin.a", f"-L{tmp_path}", "-lfat"]
    f = tfk.load_inline("m", source, functions="f", extra_ldflags=linked).f
    assert f(N=1) == 4
    assert named(f, N=2) == [
        *("in_archive", "in_object", "in_thin"),
        "the variables of libfat.a(a_member_without_names.o)",
        "the variables of libfat.a(lto.o)",
    ]


@pytest.mark.parametrize(
    ("body", "name"),
    [("labelled", "other_name"), ("!dynamic_cast<Fast*>(base.get())", "typeinfo for Fast")],
)
def test_asm_label_and_cast_to_an_anonymous_type_are_refused(body, name):
    source = f"""#include <memory>
    int labelled asm("other_name");
    struct Base {{ virtual ~Base() = default; }};
    namespace {{ struct Fast : Base {{}}; }}
    template <int N> int64_t f(std::shared_ptr<Base> base) {{ return {body}; }}"""
    with pytest.raises(tfk.BuildError, match=f"it uses {name},"):
        tfk.load_inline("identity", source, functions=["f"]).f.specialize(N=1)
