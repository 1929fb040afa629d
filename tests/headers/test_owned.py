"""tfk::empty and tfk::zeros on the CPU."""

import gc
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import tvm_ffi_kernels as tfk
from tests.headers.test_headers import compile_only

FUNCTIONS = """positives table total assorted maybe one_for_each churn views_of_temporaries squares
    own_names"""
X = np.array([1, -2, 3], np.float32)


@pytest.fixture(scope="module")
def mod(load):
    return load(Path(__file__).with_name("owned.cc"), FUNCTIONS.split(), openmp=True)


@pytest.fixture(params=["numpy", "torch", "jax.numpy"])
def x(request):
    return pytest.importorskip(request.param).asarray(X)


def test_result_is_a_tensor_of_the_callers_framework(mod, x):
    places, values = mod.positives(x)
    gc.collect()
    assert type(places) is type(values) is type(x)
    assert (places.tolist(), values.tolist()) == ([0, 2], [1, 3])


def test_result_may_have_no_items_or_no_axes(mod, x):
    assert [tuple(each.shape) for each in mod.positives(x * 0)] == [(0,), (0,)]
    assert (tuple(mod.total(x).shape), float(mod.total(x))) == ((), 2)


def test_zeros_clears_memory_that_was_used_before(mod):
    for _ in range(3):
        table = mod.table(X, 2, 3)
        assert (table.dtype, table.tolist()) == (np.int32, [[0, 0, 0], [0, 0, 0]])
        table[:] = 7
        del table


def test_results_go_in_tuples_and_optionals_and_before_outputs(mod):
    (mask, halves, seven), y = mod.assorted(X)
    assert mask.tolist() == [[[False, False, False], [False, False, True]]]
    assert (halves.dtype.name, halves.tolist(), seven) == ("bfloat16", [0, 0], 7)
    assert y.tolist() == X.tolist()
    assert (mod.maybe(X, False), mod.maybe(X, True).tolist()) == (None, [0, 0])


def test_item_of_a_list_gives_the_device(mod):
    assert mod.one_for_each([X, X[1:]]).tolist() == [0, 0]


def test_export_gives_the_dtype_rank_and_device_of_a_result(mod):
    assert [mod[name]._exports[0].result for name in ("table", "positives", "maybe")] == [
        "Tensor[int32, 2, cpu]",
        "tuple[Tensor[int32, 1, cpu], Tensor[float32, 1, cpu]]",
        "Tensor[float32, 1, cpu] | None",
    ]
    assert mod.positives.signatures[0].result == "tuple[Tensor, Tensor]"


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        ((-1, 0), r"\(-1, 0\), but a size cannot be negative"),
        ((2, 2**64 - 1), r"\(2, -1\), but a size cannot be negative"),
        ((2**32, 2**32), r"\(4294967296, 4294967296\), whose product overflows"),
    ],
)
def test_impossible_sizes_are_refused(mod, sizes, message):
    with pytest.raises(ValueError, match=rf"^table\(\): tfk::zeros was given the sizes {message}"):
        mod.table(X, *sizes)


@pytest.mark.parametrize(("rounds", "size"), [(50, 1 << 20), (5000, 1 << 10)])
def test_scratch_in_a_loop_does_not_pile_up(mod, rounds, size):
    tracemalloc.start()
    try:
        assert mod.churn(X, rounds, size) == rounds * (rounds + 1) // 2
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert size < peak < 3 * size + (1 << 16)


def test_scratch_in_a_loop_keeps_its_values(mod, x):
    assert mod.churn(x, 100, 1 << 16) == 5050


def test_view_of_a_temporary_lasts_as_long_as_the_call(mod, x):
    assert mod.views_of_temporaries(x) == (0, 1, 2, 3, 4, 5)


def test_each_thread_of_a_loop_may_have_scratch(mod):
    x = np.arange(100, dtype=np.float32)
    assert mod.squares(x).tolist() == (x * x).tolist()


def test_program_keeps_its_own_functions_named_empty_and_zeros(mod):
    assert mod.own_names(X) == 1116


def test_program_that_uses_neither_may_have_globals_of_those_names():
    source = """using namespace tfk;
    struct Owned { int count; } zeros = {2}, empty = {3};
    int sum(int more = N) { return zeros.count + empty.count + Owned{more}.count; }"""
    assert tfk.load_inline("globals", source, functions="sum", defines={"N": 4}).sum() == 9


def test_headers_that_are_added_on_demand_ignore_macros_of_single_letters():
    source = """auto fill(tfk::cpu::In<float, "n"> x, std::shared_ptr<int> = nullptr) {
      float tile[N];
      auto y = tfk::empty<float>(x, {N});
      tfk::load_tile(tile, x, {0}, T), tfk::store_tile(y, {0}, tile);
      return y;
    }"""
    mod = tfk.load_inline("letters", source, functions="fill", defines={"N": 4, "T": 7, "O": 0})
    assert mod.fill(X).tolist() == [1, -2, 3, 7]


def test_misuse_is_a_compile_error_that_says_why():
    source = """#include <tfk/tfk.h>
    #include <tfk/owned.h>
    void untyped(tvm::ffi::TensorView x) { tfk::empty<float>(x, {1}); }
    void fraction(tfk::cpu::In<float, "n"> x) { tfk::zeros<float>(x, {0.5}); }
    void parameter(tfk::Owned<float, 1, kDLCPU>) {}
    TVM_FFI_DLL_EXPORT_TYPED_FUNC(parameter, parameter);"""
    stderr = compile_only(source, "-std=c++20", "-DTFK_PREBUILT_SUPPORT").stderr
    assert "the first argument of empty and zeros gives the device" in stderr
    assert "no matching function for call to" in stderr
    assert "an Owned is only a result; a parameter is an In, Out or InOut" in stderr


@pytest.mark.parametrize(
    "opening", ["#include <tfk/owned.h>", "using namespace tfk;"], ids=["included", "opened"]
)
def test_a_sources_own_empty_and_zeros_are_the_ones_called(opening):
    source = f"""{opening}
    struct Size {{ Size(int64_t) {{}} }};
    template <class T> T empty(tfk::Span<const float, 1>, Size) {{ return 7; }}
    template <class T, class Like> T zeros(const Like&, Size) {{ return 30; }}
    int f(tfk::cpu::In<float, "n"> x) {{ return empty<int>(x, {{1}}) + zeros<int>(x, {{1}}); }}
    """
    assert tfk.load_inline("own_makers", source, functions="f").f(X) == 37
