import collections
import gc
import itertools
from contextlib import nullcontext

import ml_dtypes
import numpy as np
import pytest

import tvm_ffi_kernels as tfk
from tests.helpers.processes import attempt, python
from tvm_ffi_kernels._benchmark import timing
from tvm_ffi_kernels._benchmark.report import Report, Row, time_text

SOURCE = r"""
using namespace tfk::cpu;
using tvm::ffi::Array;
using tvm::ffi::TensorView;

template <class T>
void scale(In<T, "n", tfk::strided> x, Out<T, "n"> y, double by = 2, int skip = -1) {
  for (int64_t i = 0; i < x.size(0); ++i) if (i != skip) y(i) = T(float(x(i)) * float(by));
}
void positive(In<float, "n"> x, Out<bool, "n"> y, int skip) {
  for (int64_t i = 0; i < x.size(0); ++i) if (i != skip) y(i) = x(i) > 0;
}
void add(Out<float, "n"> sum, In<float, "n"> a, In<float, "n"> b) {
  for (int64_t i = 0; i < a.size(0); ++i) sum(i) = a(i) + b(i);
}
void late(In<float, "n"> x, int skip = 1, Out<float, "n"> y = {}) {
  for (int64_t i = 0; i < x.size(0); ++i) if (i != skip) y(i) = x(i);
}
void head(In<float, "n"> x, Out<float, "_"> y) {
  for (int64_t i = 0; i < y.size(0); ++i) y(i) = x(i);
}
float split(In<float, "n"> x, Out<float, "n"> same, Out<float, "n"> negated) {
  float sum = 0;
  for (int64_t i = 0; i < x.size(0); ++i) same(i) = x(i), negated(i) = -x(i), sum += x(i);
  return sum;
}
void halve(InOut<float, "n"> x) {
  for (int64_t i = 0; i < x.size(0); ++i) x(i) /= 2;
}
void put(InOut<float, "slots n"> cache, In<float, "n"> row, int slot) {
  for (int64_t i = 0; i < row.size(0); ++i) cache(slot, i) = row(i);
}
void copies(Array<In<float, "n">> xs, Array<Out<float, "n">> ys, int skip = -1) {
  for (int k = 0; k < int(xs.size()); ++k) {
    for (int64_t i = 0; i < ys[k].size(0); ++i) if (k != skip) ys[k](i) = xs[k](i);
  }
}
int heads(Array<In<float, "n">> xs, Array<Out<float, "_">> ys, Out<float, ""> first) {
  for (size_t k = 0; k < xs.size(); ++k) ys[k](0) = xs[k](0);
  first() = xs[0](0);
  return 5;
}
void pack(In<float, "n*2"> x, Out<tfk::f4_e2m1fn_x2, "n"> y, int skip) {
  for (int64_t i = 0; i < y.size(0); ++i) if (i != skip) y(i) = {x(2 * i), x(2 * i + 1)};
}
void swap_pairs(InOut<tfk::f4_e2m1fn_x2, "n"> x) {
  for (int64_t i = 0; i < x.size(0); ++i) x(i) = {x(i)[1], x(i)[0]};
}
void plain(TensorView x, TensorView y, int skip, bool accumulate) {
  auto *from = static_cast<float*>(x.data_ptr()), *to = static_cast<float*>(y.data_ptr());
  for (int64_t i = 0; i < x.size(0); ++i) if (i != skip) to[i] = from[i] + (accumulate ? to[i] : 0);
}
"""
INSTANCES = [f"scale<{name}>" for name in ("float", "tfk::bf16", "int64_t")]


@pytest.fixture(scope="module")
def mod():
    functions = [*INSTANCES, "positive", "add", "late", "head", "split", "halve", "plain"]
    functions += ["copies", "heads", "pack", "swap_pairs", "put"]
    return tfk.load_inline("benchmarked", SOURCE, functions=functions)


@pytest.fixture(autouse=True)
def brief_timing(monkeypatch):
    monkeypatch.setattr(timing, "_WARM_UP_S", 0)
    monkeypatch.setattr(timing, "_ROUND_S", 0)


def ramp(n):
    return np.arange(1, n + 1, dtype=np.float32)


def fault(fn, reference, *arguments, **tolerances):
    with pytest.raises(AssertionError) as raised:
        tfk.benchmark(fn, reference, lambda _: arguments, [8], **tolerances)
    return str(raised.value)


def passes(fn, reference, *arguments, **tolerances):
    (row,) = tfk.benchmark(fn, reference, lambda _: arguments, [8], **tolerances).rows
    return row


def test_a_row_for_each_size_counts_inputs_and_results(mod):
    report = tfk.benchmark(mod.scale, lambda x: x * 2, ramp, (n for n in (10, 0, 1000)))
    assert [(row.size, row.bytes) for row in report.rows] == [(10, 80), (0, 0), (1000, 8000)]
    assert all(row.seconds > 0 and row.reference_seconds > 0 for row in report.rows)


def test_a_small_write_into_a_large_array_counts_as_small(mod):
    def put(cache, row, slot):
        cache[slot] = row

    for reference in put, None:
        row = passes(mod.put, reference, np.zeros((4096, 128), np.float32), ramp(128), 9)
        assert row.bytes == 3 * 512


def test_flops_and_bytes_are_given_by_size(mod):
    report = tfk.benchmark(mod.scale, None, ramp, [10], flops=lambda n: 3 * n, bytes=lambda n: n)
    (row,) = report.rows
    assert (row.flops, row.bytes) == (30, 10)
    assert row.gflop_per_s == pytest.approx(30 / row.seconds / 1e9)


def test_with_no_reference_it_says_that_nothing_was_checked(mod):
    report = tfk.benchmark(mod.halve, make_args=ramp, sizes=[8])
    assert (report.rows[0].bytes, report.rows[0].speedup) == (64, None)
    title, header, _ = str(report).split("\n")
    assert title == "halve (CPU, wall clock); with no reference, nothing was checked"
    assert header.split() == ["Size", "Time", "GB/s"]


def test_several_kernels_are_each_checked_and_timed(mod):
    kernels = {"ours": mod.scale, "sum": lambda x: x + x}
    report = tfk.benchmark(kernels, lambda x: x * 2, ramp, [4, 8])
    assert [(row.size, row.name) for row in report.rows] == [*itertools.product([4, 8], kernels)]
    assert str(report).split("\n")[1].split()[:3] == ["Size", "Kernel", "Time"]
    wrong = {**kernels, "same": np.copy}
    assert fault(wrong, lambda x: x * 2, ramp(8)).startswith("same at size 8: the result differs")


def test_each_item_of_an_out_list_is_checked_and_poisoned(mod):
    xs = [ramp(2), ramp(3)]
    assert passes(mod.copies, lambda xs: [x.copy() for x in xs], xs).bytes == 40
    assert passes(mod.copies, lambda xs: [xs[0].copy()], xs[:1]).bytes == 16
    assert "ys[1] differs" in fault(mod.copies, lambda xs: [+xs[0], -xs[1]], xs)
    assert "ys[1] is not written in 3 of 3" in fault(mod.copies, lambda xs, skip: xs, xs, 1)


def test_an_out_list_may_be_passed(mod):
    xs, ys = [ramp(2), ramp(3)], [ramp(2), ramp(3)]
    assert passes(mod.copies, lambda xs, ys: xs, xs, ys).bytes == 40
    assert "ys[0] is not written" in fault(mod.copies, lambda xs, ys, skip: xs, xs, ys, 0)


def test_the_reference_shapes_an_out_list_among_other_results(mod):
    xs = [ramp(2), -ramp(3)]
    passes(mod.heads, lambda xs: (5, [x[:1] for x in xs], xs[0][0, ...]), xs)
    assert "ys[1] differs" in fault(mod.heads, lambda xs: (5, [xs[0][:1]] * 2, xs[0][0, ...]), xs)


def test_packed_fp4_is_compared_by_its_values(mod):
    torch = pytest.importorskip("torch")

    def packed(*pairs):
        return torch.tensor(pairs, dtype=torch.uint8).view(torch.float4_e2m1fn_x2)

    x = torch.tensor([0.5, -6, 4, 4])
    assert passes(mod.pack, lambda x, skip: packed(0xF1, 0x66), x, -1).bytes == 18
    passes(mod.pack, lambda x, skip: x, x, -1)
    assert "first at [1]: -6.0, not 6.0" in fault(mod.pack, lambda x, _: packed(0x71, 0x66), x, -1)
    assert "y is not written in 2 of 4" in fault(mod.pack, lambda x, skip: x, x, 1)
    passes(mod.swap_pairs, lambda x: packed(0x1F), packed(0xF1))


def test_a_wrong_result_says_where_and_by_how_much(mod):
    assert fault(mod.scale, lambda x: np.where(x < 7, x * 2, 0), ramp(8)) == (
        "scale at size 8: y differs from the reference in 2 of 8 elements, first at [6]: "
        "14.0, not 0.0 (rtol=0.0001, atol=0.0007)"
    )


@pytest.mark.parametrize(
    ("value", "dtype"),
    [(0, "float32"), (np.nan, "float32"), (64, "float32"), (113, "int64"), (64, "int64")],
)
def test_an_unwritten_element_shows_even_if_a_poison_is_its_answer(mod, value, dtype):
    message = fault(mod.scale, lambda x, by, skip: x, np.full(8, value, dtype), 1, 5)
    assert message == "scale at size 8: y is not written in 1 of 8 elements, first at [5]"


@pytest.mark.parametrize("sign", [1, -1])
def test_an_unwritten_bool_shows(mod, sign):
    assert "not written" in fault(mod.positive, lambda x, skip: x > 0, sign * ramp(8), 2)


@pytest.mark.parametrize("framework", ["torch", "jax.numpy"])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_other_frameworks_are_checked_and_poisoned(mod, framework, dtype):
    package = pytest.importorskip(framework)
    x = package.asarray(ramp(8).tolist(), dtype=getattr(package, dtype))
    assert passes(mod.scale, lambda x: x * 2, x).bytes == 16 * x.itemsize
    assert "not written in 1 of 8" in fault(mod.scale, lambda x, by, skip: x * by, x, 2, 3)


def test_outputs_may_be_anywhere_among_the_parameters(mod):
    passes(mod.add, np.add, ramp(8), ramp(8))
    assert "y is not written" in fault(mod.late, lambda x: x, ramp(8))


def test_an_output_that_must_be_passed_is_shaped_like_the_references(mod):
    assert passes(mod.head, lambda x: x[:3].astype(float), ramp(8)).bytes == 4 * (8 + 3)


def test_an_output_among_the_arguments_is_poisoned(mod):
    def reference(x, y, by, skip):
        return np.multiply(x, by, out=y)

    assert passes(mod.scale, reference, ramp(8), ramp(8), 2, -1).bytes == 64
    assert "y is not written" in fault(mod.scale, reference, ramp(8), 2 * ramp(8), 2, 0)


def test_several_results_are_matched_in_order(mod):
    passes(mod.split, lambda x: (x.sum(), x, -x), ramp(8))
    passes(mod.split, lambda x: (None, x, None), ramp(8))
    assert "negated differs" in fault(mod.split, lambda x: (x.sum(), x, x), ramp(8))
    assert "result 1 differs" in fault(mod.split, lambda x: (0.0, x, -x), ramp(8))
    assert "returns 3 values" in fault(mod.split, lambda x: x, ramp(8))


@pytest.mark.parametrize("reference", [lambda x: x / 2, lambda x: np.divide(x, 2, out=x)])
def test_an_update_in_place_is_checked_and_undone(mod, reference):
    x = ramp(8)
    assert passes(mod.halve, reference, x).bytes == 64
    assert x.tolist() == ramp(8).tolist()
    assert "x differs" in fault(mod.halve, lambda x: reference(reference(x)), x)


def test_every_timed_update_starts_from_the_same_values():
    seen = set()

    def sort(x):
        seen.add(tuple(x))
        x.sort()

    passes(sort, np.ndarray.sort, np.array([3, 1, 2]))
    assert seen == {(3, 1, 2)}


COPIES = [lambda x, y, *_: x + 0, lambda x, y, *_: np.copyto(y, x), lambda x, y, *_: np.abs(x, y)]


@pytest.mark.parametrize("reference", COPIES)
@pytest.mark.parametrize("stale", [0, 1], ids=["zeros", "the answer"])
def test_a_plain_functions_output_is_found_and_poisoned(mod, reference, stale):
    x = ramp(8) - 1
    passes(mod.plain, reference, x, x * stale, -1, False)
    assert "y is not written" in fault(mod.plain, reference, x, x * stale, 0, False)


def test_an_argument_that_the_reference_reads_is_not_poisoned(mod):
    passes(mod.plain, lambda x, y, *_: x + y, ramp(8), ramp(8), -1, True)


def test_a_kernel_that_spoils_an_input_fails():
    assert "argument 1 differs" in fault(lambda x: np.negative(x, x) * -1, np.copy, ramp(8))


def test_doing_nothing_is_no_pass():
    assert "anything that can be compared" in fault(lambda x: None, lambda x: None, ramp(8))
    assert "returns 0 values" in fault(lambda x: None, np.negative, ramp(8))
    assert "returns 0 values" in fault(lambda x: None, np.negative, np.broadcast_to(1, 8))


def test_a_wrong_shape_is_not_broadcast():
    assert "has shape (1,)" in fault(lambda x: x[:1], np.copy, np.ones(8))


def test_strides_are_kept_and_a_broadcast_counts_once(mod):
    x = np.broadcast_to(np.float32(1), 8)
    assert passes(mod.scale, lambda x: x * 2, x).bytes == 4 + 32


@pytest.mark.parametrize(
    ("dtype", "near", "far"),
    [
        (np.float64, 1e-12, 1e-8),
        (np.complex64, 1e-6, 1e-3),
        (np.float32, 1e-6, 1e-3),
        (np.float16, 1e-3, 1e-2),
        (ml_dtypes.bfloat16, 8e-3, 6e-2),
        (ml_dtypes.float8_e4m3fn, 0.125, 0.5),
    ],
)
def test_the_tolerance_suits_the_dtype(dtype, near, far):
    passes(lambda x: (x + near).astype(dtype), np.copy, np.ones(8))
    assert "differs" in fault(lambda x: (x + far).astype(dtype), np.copy, np.ones(8))


def test_zeros_do_not_pass_for_tiny_values_nor_beside_a_huge_one():
    assert "8 of 8" in fault(np.zeros_like, np.copy, ramp(8) * 1e-9)
    masked = np.array([1, 2, -1e30], np.float32)
    assert "2 of 3" in fault(lambda x: np.minimum(x, 0), np.copy, masked)


def test_integers_are_compared_exactly():
    assert "differs" in fault(lambda x: x + 1, np.copy, np.array([2**60]))


def test_nan_and_infinity_agree_only_with_themselves():
    x = np.array([np.nan, np.inf, 1])
    passes(np.copy, np.copy, x)
    assert "2 of 3" in fault(np.nan_to_num, np.copy, x)


def test_given_tolerances_win():
    passes(lambda x: x + 0.5, np.copy, ramp(8), atol=0.6)
    passes(lambda x: x * 1.1, np.copy, ramp(8), rtol=0.2, atol=0)
    assert "rtol=0," in fault(lambda x: x + 1e-6, np.copy, ramp(8), rtol=0)


def test_times_are_medians_without_the_warm_up(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(timing, "perf_counter", lambda: now[0])

    def taking(*seconds):
        steps = itertools.cycle(seconds)
        return lambda: now.append(now.pop() + next(steps))

    calls = [taking(100, 1, 50, 2, 3, 1), taking(7)]
    assert timing.median_times(timing.clock_for(()), calls, reset=taking(1000)) == [2, 7]
    assert gc.isenabled()


def test_a_race_drops_a_loser_early_but_not_for_one_disturbance(monkeypatch):
    now, counts = [0.0], collections.Counter()
    monkeypatch.setattr(timing, "perf_counter", lambda: now[0])

    def taking(first, later):
        def call():
            counts[later] += 1
            now[0] += later if counts[later] > 1 else first

        return call

    calls = [taking(2, 2), taking(99, 1), taking(50, 50)]
    raced = timing.race(timing.clock_for(()), calls, None, lambda: None)
    assert [each.seconds for each in raced] == [2, 1, 50] and raced[1] < raced[0] < raced[2]
    assert counts == {1: len(timing._HEATS), 2: 3, 50: 2}


def test_events_enclose_the_call_alone_after_a_flush():
    """On a stand-in for a GPU's queue, where each step takes a known number of milliseconds."""
    queue = []

    class Event:
        def record(self):
            self.at = sum(queue)

        def synchronize(self):
            self.is_done = True

    class Clock(timing._Events):
        def _milliseconds(self, start, end):
            assert end.is_done
            return end.at - start.at

    clock = Clock("stand-in", nullcontext(), lambda: queue.append(100), Event)
    assert clock.samples(lambda: queue.append(2), lambda: queue.append(30), 0) == [0.002]
    assert queue == [30, 100, 2]


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ((len, len, ramp, []), ValueError, "sizes is empty"),
        (({}, len, ramp, [8]), ValueError, "fn is an empty dict"),
        (({"a": 1}, len, ramp, [8]), TypeError, r"fn\['a'\] must be callable"),
        ((len, ramp, [8]), TypeError, "with no reference, pass None in its place"),
        ((len, len, ramp, 8), TypeError, r"such as \[8\]"),
        ((len, len, ramp(8), [8]), TypeError, "make_args must be callable"),
        ((len, len, lambda n: tfk.from_dlpack(ramp(n)), [8]), TypeError, "from_dlpack"),
    ],
)
def test_bad_arguments_are_named(arguments, error, words):
    with pytest.raises(error, match=words):
        tfk.benchmark(*arguments)


ROWS = (Row(1024, 5e-7, 2e-6, 8192), Row(1 << 20, 2.5e-4, 2e-4, 8 << 20))


def test_the_table():
    assert str(Report("ours", "theirs", "CPU, wall clock", ROWS)).split("\n") == [
        "ours against theirs (CPU, wall clock)",
        "     Size    Time  GB/s  Reference time  Reference GB/s  Speed-up",
        "    1,024  500 ns  16.4         2.00 us            4.10     4.00x",
        "1,048,576  250 us  33.6          200 us            41.9    0.800x",
    ]
    assert [time_text(t) for t in (9.996e-4, 12.0, 3e-9)] == ["1.00 ms", "12.0 s", "3.00 ns"]


def test_the_html_table_escapes_sizes():
    html = Report("a", "b", "CPU", (Row("<b>", 1, 1, 1),))._repr_html_()
    assert "&lt;b&gt;" in html and "<b>" not in html


@pytest.mark.parametrize("sizes", [(1024, 1 << 20), ((2, 3), "$\\bad$"), (0, 5)])
def test_the_plot_draws_the_rows(sizes, tmp_path):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    rows = [Row(size, *list(vars(row).values())[1:]) for size, row in zip(sizes, ROWS, strict=True)]
    figure = Report("ours", "theirs", "CPU", tuple(rows)).plot()
    figure.savefig(tmp_path / "plot.png", dpi=30)
    pyplot.close(figure)
    time, bandwidth, speedup = ([list(n.get_ydata()) for n in axes.lines] for axes in figure.axes)
    assert time == [[5e-7, 2.5e-4], [2e-6, 2e-4]]
    assert bandwidth[0] == [row.gb_per_s for row in ROWS]
    assert speedup[0] == pytest.approx([4, 0.8])


def test_the_plot_has_a_line_for_each_kernel_and_no_speed_up_without_a_reference():
    pyplot = pytest.importorskip("matplotlib.pyplot")
    rows = [
        Row(n, n * t, None, 1, name, 4e9 * n) for n in (1, 2) for name, t in (("a", 1), ("b", 2))
    ]
    figure = Report("a, b", None, "CPU", tuple(rows)).plot()
    pyplot.close(figure)
    time, flops = ([list(n.get_ydata()) for n in axes.lines] for axes in figure.axes)
    assert (time, flops) == ([[1, 2], [2, 4]], [[4, 4], [2, 2]])


def test_only_the_plot_needs_matplotlib():
    script = """
        import sys
        sys.modules["matplotlib"] = None
        import tvm_ffi_kernels as tfk
        tfk.benchmark(abs, abs, int, [1]).plot()"""
    done = attempt(*python(script))
    assert done.stderr.endswith("plot() needs: pip install matplotlib\n")


def test_a_callable_may_have_signatures_of_its_own_as_numbas_do():
    def negate(x):
        return -x

    negate.signatures = [(np.float32,)]
    assert tfk.benchmark(negate, np.negative, ramp, [4]).rows[0].bytes == 32
