"""Spreadsheet files."""

import zipfile
from pathlib import Path

import polars as pl

from aar.dataset.description import toml
from aar.errors import DataError

MAX_WORKBOOK_BYTES = 1 << 30  # unpacked
_FIRST_DAY = r"^(1899-12-31|1904-01-01) "  # which a cell that holds only a time of day is read with


def read_sheet(path: Path, name: str, wanted: str | None) -> pl.DataFrame:
    """The workbook's one table, as text."""
    import fastexcel

    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
                raise DataError(f"{name} unpacks to more than 1 GB. Save it as CSV.")
    try:
        workbook = fastexcel.read_excel(path)
        sheets = {
            title: workbook.load_sheet(title, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for title in workbook.sheet_names
            if wanted in (None, title)
        }
    except fastexcel.FastExcelError as error:
        raise DataError(f"{name} cannot be read as a workbook: {str(error).splitlines()[0]}") from None
    tables = [sheet for sheet in sheets.values() if sheet.width >= 3]
    if len(tables) != 1:
        raise DataError(
            f"{name} has the sheets {toml(workbook.sheet_names)}. "
            'Name the one with the table in dataset.toml, at the top or under [[annotations]]: sheet = "..."'
        )
    return tables[0].select(pl.all().str.replace(_FIRST_DAY, ""))
