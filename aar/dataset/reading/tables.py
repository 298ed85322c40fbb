"""Files and frames as tables: their first rows to look at, then blocks of bounded size."""

import csv
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import IO, Protocol

import polars as pl
import zstandard

from aar.dataset.description import Description
from aar.dataset.formats import DEVICE_FILES, PARQUET, WORKBOOKS
from aar.dataset.reading.devices import read_device_file
from aar.dataset.reading.text import (
    WESTERN,
    encoding_of,
    find_separator,
    open_text,
    read_line,
    read_whole_rows,
    unpadded,
    without_cut_line,
)
from aar.dataset.reading.workbooks import read_sheet
from aar.dataset.sources import Source
from aar.errors import DataError

HEAD_ROWS = 300
BLOCK_CHARACTERS = 1 << 24
BLOCK_ROWS = 1 << 18
LINE = "line"  # the column of each block that gives a row's line number


class Table(Protocol):
    @property
    def head(self) -> list[list[str]]:
        """The first rows, title and header included, as stripped text."""

    @property
    def remarks(self) -> list[str]:
        """What the user should know of how the file was read."""

    def blocks(
        self, first: int, width: int, columns: Mapping[int, pl.DataType], on_cut: Callable[[], None] | None = None
    ) -> Iterator[pl.DataFrame]:
        """Rows from `head[first]` on, none wider than `width`.

        A column is named for its position. It has the type asked for where all its cells allow, or else its own.
        With `on_cut`, a half-written last row is left out, and that is called.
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
            text = read_sheet(path, name, description.sheet).write_csv(None, include_header=False)
            return _Text.open(name, partial(io.StringIO, text))
        if suffix in DEVICE_FILES:
            frame, remarks = read_device_file(path, name)
            return _Typed(name, frame.lazy(), remarks)
        stat = path.stat()
        encoding = description.encoding or encoding_of(path, (stat.st_ctime_ns + stat.st_mtime_ns, stat.st_size))
        table = _Text.open(name, partial(open_text, path, encoding))
        if encoding == WESTERN and not description.encoding:
            table.remarks.append("Read as Western European text; if letters look wrong, state `encoding`. See")
        return table


@dataclass(frozen=True)
class _Text:
    name: str
    stream: Callable[[], AbstractContextManager[IO[str]]]
    separator: str
    head: list[list[str]]
    lines_before: list[int]  # each row of `head`; a quoted cell may span lines
    remarks: list[str] = field(default_factory=list)

    @classmethod
    def open(cls, name: str, stream: Callable[[], AbstractContextManager[IO[str]]]) -> "_Text":
        with stream() as text:
            lines = list(islice(iter(partial(read_line, text, name), ""), HEAD_ROWS))
        if not any(line.strip() for line in lines):
            raise DataError(f"{name} is empty.")
        if "\0" in lines[0]:
            raise UnicodeError
        lines[0] = lines[0].removeprefix("\ufeff")
        separator = find_separator(lines)
        reader = csv.reader(map(unpadded, lines) if separator == " " else lines, delimiter=separator)
        head, lines_before = [], [0]
        for row in reader:
            head.append([cell.strip().strip('"') for cell in row])
            lines_before.append(reader.line_num)
        return cls(name, stream, separator, head, lines_before)

    def blocks(
        self, first: int, width: int, columns: Mapping[int, pl.DataType], on_cut: Callable[[], None] | None = None
    ) -> Iterator[pl.DataFrame]:
        line = self.lines_before[first] + 1
        with _named_faults(self.name), self.stream() as text:
            for _ in range(line - 1):
                text.readline()
            pieces = self._pieces(text, on_cut)
            while block := _next_block(pieces, self.separator.join(map(str, range(width + 1)))):
                frame = self._parse(block, width, columns).with_row_index(LINE, line)
                if (wide := frame.filter(pl.col(str(width)).str.strip_chars() != "")).height:
                    raise DataError(
                        f"{self.name}, line {wide[LINE][0]}: there are more cells than the table's {width} columns. "
                        f"A number or a text that holds {self.separator!r} must be in quotes."
                    )
                line += frame.height
                yield frame.drop(str(width))

    def _pieces(self, text: IO[str], on_cut: Callable[[], None] | None) -> Iterator[str]:
        """Whole rows, a few at a time, so that decoding them reuses its memory."""
        size, held = min(BLOCK_CHARACTERS, 1 << 17), ""
        while piece := read_whole_rows(text, size, self.name):
            if len(piece) >= size and piece.endswith("\n"):  # or else it is the end, and stays with the rows before it
                yield held
                held = ""
            held += unpadded(piece) if self.separator == " " else piece
        whole = without_cut_line(held, self.separator) if on_cut else held
        if on_cut and len(whole) < len(held.rstrip("\0")):
            on_cut()
        yield whole

    def _parse(self, block: bytes, width: int, columns: Mapping[int, pl.DataType]) -> pl.DataFrame:
        decimal_comma = any(cell.startswith(("0,", "-0,")) for row in self.head[-20:] for cell in row)

        def read(types: Mapping[int, pl.DataType]) -> pl.DataFrame:
            schema = {str(index): types.get(index, pl.String()) for index in range(width + 1)}
            rows = pl.scan_csv(
                block,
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
    """A table whose columns have types: Parquet, a frame or a logger's own file."""

    name: str
    rows: pl.LazyFrame
    remarks: list[str] = field(default_factory=list)

    @cached_property
    def head(self) -> list[list[str]]:
        with _named_faults(self.name):
            frame = self.rows.head(HEAD_ROWS).collect()
        return [frame.columns, *(["" if cell is None else str(cell) for cell in row] for row in frame.rows())]

    def blocks(
        self, first: int, width: int, columns: Mapping[int, pl.DataType], on_cut: Callable[[], None] | None = None
    ) -> Iterator[pl.DataFrame]:
        chosen = self.rows.select(pl.nth(index).alias(str(index)) for index in columns)
        with _named_faults(self.name):
            names, types = zip(*self.rows.collect_schema().items(), strict=True)
            if nested := [names[index] for index in columns if types[index].is_nested()]:
                raise DataError(f"{self.name}: column {nested[0]} holds several values in a cell.")
            for start in range(max(first - 1, 0), self.rows.select(pl.len()).collect().item(), BLOCK_ROWS):
                yield chosen.slice(start, BLOCK_ROWS).collect().with_row_index(LINE, start + 1)


def _next_block(pieces: Iterator[str], header: str) -> bytes:
    """Empty at the end. The header is one column wider than the table, to catch rows that are."""
    block = io.BytesIO()
    start = block.write(f"{header}\n".encode())
    while block.tell() < BLOCK_CHARACTERS and (piece := next(pieces, None)) is not None:
        block.write(piece.encode())
    return block.getvalue() if block.tell() > start else b""


@contextmanager
def _named_faults(name: str) -> Iterator[None]:
    damage = (EOFError, OSError, zlib.error, lzma.LZMAError, zstandard.ZstdError, zipfile.BadZipFile, csv.Error)
    try:
        yield
    except UnicodeError:
        raise DataError(
            f"{name} is not text in the expected encoding. Save it as UTF-8, or state its encoding in dataset.toml: "
            'encoding = "...". '
            "For an annotation file, that line goes under [[annotations]]."
        ) from None
    except (*damage, pl.exceptions.PolarsError) as error:
        raise DataError(f"{name} cannot be read: {str(error).strip().splitlines()[0][:200]}") from None
