"""What a search found, to be shown. Pickles name these classes, so they may not move."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .._benchmark.report import needing_matplotlib, time_text
from .._ui.tables import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Row:
    """One candidate."""

    choice: dict[str, Any]
    seconds: float | None  # the median of one call; None if it was dropped, or simulated
    reason: str | None = None  # why it was dropped


@dataclass(frozen=True, repr=False)
class Report:
    name: str
    key: str  # the calls that it holds for
    method: str  # how the candidates were checked and timed
    rows: tuple[Row, ...]  # from the winner down, and then those that were dropped

    @property
    def best(self) -> dict[str, Any]:
        return dict(self.rows[0].choice)

    def plot(self) -> Figure:
        """Draws each candidate's time, with matplotlib."""
        timed = [row for row in self.rows if row.seconds is not None]
        if not timed:
            raise ValueError(f"plot(): there is no time to draw ({self.method})")
        with needing_matplotlib():
            from .plot import draw
        return draw(f"{self.name} for {self.key}", timed)

    def __repr__(self) -> str:
        return f"{self._title}\n{self._table().text()}"

    def _repr_html_(self) -> str:
        return self._table().html(self._title)

    @property
    def _title(self) -> str:
        return f"{self.name}{self.key and ' for '}{self.key} ({self.method})"

    def _table(self) -> Table:
        names = list(dict.fromkeys(name for row in self.rows for name in row.choice))
        columns = {name: [str(row.choice.get(name, "")) for row in self.rows] for name in names}
        if best := self.rows[0].seconds:
            times = [row.seconds for row in self.rows]
            columns["Time per call"] = [time_text(each) if each else "" for each in times]
            columns["Over the best"] = [f"{each / best:.2f}x" if each else "" for each in times]
        numeric = range(len(columns))
        if any(row.reason for row in self.rows):
            columns["Dropped, as"] = [row.reason or "" for row in self.rows]
        return Table(list(columns), list(zip(*columns.values(), strict=True)), numeric)
