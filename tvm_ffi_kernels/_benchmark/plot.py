"""A report as three panels: time, bandwidth and speed-up."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

from matplotlib import get_backend, pyplot, ticker
from matplotlib.figure import Figure

_OURS = {"color": "#0072B2", "marker": "o", "markersize": 5, "zorder": 3}
_THEIRS = {"color": "#D55E00", "marker": "s", "markersize": 4, "linestyle": "--"}


class ReportFigure(Figure):
    def _repr_html_(self) -> None:
        # It is being shown as a cell's value. If left open, it is shown again as the cell ends.
        if "inline" in get_backend():
            pyplot.close(self)


def draw(title: str, name: str, reference_name: str, rows: Sequence[Any]) -> Figure:
    is_numeric = all(isinstance(row.size, Real) and float(row.size) > 0 for row in rows)
    if is_numeric:
        rows = sorted(rows, key=lambda row: float(row.size))
    x = [float(row.size) if is_numeric else place for place, row in enumerate(rows)]

    figure = pyplot.figure(figsize=(11, 3.6), layout="constrained", FigureClass=ReportFigure)
    figure.suptitle(title, parse_math=False)
    time, bandwidth, speedup = panels = figure.subplots(1, 3, sharex=True)

    lines = time.plot(x, [row.seconds for row in rows], **_OURS)
    lines += time.plot(x, [row.reference_seconds for row in rows], **_THEIRS)
    time.set(title="Time per call", yscale="log")
    low, high = time.get_ylim()
    if high < 10 * low:  # too narrow for a logarithmic axis to have labels
        time.set(yscale="linear", ylim=(0, high))
    elif high < 300 * low:
        time.yaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
    time.yaxis.set_major_formatter(ticker.EngFormatter("s"))
    time.yaxis.set_minor_formatter(ticker.NullFormatter())
    time.legend(lines, [name, "reference" if name == reference_name else reference_name])

    bandwidth.plot(x, [row.gb_per_s for row in rows], **_OURS)
    bandwidth.plot(x, [row.reference_gb_per_s for row in rows], **_THEIRS)
    bandwidth.set(title="Bandwidth (GB/s)", ylim=(0, None))

    speedup.plot(x, [row.speedup for row in rows], **_OURS)
    speedup.axhline(1, color=_THEIRS["color"], linestyle="--", linewidth=1)
    speedup.set(title="Speed-up", ylim=(0, 1.12 * max(1, *(row.speedup for row in rows))))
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
