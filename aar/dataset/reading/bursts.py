"""Tables with a whole burst of samples in one cell, as e-obs tags and Movebank write them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from aar.dataset.reading.cells import Cells
from aar.dataset.reading.headings import DELAY, named
from aar.dataset.reading.tables import HEAD_ROWS, LINE, Table
from aar.sensor import ACCELEROMETER
from aar.windows import MAX_RATE_HZ

_NAMES = ("(eobs)?accelerationsraw", "(eobs)?accelerationsamplingfrequencyperaxis", "(eobs)?accelerationaxes")
_ADDED = (*ACCELEROMETER, DELAY)


def unpack_bursts(table: Table, file: str) -> Table:
    """`table` with a row for each sample, if it has one for each burst."""
    for index, row in enumerate(table.head[:20]):
        if "raw" in "".join(row).lower() and all(found := [named(row, [name]) for name in _NAMES]):
            return Bursts(table, file, index, *(columns[0] for columns in found))
    return table


@dataclass(frozen=True)
class Bursts:
    """The columns of `table`, then the three axes and each sample's seconds since its burst began."""

    table: Table
    file: str
    header: int
    readings: int
    rate: int
    axes: int

    @property
    def remarks(self) -> list[str]:
        return self.table.remarks

    @cached_property
    def head(self) -> list[list[str]]:
        names = self.table.head[self.header]
        others = [index for index in range(len(names)) if index != self.readings]
        columns = dict.fromkeys([*others, *range(len(names), len(names) + len(_ADDED))], pl.String())
        frame = next(filter(len, self.blocks(1, 0, columns, bursts=HEAD_ROWS // 10)), pl.DataFrame()).head(HEAD_ROWS)
        rows = frame.select(pl.all().cast(pl.String).fill_null("")).iter_rows(named=True)
        return [[*names, *_ADDED], *([row.get(str(at), "") for at in range(len(names) + len(_ADDED))] for row in rows)]

    def blocks(
        self,
        first: int,
        width: int,
        columns: Mapping[int, pl.DataType],
        on_cut: Callable[[], None] | None = None,
        bursts: int | None = None,
    ) -> Iterator[pl.DataFrame]:
        width = len(self.table.head[self.header])
        own = {index: kind for index, kind in columns.items() if index < width}
        wanted = own | dict.fromkeys((self.readings, self.rate, self.axes), pl.String())
        for frame in self.table.blocks(self.header + 1, width, wanted, on_cut or (lambda: None)):
            frame = frame.filter(pl.col(str(self.readings)).str.contains(r"\d"))  # other rows are positions
            frame = frame[:bursts]
            numbers, rate = self._checked(frame)
            samples = frame.select(LINE, *map(str, own), numbers=numbers, rate=rate).with_columns(
                pl.col("numbers").list.gather_every(3, axis).alias(str(width + axis)) for axis in range(3)
            )
            delay = pl.int_range(pl.len()).over(LINE) / pl.col("rate")
            samples = samples.drop("numbers").explode(*(str(width + axis) for axis in range(3)))
            yield samples.with_columns(delay.alias(str(width + 3))).drop("rate")

    def _checked(self, frame: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
        names = self.table.head[self.header]
        readings, rate, axes = (
            Cells(frame[str(index)].cast(pl.String).fill_null(""), frame[LINE], self.file, names[index])
            for index in (self.readings, self.rate, self.axes)
        )
        axes.refuse(~axes.values.str.contains(r"(?i)^\W*XYZ\W*$"), "lacks an axis; all of XYZ are needed.")
        hertz = rate.numbers()[0]
        rate.refuse(~hertz.is_between(0, MAX_RATE_HZ, "right").fill_null(False), "is not a rate.")
        numbers = readings.values.str.extract_all(r"[^\s\"]+").cast(pl.List(pl.Float32), strict=False)
        readings.refuse(numbers.list.drop_nulls().list.len() < numbers.list.len(), "holds more than numbers.")
        readings.refuse(numbers.list.len() % 3 != 0, "does not hold three readings for each sample.")
        return numbers, hertz
