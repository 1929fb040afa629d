"""Rows of timings as a Markdown table, and the headline ones as a chart."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from timing import Row

# By a row's title: its panel's, and the peers to show. One slow peer would flatten the other bars.
_HEADLINES = {
    "call, 3 torch tensors": ("A call on 3 torch tensors", "apache-tvm-ffi", "torch extension"),
    "call, 3 numpy arrays": ("A call on 3 numpy arrays", "apache-tvm-ffi", "nanobind"),
    "build AddOne, C++": ("Building AddOne in C++", "apache-tvm-ffi"),
    "build AddOne, CUDA": ("Building AddOne with nvcc", "apache-tvm-ffi"),
    "build bare AddOne, NVRTC": ("A first CUDA kernel, with NVRTC", "Triton"),
    "the same after an edit to its body": ("The same after an edit", "Triton"),
}


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds / 1e-9:.0f} ns"


def table(rows: list[Row], bytes_moved: Mapping[str, int]) -> str:
    lines = ["| Case | Ours | Peer | Peer's time | Ours / peer |", "|---|---|---|---|---|"]
    for title, seconds in rows:
        shown = {
            name: duration(time)
            + (f" ({bytes_moved[title] / time / 1e9:.3g} GB/s)" if title in bytes_moved else "")
            for name, time in seconds.items()
        }
        ours, *peers = seconds
        for peer in peers:
            start = f"| {title} | {shown[ours]}" if peer == peers[0] else "| |"
            lines.append(
                f"{start} | {peer} | {shown[peer]} | {seconds[ours] / seconds[peer]:.3g} |"
            )
    return "\n".join(lines)


def draw_chart(rows: list[Row], path: Path) -> None:
    from matplotlib.figure import Figure

    headlines = [(*_HEADLINES[title], seconds) for title, seconds in rows if title in _HEADLINES]
    figure = Figure(figsize=(9, 1.3 * -(-len(headlines) // 2)), layout="constrained")
    for place, (title, *peers, every) in enumerate(headlines, 1):
        axes = figure.add_subplot(-(-len(headlines) // 2), 2, place)
        seconds = {name: time for name, time in every.items() if name in ("ours", *peers)}
        names = ["tvm_ffi_kernels", *list(seconds)[1:]]
        colors = ["#1f6feb"] + ["#afb8c1"] * (len(names) - 1)
        bars = axes.barh(names, list(seconds.values()), color=colors)
        axes.bar_label(bars, [duration(time) for time in seconds.values()], padding=3)
        axes.set_title(title, loc="left", fontsize=11, fontweight="bold")
        axes.set(xticks=[], xlim=(0, 1.25 * max(seconds.values())), ylim=(2.5, -0.5))
        axes.spines[["top", "right", "bottom"]].set_visible(False)
        axes.tick_params(length=0)
    figure.savefig(path, dpi=110)
