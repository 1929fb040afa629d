"""What tuning finds and costs, on examples/matmul.cc. Each case has one thread."""

from __future__ import annotations

import tempfile
import time
from itertools import product
from pathlib import Path

import torch
from timing import Row, per_call

import tvm_ffi_kernels as tfk

SOURCE = Path(__file__).parents[1] / "examples" / "matmul.cc"
SPACE = {"BM": [16, 32, 64, 128], "BN": [32, 64, 128, 256], "BK": [16, 64, 256]}
CHOICES = [dict(zip(SPACE, each, strict=True)) for each in product(*SPACE.values())]
SIZE = 512

# The bodies are empty, so the time is the binding's alone.
CALLED = """
using namespace tfk::cpu;
template <int BM = 32, int BN = 32, int BK = 16>
void f(In<float, "m k"> a, In<float, "k n"> b, InOut<float, "m n"> c) {}
void plain(In<float, "m k"> a, In<float, "k n"> b, InOut<float, "m n"> c, int tile = 32) {}
"""


def rows() -> list[Row]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        return [*_search_rows(), *_call_rows()]
    finally:
        torch.set_num_threads(threads)


def _search_rows() -> list[Row]:
    a, b = torch.randn(2, SIZE, SIZE)
    with tempfile.TemporaryDirectory() as ours, tempfile.TemporaryDirectory() as theirs:
        start = time.perf_counter()
        matmul = tfk.load("matmul", SOURCE, "matmul", build_directory=ours).matmul
        tuned = tfk.autotune(matmul, SPACE, reference=torch.matmul)
        winner = _label(tuned.tune(a, b).best)
        tuning = time.perf_counter() - start

        start, each = time.perf_counter(), {}
        for label in map(_label, CHOICES):
            each[label] = tfk.load("matmul", SOURCE, label, build_directory=theirs).matmul
            tfk.benchmark(each[label], torch.matmul, lambda _: (a, b), [SIZE])
        in_turn = time.perf_counter() - start

        def times(functions: dict[str, object]) -> dict[str, float]:
            return per_call(
                {n: ("f(a, b)", {"f": f, "a": a, "b": b}) for n, f in functions.items()}
            )

        # The best is timed again, or it would keep the luck that made it the least of 48.
        exhaustive = times(each)
        best = min(exhaustive, key=exhaustive.__getitem__)
        peers = {f"the best of all, {best}": each[best], "the default": matmul, "torch": torch.mm}
        return [
            (f"the winner at {SIZE}, {winner}", times({"ours": tuned, **peers})),
            (
                f"tune {len(CHOICES)} candidates, from an empty cache",
                {"ours": tuning, "load and benchmark each": in_turn},
            ),
        ]


def _call_rows() -> list[Row]:
    module = tfk.load_inline("called", CALLED, functions=["f", "plain"])
    example = tfk.load("matmul", SOURCE, "matmul").matmul
    tensors = {name: torch.ones(1, 1) for name in "abc"}

    def calls(**functions: object) -> dict[str, float]:
        return per_call({n: ("f(a, b, c)", {"f": f, **tensors}) for n, f in functions.items()})

    default = {"BM": [32], "BN": [32], "BK": [16]}
    return [
        ("call matmul on 1 x 1", calls(ours=tfk.autotune(example, default), untuned=example)),
        (
            "call, empty body, tuned template",
            calls(ours=tfk.autotune(module.f, default), untuned=module.f, plain=module.plain),
        ),
        (
            "call, empty body, tuned scalar",
            calls(ours=tfk.autotune(module.plain, {"tile": [32]}), untuned=module.plain),
        ),
    ]


def _label(choice: dict[str, int]) -> str:
    return f"matmul<{', '.join(map(str, choice.values()))}>"
