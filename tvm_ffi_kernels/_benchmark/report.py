"""What a benchmark found. Pickles name these classes, so they may not move."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any

from .._ui.tables import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Row:
    """One size. Times are the medians of one call."""

    size: Any
    seconds: float
    reference_seconds: float
    bytes: int  # of the inputs and the results: the least that either has to move

    @property
    def gb_per_s(self) -> float:
        return self.bytes / self.seconds / 1e9

    @property
    def reference_gb_per_s(self) -> float:
        return self.bytes / self.reference_seconds / 1e9

    @property
    def speedup(self) -> float:
        return self.reference_seconds / self.seconds


@dataclass(frozen=True, repr=False)
class Report:
    name: str
    reference_name: str
    clock: str  # where and how the times were taken
    rows: tuple[Row, ...]

    def plot(self) -> Figure:
        """Draws time, bandwidth and speed-up against size, with matplotlib."""
        try:
            from .plot import draw
        except ModuleNotFoundError as error:
            raise ModuleNotFoundError(f"{error}; plot() needs: pip install matplotlib") from None
        return draw(self._title, self.name, self.reference_name, self.rows)

    def __repr__(self) -> str:
        return f"{self._title}\n{self._table().text()}"

    def _repr_html_(self) -> str:
        return self._table().html(self._title)

    @property
    def _title(self) -> str:
        return f"{self.name} against {self.reference_name} ({self.clock})"

    def _table(self) -> Table:
        header = ("Size", "Time", "GB/s", "Reference time", "Reference GB/s", "Speed-up")
        rows = [
            (
                size_text(row.size),
                time_text(row.seconds),
                _three_digits(row.gb_per_s),
                time_text(row.reference_seconds),
                _three_digits(row.reference_gb_per_s),
                _three_digits(row.speedup) + "x",
            )
            for row in self.rows
        ]
        return Table(header, rows, numeric=range(len(header)))


def size_text(size: object) -> str:
    return f"{size:,}" if isinstance(size, Integral) else str(size)


def time_text(seconds: float) -> str:
    rounded = float(f"{seconds:.3g}")
    units = ((1, "s"), (1e-3, "ms"), (1e-6, "us"))
    scale, unit = next((each for each in units if rounded >= each[0]), (1e-9, "ns"))
    return f"{_three_digits(rounded / scale)} {unit}"


def _three_digits(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"
