"""What a benchmark found. Pickles name these classes, so they may not move."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any

from .._ui.tables import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Row:
    """One kernel at one size. Times are the medians of one call."""

    size: Any
    seconds: float
    reference_seconds: float | None  # None with no reference, as is all that follows from it
    bytes: int  # as given, or else of the inputs, the results and what is updated
    name: str = ""
    flops: float | None = None

    @property
    def gb_per_s(self) -> float:
        return self.bytes / self.seconds / 1e9

    @property
    def reference_gb_per_s(self) -> float | None:
        return _billions_a_second(self.bytes, self.reference_seconds)

    @property
    def gflop_per_s(self) -> float | None:
        return _billions_a_second(self.flops, self.seconds)

    @property
    def reference_gflop_per_s(self) -> float | None:
        return _billions_a_second(self.flops, self.reference_seconds)

    @property
    def speedup(self) -> float | None:
        return None if self.reference_seconds is None else self.reference_seconds / self.seconds


def _billions_a_second(count: float | None, seconds: float | None) -> float | None:
    return None if count is None or seconds is None else count / seconds / 1e9


@dataclass(frozen=True, repr=False)
class Report:
    name: str
    reference_name: str | None
    clock: str  # where and how the times were taken
    rows: tuple[Row, ...]

    def plot(self) -> Figure:
        """Draws time, throughput and speed-up against size, with matplotlib."""
        with needing_matplotlib():
            from .plot import draw
        return draw(self._title, self.name, self.reference_name, self.rows)

    def __repr__(self) -> str:
        return f"{self._title}\n{self._table().text()}"

    def _repr_html_(self) -> str:
        return self._table().html(self._title)

    @property
    def _title(self) -> str:
        if self.reference_name is None:
            return f"{self.name} ({self.clock}); with no reference, nothing was checked"
        return f"{self.name} against {self.reference_name} ({self.clock})"

    def _table(self) -> Table:
        has_several = len({row.name for row in self.rows}) > 1
        columns = [
            ("Size", "size", size_text),
            *[("Kernel", "name", str)] * has_several,
            ("Time", "seconds", time_text),
            ("GB/s", "gb_per_s", three_digits),
            ("GFLOP/s", "gflop_per_s", three_digits),
            ("Reference time", "reference_seconds", time_text),
            ("Reference GB/s", "reference_gb_per_s", three_digits),
            ("Reference GFLOP/s", "reference_gflop_per_s", three_digits),
            ("Speed-up", "speedup", lambda ratio: three_digits(ratio) + "x"),
        ]
        shown: list[Any] = columns[:1]
        shown += [each for each in columns[1:] if getattr(self.rows[0], each[1]) is not None]
        rows = [[text(getattr(row, field)) for _, field, text in shown] for row in self.rows]
        numeric = [i for i, (_, field, _) in enumerate(shown) if field != "name"]
        return Table([title for title, _, _ in shown], rows, numeric)


@contextmanager
def needing_matplotlib() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"{error}; plot() needs: pip install matplotlib") from None


def size_text(size: object) -> str:
    return f"{size:,}" if isinstance(size, Integral) else str(size)


def time_text(seconds: float) -> str:
    rounded = float(f"{seconds:.3g}")
    units = ((1, "s"), (1e-3, "ms"), (1e-6, "us"))
    scale, unit = next((each for each in units if rounded >= each[0]), (1e-9, "ns"))
    return f"{three_digits(rounded / scale)} {unit}"


def three_digits(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"
