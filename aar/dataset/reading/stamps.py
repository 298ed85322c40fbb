"""When each row of a recording was sampled: from a time column, a row number, or the rate alone."""

from collections.abc import Callable
from contextlib import suppress

import polars as pl

from aar.arrays import Array
from aar.clocks import Clock
from aar.dataset.description import Time
from aar.dataset.reading.cells import Cells
from aar.dataset.reading.columns import TableLayout
from aar.dataset.reading.preamble import read_preamble
from aar.dataset.reading.times import TimeReader
from aar.errors import DataError


class Stamps:
    def __init__(self, layout: TableLayout, head: list[list[str]], rules: Time, file: str) -> None:
        self._roles, self.timed = layout.roles, "time" in layout.roles
        preamble = read_preamble(head[: layout.first if layout.header is None else layout.header])
        rules = rules.model_copy(update={"dates": preamble.dates or rules.dates})
        counted = not self.timed or (layout.time_counts_rows and not rules.unit and not rules.format)
        self._rate_hz = _rate(rules.rate_hz, preamble.rate_hz, layout, file) if counted else None
        unit = layout.units[layout.roles["time"]] if self.timed else None
        self._reader = TimeReader(rules, unit, self._rate_hz if self.timed else None)
        self.start = 0.0  # of a file without a time column
        if preamble.start and not self.timed:
            with suppress(DataError):  # the samples are still good, on a clock that starts at zero
                self.start = self._reader.seconds(Cells(pl.Series([preamble.start]), pl.Series([1]), file, "start"))[0]
            self.start *= self.clock is not Clock.ELAPSED  # a bare number, of no known unit

    @property
    def clock(self) -> Clock:
        return self._reader.clock

    def read(self, cells: Callable[[int], Cells]) -> Array:
        """The times of a block, whose columns `cells` gives."""
        roles = self._roles
        seconds = self._reader.seconds(cells(roles["time"]), cells(roles["date"]) if "date" in roles else None)
        return seconds + cells(roles["delay"]).numbers()[0].to_numpy() if "delay" in roles else seconds

    def of_rows(self, numbers: Array) -> Array:
        """The times of an animal's rows with these numbers, in a file without a time column."""
        return self.start + numbers / (self._rate_hz or 1)


def _rate(stated_hz: float | None, header_hz: float | None, layout: TableLayout, file: str) -> float:
    if stated_hz and header_hz and abs(stated_hz / header_hz - 1) > 0.1:
        raise DataError(f"{file} says that it has {header_hz:g} Hz, but dataset.toml gives rate_hz = {stated_hz:g}.")
    if rate_hz := stated_hz or header_hz:
        return rate_hz
    if "time" in layout.roles:
        raise DataError(
            f"{file}: column {layout.names[layout.roles['time']]} goes up by 1 with each row, so it may count samples "
            "and not seconds. If it holds seconds, end its name with (s). "
            "Or else state the logger's rate under [time] in a dataset.toml: rate_hz = ..."
        )
    raise DataError(
        f"{file} has no time column. Name it under [columns] in a dataset.toml, "
        "or state the logger's rate under [time] there: rate_hz = ..."
    )
