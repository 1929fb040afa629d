"""A report as panels: time, throughput and, with a reference, speed-up."""

import math
from collections.abc import Sequence
from itertools import cycle
from numbers import Real
from typing import Any

from matplotlib import get_backend, pyplot, ticker
from matplotlib.figure import Figure

COLORS = ("#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_OURS = {"marker": "o", "markersize": 5, "zorder": 3}
_THEIRS = {"color": "#D55E00", "marker": "s", "markersize": 4, "linestyle": "--"}


class ReportFigure(Figure):
    def _repr_html_(self) -> None:
        # It is being shown as a cell's value. If left open, it is shown again as the cell ends.
        if "inline" in get_backend():
            pyplot.close(self)


def new_figure(title: str, width: float, height: float) -> Figure:
    figure = pyplot.figure(figsize=(width, height), layout="constrained", FigureClass=ReportFigure)
    figure.suptitle(title, parse_math=False)
    return figure


def draw(title: str, name: str, reference_name: str | None, all_rows: Sequence[Any]) -> Figure:
    is_numeric = all(isinstance(row.size, Real) and float(row.size) > 0 for row in all_rows)
    if is_numeric:
        all_rows = sorted(all_rows, key=lambda row: float(row.size))
    kernels: dict[str, list[Any]] = {}
    for row in all_rows:
        kernels.setdefault(row.name or name, []).append(row)
    rows = next(iter(kernels.values()))
    x = [float(row.size) if is_numeric else place for place, row in enumerate(rows)]

    figure = new_figure(title, 11, 3.6)
    time, throughput, *_ = panels = figure.subplots(1, 3 if reference_name else 2, sharex=True)
    has_flops = rows[0].flops is not None
    fields = ["seconds", "gflop_per_s" if has_flops else "gb_per_s", "speedup"]
    for panel, field in zip(panels, fields, strict=False):
        for own, color in zip(kernels.values(), cycle(COLORS)):
            panel.plot(x, [getattr(row, field) for row in own], color=color, **_OURS)
        if reference_name and field != "speedup":
            panel.plot(x, [getattr(row, f"reference_{field}") for row in rows], **_THEIRS)

    time.set(title="Time per call", yscale="log")
    low, high = time.get_ylim()
    if high < 10 * low:  # too narrow for a logarithmic axis to have labels
        time.set(yscale="linear", ylim=(0, high))
    elif high < 300 * low:
        time.yaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
    time.yaxis.set_major_formatter(ticker.EngFormatter("s"))
    time.yaxis.set_minor_formatter(ticker.NullFormatter())
    labels = [*kernels, "reference" if reference_name in kernels else reference_name]
    for text in time.legend(time.lines, labels[: len(time.lines)]).get_texts():
        text.set_parse_math(False)
    throughput.set(title="GFLOP/s" if has_flops else "Bandwidth (GB/s)", ylim=(0, None))
    for speedup in panels[2:]:
        speedup.axhline(1, color=_THEIRS["color"], linestyle="--", linewidth=1)
        speedup.set(title="Speed-up", ylim=(0, 1.12 * max(1, *(row.speedup for row in all_rows))))
        speedup.yaxis.set_major_formatter("{x:g}x")

    for panel in panels:
        panel.set_xlabel("Size")
        panel.grid(alpha=0.25)
        panel.spines[["top", "right"]].set_visible(False)
        if is_numeric:
            panel.set_xscale("log")
            panel.xaxis.set_minor_locator(ticker.NullLocator())
        if not is_numeric:
            labels = [str(row.size) for row in rows]
            panel.set_xticks(x, labels, rotation=30, ha="right", parse_math=False)
        elif x[-1] < 1000 * x[0] or all(math.log2(size).is_integer() for size in x):
            shown = x[:: -(-len(x) // 7)]
            panel.set_xticks(shown, list(map(_short, shown)))
    return figure


def _short(size: float) -> str:
    for scale, suffix in ((1 << 30, "Gi"), (1 << 20, "Mi"), (1 << 10, "Ki")):
        if size % scale == 0:
            return f"{size / scale:g}{suffix}"
    return f"{size:g}"
