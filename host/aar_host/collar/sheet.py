"""The time-budget CSV as text: its columns, its rows, and the file that they are only ever added to."""

import csv
import io
import os
import re
import shutil
import time
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

import polars as pl

from aar.errors import DataError, StoreError
from aar.graph.decisions import FLAGS
from aar.io.files import atomic_file
from aar.io.sheets import as_text
from aar_export.uplink import UplinkLayout
from aar_host.collar.history import Entry

_PLACE = ["collar", "received", "restarts", "period", "event", "missed_before", "period_seconds", "lost_seconds"]
_FLAGGED = ["flagged_seconds", "flag"]  # from version 2 of the uplinks
_TIME = "%Y-%m-%dT%H:%M:%SZ"
_CHUNK_BYTES = 1 << 23
_MAX_LINE_BYTES = 1 << 16


class Sheet:
    def __init__(self, path: Path, layout: UplinkLayout) -> None:
        self.path, self._layout, model = path, layout, layout.model
        vector = [f"v{index}" for index in range(model.graph.output.tensor.size)]
        self._values = [one_line(f"{name}_s") for name in model.classes] if model.head else vector
        self._flagged = False
        self._seconds = cache(lambda windows: f"{windows * model.shape.seconds:.10g}")
        if self.size:
            self._check_header()
            self._mend_last_line()

    @property
    def size(self) -> int:
        return self.path.stat().st_size if self.path.exists() else 0

    @property
    def lanes(self) -> int:
        """Columns of seconds in a frame: each behaviour's, the lost, the flagged, and the whole period's."""
        return (len(self._values) if self._layout.model.head else 0) + 3

    def append(self, entries: list[Entry]) -> None:
        """They are on disk when this returns."""
        text, size = io.StringIO(), self.size
        rows = csv.writer(text, lineterminator="\n")
        rows.writerows([] if size else [self._header(self._flagged)])
        rows.writerows(map(self._row, entries))
        with self.path.open("ab", buffering=0) as file:
            try:
                left = memoryview(text.getvalue().encode())
                while left:
                    left = left[file.write(left) :]
                os.fsync(file.fileno())
            except OSError as error:
                file.truncate(size)
                raise StoreError(f"cannot add to {self.path}, which is as it was: {error.strerror}") from error

    def widen(self) -> bool:
        """Give it the columns of version 2. True if its rows had to be written anew, all or nothing, to gain them."""
        if rewrite := not self._flagged and self.size > 0:
            with atomic_file(self.path) as scratch, scratch.open("wb") as wider:
                for index, chunk in enumerate(self.chunks(0)):
                    header, chunk = re.split(rb"(?<=\n)", chunk, maxsplit=1) if index == 0 else (b"", chunk)
                    wider.write(re.sub(rb",(?=[^,]*$)", f",{','.join(_FLAGGED)},".encode(), header))
                    wider.write(re.sub(rb",(?=[^,\n]*\n)", b",0,,", chunk))
                wider.flush()
                os.fsync(wider.fileno())
                shutil.copymode(self.path, scratch)
        self._flagged = True
        return rewrite

    def chunks(self, start: int, stop: int | None = None) -> Iterator[bytes]:
        """Whole lines, some megabytes at a time."""
        stop = self.size if stop is None else stop
        if start < stop:
            with self.path.open("rb") as file:
                file.seek(start)
                while chunk := file.read(min(_CHUNK_BYTES, stop - file.tell())):
                    yield chunk + (b"" if chunk.endswith(b"\n") else file.readline(stop - file.tell()))

    def frame(self, chunk: bytes, is_first: bool) -> pl.DataFrame:
        """collar, ended (0 if unknown), start, place, event, payload, and the `lanes` as s0, s1, ..."""
        names = [*_PLACE, *(f"value{i}" for i in range(len(self._values))), *_FLAGGED * self._flagged, "payload"]
        lanes = [*(f"value{i}" for i in range(self.lanes - 3)), "lost_seconds", "flagged_seconds", "period_seconds"]
        body = chunk.partition(b"\n")[2] if is_first else chunk
        try:
            header = ",".join(names).encode() + b"\n"
            cells = pl.read_csv(header + body, infer_schema=False, encoding="utf8-lossy")
            frame = cells.filter(pl.col("collar").is_not_null() | pl.col("payload").is_not_null()).select(
                pl.col("collar").fill_null(""),
                pl.col("event").fill_null(""),
                pl.col("payload").str.to_lowercase().str.strip_prefix("0x"),
                ended=pl.col("received").str.to_datetime(_TIME, cache=False).dt.epoch("s").fill_null(0),
                start=pl.col("restarts").cast(pl.UInt32),
                place=pl.col("period").cast(pl.UInt32),
                **{f"s{i}": (pl.col(n) if n in names else pl.lit(0)).cast(pl.Float64) for i, n in enumerate(lanes)},
            )
            if frame.null_count().sum_horizontal().item():
                raise ValueError("a cell is empty")
        except (pl.exceptions.PolarsError, ValueError) as error:
            raise StoreError(f"{self.path}{self._first_fault() or f': {error}'}; choose another --out") from error
        return frame

    def _header(self, flagged: bool) -> list[str]:
        return [*_PLACE, *self._values, *_FLAGGED * flagged, "payload"]

    def _row(self, entry: Entry) -> list[object]:
        period, model = entry.period, self._layout.model
        cells: list[object] = [*map(self._seconds, (period.windows, period.lost, *period.counts))]
        if not model.head:
            tensor = model.graph.output.tensor
            cells.extend([""] * tensor.size if period.vector is None else tensor.real(period.vector))
        if self._flagged:
            cells += [self._seconds(period.flagged), FLAGS[period.flag]]
        received = time.strftime(_TIME, time.gmtime(entry.ended)) if entry.ended else ""
        return [entry.collar, received, *entry[3:], *cells, f"0x{period.payload.hex()}"]

    def _check_header(self) -> None:
        with self.path.open("rb") as file:
            header = _cells(file.readline(_MAX_LINE_BYTES).removeprefix(b"\xef\xbb\xbf"))
        if header not in (self._header(False), self._header(True)):
            raise StoreError(f"{self.path} does not have the columns of this model's time budget; choose another --out")
        self._flagged = header == self._header(True)

    def _mend_last_line(self) -> None:
        """One with no end is most likely a write that was cut short, but it may be someone's note."""
        with self.path.open("r+b") as file:
            file.seek(max(0, self.size - _MAX_LINE_BYTES))
            before, _, line = file.read().rpartition(b"\n")
            if line and before and self._fault(line):
                with self.path.with_name(f"{self.path.name}.cut").open("ab") as kept:
                    kept.write(line + b"\n")
                file.truncate(self.size - len(line))
            elif line:
                file.write(b"\n")

    def _first_fault(self) -> str | None:
        with self.path.open("rb") as file:
            faults = ((number, self._fault(line)) for number, line in enumerate(file, 1) if number > 1)
            return next((f", line {number:,}: {fault}" for number, fault in faults if fault), None)

    def _fault(self, line: bytes) -> str | None:
        cells, width = _cells(line), len(self._header(self._flagged))
        try:
            if any(cells) and len(cells) != width:
                return f"it has {len(cells)} cells, not {width}"
            if any(cells):
                self._layout.decode(bytes.fromhex(cells[-1].removeprefix("0x")))
                _ = cells[1] and time.strptime(cells[1], _TIME), int(cells[2]), int(cells[3]), float(cells[6])
        except (DataError, ValueError) as error:
            return str(error)
        return None


def one_line(name: str) -> str:
    """And never a formula to a spreadsheet."""
    return as_text(" ".join(name.split()).encode(errors="replace").decode())


def _cells(line: bytes) -> list[str]:
    lines: Iterable[str] = line.decode(errors="replace").splitlines()[:1]
    return next(csv.reader(lines), [])
