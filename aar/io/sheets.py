"""Tables of results, for a person to open in a spreadsheet."""

import re
from pathlib import Path

import polars as pl

from aar.io.files import atomic_file

FORMULA = "=+-@"  # spreadsheets run a cell that starts with one of these
_STARTS_FORMULA, _NEGATIVE = f"^[{re.escape(FORMULA)}]", r"^-[\d.]+$"


def as_text(cell: str) -> str:
    """`cell`, behind an apostrophe if a spreadsheet would take it for a formula. A negative number stays a number."""
    return f"'{cell}" if re.search(_STARTS_FORMULA, cell) and not re.search(_NEGATIVE, cell) else cell


def write_sheet(table: pl.DataFrame, path: Path) -> None:
    """Write a CSV in which every cell is `as_text`."""
    text = pl.col(pl.String)
    is_formula = text.str.contains(_STARTS_FORMULA) & ~text.str.contains(_NEGATIVE)
    with atomic_file(path) as scratch:
        table.with_columns(pl.when(is_formula).then(text.str.replace("^", "'")).otherwise(text)).write_csv(scratch)
