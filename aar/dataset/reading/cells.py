"""Numbers and names, as people and spreadsheets write them."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from aar.arrays import Array
from aar.dataset.names import EMPTY, clean_name
from aar.errors import DataError

TOTALS = ("total", "totals", "sum", "mean", "average")  # start a row that sums up the table

_NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?(\d+([.,]\d{3})*([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Cells:
    """One column of a block, with what it takes to point at a cell in it."""

    values: pl.Series
    lines: pl.Series
    file: str
    column: str

    def refuse(self, wrong: pl.Series, why: str) -> None:
        """Stop at the first of the `wrong` cells, if there is one."""
        if wrong.any():
            row = wrong.arg_true()[0]
            cell = self.values[row : row + 1].cast(pl.String)[0][:60]
            raise DataError(f"{self.file}, line {self.lines[row]}, column {self.column}: {cell!r} {why}")

    @property
    def text(self) -> pl.Series:
        """The cells without padding, and null where they are empty."""
        text = self.values.cast(pl.String).str.strip_chars(" \t\"'\N{NO-BREAK SPACE}\ufeff")
        short = text.filter(text.str.len_bytes() <= max(map(len, EMPTY + TOTALS))).unique()
        empty = short.filter(short.str.to_lowercase().is_in(EMPTY + TOTALS))
        return text.set(text.is_in(empty.to_list()).fill_null(False), None) if len(empty) else text

    def numbers(self) -> tuple[pl.Series, pl.Series]:
        """The numbers, null where there is none, and whether each cell holds something else."""
        if self.values.dtype.is_numeric():
            numbers = self.values if self.values.dtype.is_float() else self.values.cast(pl.Float64)
            return numbers, pl.repeat(False, len(numbers), eager=True)
        text = self.text
        numbers = _with_decimal_point(text).cast(pl.Float64, strict=False)
        return numbers, numbers.is_null() & text.is_not_null()

    def refuse_grouping_points(self, numbers: Array) -> None:
        """Among whole counts such as 987, a few cells such as 1.024 are thousands as much of Europe writes them."""
        if not 100 <= largest_size(numbers) < 1000:
            return
        size = abs(numbers)
        broken = size % 1 > 0
        if ((size[broken] > 1) & (size[broken] < 33)).all():
            self.refuse(
                pl.Series(broken), "could have a decimal or a thousands point. Save it without thousands marks."
            )

    def distinct(self, most: int) -> tuple[Array, list[str]]:
        """The column's different names, and for each row an index into them."""
        runs = self.values.cast(pl.String).fill_null("").rle().struct.unnest()
        names = runs["value"].unique(maintain_order=True)
        if len(names) > most:
            raise DataError(f"{self.file}: column {self.column} holds more than {most:,} different values.")
        index = runs["value"].cast(pl.Enum(names)).to_physical().to_numpy().astype(np.int32)
        return np.repeat(index, runs["len"].to_numpy()), [clean_name(name) for name in names]


def largest_size(numbers: Array) -> float:
    """Of the numbers that are not NaN."""
    return float(max(np.fmax.reduce(numbers, axis=None, initial=0), -np.fmin.reduce(numbers, axis=None, initial=0)))


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def _with_decimal_point(text: pl.Series) -> pl.Series:
    if text.str.contains(r"[^-\d.,]").any():
        text = text.str.replace("\N{MINUS SIGN}", "-", literal=True).str.replace_all(r"[\s'\u2019](\d{3})", "$1")
    with_comma = text.filter(text.str.contains(",", literal=True))
    if with_comma.is_empty():
        return text
    # A comma groups thousands only if it always could, and the column shows that it is not the decimal mark.
    could_group = with_comma.str.contains(r"^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$").all()
    if could_group and text.str.contains(r"\.|,.*,|^[-+]?\d{3}$").any():
        return text.str.replace_all(",", "", literal=True)
    # Beside decimal commas, a point does.
    if text.filter(text.str.contains(".", literal=True)).str.contains(r"^[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?$").all():
        text = text.str.replace_all(r"\.(\d{3})", "$1")
    return text.str.replace(",", ".", literal=True)
