"""A search's times as bars, with the winner on top."""

from collections.abc import Sequence
from typing import Any

from matplotlib import ticker
from matplotlib.figure import Figure

from .._benchmark.plot import COLORS, new_figure

_MOST_BARS = 64


def draw(title: str, rows: Sequence[Any]) -> Figure:
    if len(rows) > _MOST_BARS:
        title, rows = f"{title}: the best {_MOST_BARS} of {len(rows)}", rows[:_MOST_BARS]
    figure = new_figure(title, 8, 1.2 + 0.17 * len(rows))
    panel, places = figure.subplots(), range(len(rows))
    colors = [COLORS[0]] + ["#AFB8C1"] * (len(rows) - 1)
    panel.barh(places, [row.seconds for row in rows], color=colors)
    labels = [", ".join(f"{name}={value}" for name, value in row.choice.items()) for row in rows]
    panel.set_yticks(places, labels, fontsize=8, parse_math=False)
    panel.set(xlabel="Time per call", ylim=(len(rows) - 0.4, -0.6))
    panel.xaxis.set_major_formatter(ticker.EngFormatter("s"))
    panel.grid(axis="x", alpha=0.25)
    panel.spines[["top", "right"]].set_visible(False)
    return figure
