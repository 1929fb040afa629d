"""What a template costs: a call to an instance that was built at a call, and one more instance."""

from __future__ import annotations

import statistics
import tempfile
import warnings
from functools import partial

import numpy as np
import torch
from builds import OURS, PLAIN_CPP, TYPED_CPP, cold, medians, run_python
from timing import Row, per_call

import tvm_ffi_kernels as tfk

# The bodies are empty, so the time is the binding's alone.
CALLED = """
using namespace tfk::cpu;
template <class T, int D, bool FLAG = false>
void f(In<T, "D"> a, In<T, "D"> b, Out<T, "D"> c) {}
void plain(In<float, "n"> a, In<float, "n"> b, Out<float, "n"> c) {}
"""
ADD_ONE = """
using namespace tfk::cpu;
template <class T, int D>
void add_one(In<T, "n D"> x, Out<T, "n D"> y) {
  for (int64_t i = 0; i < x.size(0); ++i) {
    for (int j = 0; j < D; ++j) y(i, j) = x(i, j) + 1;
  }
}"""

# Prints the seconds that each first call takes.
_SCRIPT = f"""
import time, numpy, tvm_ffi_kernels
add_one = tvm_ffi_kernels.load_inline("add_one", {ADD_ONE!r}, functions=["add_one"]).add_one
for size in (16, 32, 64, 128):
    x = numpy.ones((4, size), numpy.float32)
    start = time.perf_counter()
    add_one(x)
    print(time.perf_counter() - start)
"""


def rows() -> list[Row]:
    return [*_call_rows(), *_build_rows()]


def _call_rows() -> list[Row]:
    def listed(count: int) -> object:
        functions = [f"f<float, {size}>" for size in range(count, 0, -1)]
        return tfk.load_inline("listed", CALLED, functions=functions).f

    def built(count: int) -> object:
        function = tfk.load_inline("built", CALLED, functions=["f"]).f
        with warnings.catch_warnings(action="ignore"):
            for size in range(count, 0, -1):
                function(*[np.ones(size, np.float32)] * 2)
        function.specialize(T="float32", D=1, FLAG=True)
        return function

    def calls(functions: dict[str, object], statement: str = "f(a, b, c)") -> dict[str, float]:
        tensors = {name: torch.ones(1) for name in "abc"}
        return per_call({name: (statement, {"f": f, **tensors}) for name, f in functions.items()})

    plain = tfk.load_inline("plain", CALLED, functions=["plain"]).plain
    few, few_listed = built(2), listed(2)
    with_keyword = {"f": few, **{name: torch.ones(1) for name in "abc"}}
    return [
        ("call, one of 2 built", calls({"ours": few, "listed": few_listed, "no template": plain})),
        ("call, one of 200 built", calls({"ours": built(200), "one of 2": few})),
        ("call, one of 200 listed", calls({"ours": listed(200), "one of 2": few_listed})),
        (
            "call with a template keyword",
            per_call(
                {
                    "ours": ("f(a, b, c, FLAG=True)", with_keyword),
                    "without": ("f(a, b, c)", with_keyword),
                }
            ),
        ),
    ]


def _build_rows() -> list[Row]:
    firsts = []

    def one_more() -> float:
        with tempfile.TemporaryDirectory() as cache:
            first, *later = map(float, run_python(_SCRIPT, cache).split())
        firsts.append(first)
        return statistics.median(later)

    seconds = medians(
        {
            "one more": one_more,
            "load": partial(cold, OURS, cpp_sources=ADD_ONE),
            "plain": partial(cold, OURS, cpp_sources=PLAIN_CPP),
            "typed": partial(cold, OURS, cpp_sources=TYPED_CPP),
        },
        rounds=7,
    )
    add_ones = {"build AddOne": seconds["plain"], "build typed AddOne": seconds["typed"]}
    return [
        ("one more C++ instance", {"ours": seconds["one more"], **add_ones}),
        ("the first one in a cache", {"ours": statistics.median(firsts), **add_ones}),
        ("load a template, with no instance yet", {"ours": seconds["load"], **add_ones}),
    ]
