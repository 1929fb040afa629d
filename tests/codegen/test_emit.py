"""The generated code, through real compilers and the loader."""

import inspect
import math
from pathlib import Path

import numpy as np
import pytest

import tvm_ffi_kernels as tfk
from tests.optional_programs import HOST_COMPILERS

DECLARATIONS = Path(__file__).with_name("declarations.cc").read_text(encoding="utf-8")
NAMES = """nested versioned hidden internal trailing deduced tanh norm helped defaults branch made
    packed<int,int> closure scale<float> scale<int,3> width own late::leaning shadowed"""
OVERRIDE = 'From Python: "??/", \\0, é.\nSecond line.'


@pytest.fixture(
    scope="module", params=[*HOST_COMPILERS, pytest.param("nvcc", marks=pytest.mark.nvcc)]
)
def module(request):
    functions = {**dict.fromkeys(NAMES.split()), "overridden": OVERRIDE, "own_lambda": OVERRIDE}
    if request.param == "nvcc":
        return tfk.load_inline("declarations", cuda_sources=DECLARATIONS, functions=functions)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CXX", request.param)
        flags = ["-DTFK_HEADER_WARNINGS", "-Wall", "-Wextra", "-Werror", "-trigraphs"]
        return tfk.load_inline(
            "declarations", DECLARATIONS, functions=functions, extra_cflags=flags
        )


def shown(function):
    """The parameters as Python shows them: a name, or a name and its default."""
    return [
        p.name if p.default is p.empty else (p.name, p.default)
        for p in inspect.signature(function).parameters.values()
    ]


def test_each_form_of_declaration_is_callable(module):
    assert module.nested(1) == 6
    assert module.versioned() == 1
    assert module.hidden() == 2
    assert module.internal(0) == 3
    assert module.trailing(x=1) == 1.5
    assert module.deduced(x=2) == 4
    assert module.made(base=1) == 8
    assert module.branch() == 32
    assert module.leaning(count=3) == 3
    assert module.shadowed("abc") == 13


def test_function_is_told_from_others_of_its_name(module):
    assert module.tanh(x=1, y=2) == 3
    assert module.norm(x=1) == -1
    assert module.helped(x=2) == 4


def test_names_and_defaults_come_from_the_declaration(module):
    assert shown(module.nested) == ["x", ("step", 5)]
    assert shown(module.branch) == [("narrow", 32)]
    assert shown(module.own) == ["x", ("y", 9)]
    assert module.own(1) == 10
    (_, listed), *others = shown(module.defaults)
    assert list(listed) == [1, 2]
    assert others == [
        ("none", None),
        ("s", "a, b)"),
        ("sum", 3),
        ("called", 6),
        ("limit", math.inf),
    ]
    assert module.defaults() == 17
    assert module.defaults(sum=0, none=1) == 15


def test_unread_parameters_go_by_position(module):
    assert module.packed(1, 2, 3) == 6
    assert module.closure(1) == 9
    for function in module.packed, module.closure:
        kinds = {p.kind for p in inspect.signature(function).parameters.values()}
        assert kinds == {inspect.Parameter.POSITIONAL_ONLY}


def test_comments_and_overrides_arrive_as_text(module):
    assert '"Quoted", back\\slash\\n, 100%s, größe, 大小.\n\n  Indented.' in module.defaults.__doc__
    assert "Defined outside its namespace." in module.nested.__doc__
    assert "Exported by the source." in module.own.__doc__
    assert OVERRIDE in module.overridden.__doc__
    assert OVERRIDE in module.own_lambda.__doc__
    assert "From the comment." not in module.overridden.__doc__


def test_instances_and_overloads_are_one_function(module):
    assert module.scale(np.ones(1, np.float32)).tolist() == [4]
    assert module.scale(np.ones(1, np.int32)).tolist() == [6]
    assert [each.parameters[2].default for each in module.scale.signatures] == [2, 3]
    assert module.width(np.ones(2, np.float32)) == 8
    assert module.width(np.ones(2, np.float64)) == 16


def test_declarations_in_one_unit_describe_definitions_in_another(tmp_path):
    sources = {
        "shared.h": b"inline int shared(int x = 1) { return x; }",
        "api.cc": b"""\xef\xbb\xbf#include "shared.h"\r
            /// Caf\xe9.\r
            int64_t split(tvm::ffi::String text, int64_t more = 2);\r
            /// Written in C.\r
            extern "C" int in_c(int x, int y = 3);\r
            int first(int x = 4) { return x; }""",
        "impl.cc": b"""#include "shared.h"
            using namespace tvm::ffi;
            int64_t split(String text, const int64_t) { return text.size(); }
            int second(int x = 5) { return x; }  // with no line break""",
        "plain.c": b"""#include <tvm/ffi/c_api.h>
            int in_c(int x, int y) { return x * y; }
            __attribute__((visibility("default")))
            int __tvm_ffi_by_hand(void* self, const TVMFFIAny* args, int32_t n, TVMFFIAny* result) {
              result->type_index = kTVMFFIInt;
              result->v_int64 = n;
              return 0;
            }""",
    }
    for name, text in sources.items():
        (tmp_path / name).write_bytes(text)
    files = [tmp_path / name for name in sources if name != "shared.h"]
    module = tfk.load("units", files, ["shared", "split", "in_c", "first", "second", "by_hand"])
    assert shown(module.split) == ["text", ("more", 2)]
    assert "Caf\ufffd." in module.split.__doc__
    assert "Written in C." in module.in_c.__doc__
    assert module.split("abc") == 3
    assert (module.shared(), module.in_c(2), module.first(), module.second()) == (1, 6, 4, 5)
    assert module.by_hand(None, None) == 2


def test_macro_exports_are_described_without_functions():
    source = """
        namespace kernels {
        /// Adds.
        template <typename T, int N> T add(T x, T y = N) { return x + y; }
        TVM_FFI_DLL_EXPORT_TYPED_FUNC(plus, (add<int, 2>));
        }
        TVM_FFI_DLL_EXPORT_TYPED_FUNC(unnamed, [](int x) { return x; });

        constexpr int kSize = 3;
        int sized(int x = kSize) { return x; }
        TVM_FFI_DLL_EXPORT_TYPED_FUNC(sized, sized);
        namespace other { constexpr int kSize = 4; }
        using namespace other;
    """
    module = tfk.load_inline("macros", source, extra_cflags=["-std=c++17"])
    assert (module.unnamed(1), module.sized(2)) == (1, 2)
    assert shown(module.plus) == ["x", ("y", 2)]
    # `kSize` has become ambiguous, so only C++ itself can evaluate it.
    assert (module.sized(), shown(module.sized)) == (3, [("x", "<cannot be evaluated>")])
    assert "Adds." in module.plus.__doc__


@pytest.mark.nvcc
def test_template_in_both_sources_is_built_for_both_devices():
    head = 'template <typename T> void fill(Out<T, "n"> y, T value = 7)'
    module = tfk.load_inline(
        "both",
        cpp_sources=f"using namespace tfk::cpu; {head} {{ y(0) = value; }}",
        cuda_sources=f"""using namespace tfk::cuda;
            template <typename T> __global__ void fill(T* y) {{ *y = 1; }}
            {head} {{ fill<<<1, 1, 0, tfk::stream()>>>(y.data()); }}
            __host__ __device__ int either(int x) {{ return x; }}""",
        functions=["fill<float>", "fill<int>", "either"],
    )
    built = {(str(each.device), str(each.parameters[0].dtype)) for each in module.fill.signatures}
    assert built == {(d, t) for d in ("cpu", "cuda") for t in ("float32", "int32")}
    assert module.fill(np.zeros(1, np.int32)).tolist() == [7]
    assert module.either(x=2) == 2


@pytest.mark.nvcc
def test_kernel_with_no_attribute_is_exported_with_its_extents():
    source = "__global__ void __launch_bounds__(32) kernel(float* x) {}"
    kernel = tfk.load_inline("kernel", cuda_sources=source, functions="kernel").kernel
    assert list(kernel.__signature__.parameters) == ["x", "grid", "block", "shared_bytes"]


def test_overloaded_plain_function_is_refused():
    source = "int f(int x) { return 1; }\nint f(float x) { return 2; }"
    with pytest.raises(tfk.BuildError, match=r"f is overloaded \(.*:1 and .*:2\), but a call can"):
        tfk.load_inline("overloaded", source, functions="f")


def test_plain_function_defined_twice_is_refused(tmp_path):
    files = [tmp_path / "a.cc", tmp_path / "b.cc"]
    for value, file in enumerate(files):
        file.write_text(f"inline int f() {{ return {value}; }}")
    with pytest.raises(tfk.BuildError, match=r"f is defined in both a\.cc:1 and b\.cc:1"):
        tfk.load("twice", files, "f")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("void g() {\nvoid f() {}", r":2:\d+: error: a function-definition is not allowed"),
        ("\nvoid f() {", r":2:\d+: error: expected .*\}"),
        ("\nvoid f(int x int y) {}", r":2:\d+: error: expected"),
        ("int x = 1\nvoid f() {}", r":2:\d+: error: expected"),
        ("\nvod f() {}", r":2:\d+: error: .*vod"),
    ],
)
def test_syntax_error_is_reported_by_the_compiler(source, message, monkeypatch):
    monkeypatch.setenv("CXX", "g++")
    with pytest.raises(tfk.BuildError, match=message):
        tfk.load_inline("broken", source, functions="f")


@pytest.mark.parametrize("compiler", HOST_COMPILERS)
def test_directive_after_a_comment_is_read_as_the_compiler_reads_it(compiler, monkeypatch):
    monkeypatch.setenv("CXX", compiler)
    source = """/* Tile size.
        */ #define TILE 2
        /* math */ #include <math.h>
        #ifndef TILE
        int tile(int wrong = 1) { return wrong; }
        #else
        /// Right.
        int tile(int size = TILE) { return size; }
        #endif"""
    tile = tfk.load_inline("commented", source, functions="tile").tile
    assert (tile(), shown(tile), tile.__doc__) == (2, [("size", 2)], "Right.")
