"""Text, Parquet and Excel files as tables: their first rows to look at, then blocks of bounded size."""

import bz2
import csv
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any, Protocol

import polars as pl
import zstandard

from aar.dataset.description import Description, toml
from aar.dataset.formats import PARQUET, WORKBOOKS
from aar.dataset.sources import Source
from aar.errors import DataError

HEAD_ROWS = 300
BLOCK_CHARACTERS = 1 << 24
BLOCK_ROWS = 1 << 18
MAX_LINE = 1 << 16
MAX_WORKBOOK_BYTES = 1 << 30  # unpacked
LINE = "line"  # the column of each block that gives a row's line number

_FIRST_DAY = r"^(1899-12-31|1904-01-01) "  # which a cell that holds only a time of day is read with


class Table(Protocol):
    @property
    def head(self) -> list[list[str]]:
        """The first rows, title and header included, as stripped text."""

    def blocks(self, first: int, width: int, columns: Mapping[int, pl.DataType]) -> Iterator[pl.DataFrame]:
        """Rows from `head[first]` on, none wider than `width`.

        A column is named for its position. It has the type asked for where all its cells allow, or else its own.
        """


def open_source(source: Source, description: Description) -> Table:
    if source.frame is not None:
        return _Typed(source.name, source.frame.lazy())
    return open_table(source.path, source.name, description)


def open_table(path: Path, name: str, description: Description) -> Table:
    if path.is_fifo():
        raise DataError(f"{path} is a pipe, which cannot be read twice. Save the table as a file.")
    suffix = path.suffix.lower()
    with _named_faults(name):
        if suffix in PARQUET:
            return _Typed(name, pl.scan_parquet(path, glob=False))
        if suffix in WORKBOOKS:
            text = _sheet(path, name, description.sheet).write_csv(None, include_header=False)
            return _Text.open(name, partial(io.StringIO, text))
        return _Text.open(name, partial(_open_text, path, description.encoding))


@dataclass(frozen=True)
class _Text:
    name: str
    stream: Callable[[], AbstractContextManager[IO[str]]]
    separator: str
    head: list[list[str]]
    lines_before: list[int]  # each row of `head`; a quoted cell may span lines

    @classmethod
    def open(cls, name: str, stream: Callable[[], AbstractContextManager[IO[str]]]) -> "_Text":
        with stream() as text:
            lines = list(islice(iter(partial(_line, text, name), ""), HEAD_ROWS))
        if not any(line.strip() for line in lines):
            raise DataError(f"{name} is empty.")
        if "\0" in lines[0]:
            raise UnicodeError
        lines[0] = lines[0].removeprefix("\ufeff")
        separator = _separator(lines)
        reader = csv.reader(map(_unpadded, lines) if separator == " " else lines, delimiter=separator)
        head, lines_before = [], [0]
        for row in reader:
            head.append([cell.strip().strip('"') for cell in row])
            lines_before.append(reader.line_num)
        return cls(name, stream, separator, head, lines_before)

    def blocks(self, first: int, width: int, columns: Mapping[int, pl.DataType]) -> Iterator[pl.DataFrame]:
        line = self.lines_before[first] + 1
        with _named_faults(self.name), self.stream() as text:
            for _ in range(line - 1):
                text.readline()
            while block := self._next_block(text):
                frame = self._parse(block.encode(), width, columns).with_row_index(LINE, line)
                if (wide := frame.filter(pl.col(str(width)).str.strip_chars() != "")).height:
                    raise DataError(
                        f"{self.name}, line {wide[LINE][0]}: there are more cells than the table's {width} columns. "
                        f"A number or a text that holds {self.separator!r} must be in quotes."
                    )
                line += frame.height
                yield frame.drop(str(width))

    def _next_block(self, text: IO[str]) -> str:
        block = text.read(BLOCK_CHARACTERS) + _line(text, self.name)
        if '"' in block and block.count('"') % 2:
            for line in islice(iter(partial(_line, text, self.name), ""), HEAD_ROWS):
                block += line
                if line.count('"') % 2:
                    break
        block = block.removeprefix("\ufeff")
        return _unpadded(block) if self.separator == " " else block

    def _parse(self, block: bytes, width: int, columns: Mapping[int, pl.DataType]) -> pl.DataFrame:
        decimal_comma = any(cell.startswith(("0,", "-0,")) for row in self.head[-20:] for cell in row)

        def read(types: Mapping[int, pl.DataType]) -> pl.DataFrame:
            schema = {str(index): types.get(index, pl.String()) for index in range(width + 1)}
            # The header is one column wider than the table, to catch rows that are.
            header = self.separator.join(schema).encode() + b"\n"
            rows = pl.scan_csv(
                header + block,
                separator=self.separator,
                schema=schema,
                truncate_ragged_lines=True,
                decimal_comma=decimal_comma,
            )
            return rows.select(*map(str, columns), str(width)).collect()

        with suppress(pl.exceptions.ComputeError):
            return read(columns)
        try:
            return read({})
        except pl.exceptions.ComputeError:
            if b'"' not in block:
                raise
            raise DataError(f'{self.name} has a quotation mark (") that does not stand around a whole cell.') from None


@dataclass(frozen=True)
class _Typed:
    """A table whose columns have types: Parquet, or a frame."""

    name: str
    rows: pl.LazyFrame

    @property
    def head(self) -> list[list[str]]:
        with _named_faults(self.name):
            frame = self.rows.head(HEAD_ROWS).collect()
        return [frame.columns, *(["" if cell is None else str(cell) for cell in row] for row in frame.rows())]

    def blocks(self, first: int, width: int, columns: Mapping[int, pl.DataType]) -> Iterator[pl.DataFrame]:
        chosen = self.rows.select(pl.nth(index).alias(str(index)) for index in columns)
        with _named_faults(self.name):
            names, types = zip(*self.rows.collect_schema().items(), strict=True)
            if nested := [names[index] for index in columns if types[index].is_nested()]:
                raise DataError(f"{self.name}: column {nested[0]} holds several values in a cell.")
            for start in range(max(first - 1, 0), self.rows.select(pl.len()).collect().item(), BLOCK_ROWS):
                yield chosen.slice(start, BLOCK_ROWS).collect().with_row_index(LINE, start + 1)


def _sheet(path: Path, name: str, wanted: str | None) -> pl.DataFrame:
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


def _separator(lines: list[str]) -> str:
    """Commas come last, because they also stand in the numbers of files that the others separate."""
    unquoted = [re.sub(r'"[^"]*"', "", line) for line in lines if line.strip()]
    split_lines = {mark: sum(line.count(mark) >= 2 for line in unquoted) for mark in "\t;|,"}
    most = max(split_lines.values())
    if most * 4 < sum(len(line.split()) >= 3 for line in unquoted):
        return " "
    return next(mark for mark, count in split_lines.items() if count * 2 > most) if most else ","


def _unpadded(text: str) -> str:
    return "\n".join([" ".join(line.split()) for line in text.split("\n")])


def _line(text: IO[str], name: str) -> str:
    line = text.readline(MAX_LINE)
    if len(line) == MAX_LINE:
        raise DataError(f"{name} has a line of over {MAX_LINE:,} characters; a table has one sample on a line.")
    return line


@contextmanager
def _only_member(path: Path, mode: str, encoding: str) -> Iterator[IO[str]]:
    with zipfile.ZipFile(path) as archive:
        members = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
        if len(members) != 1:
            raise DataError(f"{path} holds {len(members)} files. Unpack it, and give the folder.")
        yield io.TextIOWrapper(archive.open(members[0]), encoding)


_UNPACKERS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": zstandard.open,
    ".zip": _only_member,
}


def _open_text(path: Path, encoding: str) -> Any:
    return _UNPACKERS.get(path.suffix.lower(), open)(path, "rt", encoding=encoding)


@contextmanager
def _named_faults(name: str) -> Iterator[None]:
    damage = (EOFError, OSError, zlib.error, lzma.LZMAError, zstandard.ZstdError, zipfile.BadZipFile, csv.Error)
    try:
        yield
    except UnicodeError:
        raise DataError(
            f"{name} is not text in the expected encoding. Save it as UTF-8, or state its encoding in dataset.toml: "
            'encoding = "cp1252" for Windows, "utf-16" for Excel\'s Unicode text. '
            "For an annotation file, that line goes under [[annotations]]."
        ) from None
    except (*damage, pl.exceptions.PolarsError) as error:
        raise DataError(f"{name} cannot be read: {str(error).strip().splitlines()[0][:200]}") from None
