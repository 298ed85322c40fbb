"""The time-budget CSV: one row for each uplink, only ever added to."""

import csv
import io
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout
from pydantic import BaseModel

from aar.errors import DataError, StoreError
from aar.graph.model import Model
from aar.io.files import require_file
from aar.io.sheets import as_text
from aar_export.uplink import UplinkLayout
from aar_host.collar.history import Entry, History
from aar_host.collar.packets import Packet, parse_time

_COLUMNS = ["collar", "received", "restarts", "period", "event", "missed_before", "period_seconds", "lost_seconds"]


class LedgerSummary(BaseModel):
    """`added`, `repeated` and `refused` count since the file was opened; the rest cover all of it."""

    csv: str
    added: int
    repeated: int
    refused: dict[str, int]
    uplinks: int
    collars: int
    missing: int
    restarts: int
    lost_seconds: float
    seconds: dict[str, float]


class Ledger:
    """Each row keeps its payload, so a ledger that is opened again knows what it has already seen."""

    def __init__(self, file: BinaryIO, path: Path, model: Model) -> None:
        self.history = History(UplinkLayout(model))
        self.path = path
        self.added = self.repeated = 0
        self.refused: Counter[str] = Counter()  # by cause
        self._file, self._model = file, model
        vector = range(model.graph.output.tensor.size)
        values = [_as_text(f"{name}_s") for name in model.classes] if model.head else [f"v{i}" for i in vector]
        self._header = [*_COLUMNS, *values, "payload"]
        self._resume()
        self.history.change_source()

    def add(self, packets: Iterable[Packet]) -> list[Entry]:
        """The new ones, which are on disk when this returns."""
        entries = []
        for packet in packets:
            try:
                entry = self.history.add(replace(packet, collar=_as_text(packet.collar)))
            except DataError as error:
                self.refused[str(error)] += 1
            else:
                self.repeated += entry is None
                entries += [entry] if entry else []
        if entries:
            self._append([*([] if self._file.tell() else [self._header]), *map(self._row, entries)])
        self.added += len(entries)
        return entries

    def summary(self) -> LedgerSummary:
        entries, seconds = self.history.entries, self._model.shape.seconds
        names = self._model.classes if self._model.head else ()
        return LedgerSummary(
            csv=str(self.path),
            added=self.added,
            repeated=self.repeated,
            refused=dict(self.refused),
            uplinks=len(entries),
            collars=len({entry.packet.collar for entry in entries}),
            missing=self.history.missing,
            restarts=self.history.restarts,
            lost_seconds=seconds * sum(entry.uplink.lost for entry in entries),
            seconds={name: seconds * sum(e.uplink.counts[i] for e in entries) for i, name in enumerate(names)},
        )

    def _row(self, entry: Entry) -> list[object]:
        packet, uplink, tensor = entry.packet, entry.uplink, self._model.graph.output.tensor
        times = [f"{n * self._model.shape.seconds:.10g}" for n in (uplink.windows, uplink.lost, *uplink.counts)]
        vector = [] if self._model.head else [""] * tensor.size if uplink.vector is None else tensor.real(uplink.vector)
        received = f"{packet.received:%Y-%m-%dT%H:%M:%SZ}" if packet.received else ""
        place = [entry.start, entry.period, entry.event, entry.missed]
        return [packet.collar, received, *place, *times, *vector, f"0x{packet.payload.hex()}"]

    def _append(self, rows: Iterable[Iterable[object]]) -> None:
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(rows)
        left, size = text.getvalue().encode(), self._file.tell()
        try:
            while left:
                left = left[self._file.write(left) :]
            os.fsync(self._file.fileno())
        except OSError as error:
            self._file.truncate(size)
            raise StoreError(f"cannot add to {self.path}, which is as it was: {error.strerror}") from error

    def _resume(self) -> None:
        self._file.seek(0)
        contents = self._file.read()
        lines = contents.splitlines(keepends=True)
        if lines and _cells(lines[0].removeprefix(b"\xef\xbb\xbf")) != self._header:
            raise StoreError(f"{self.path} does not have the columns of this model's time budget; choose another --out")
        for number, line in enumerate(lines[1:], 2):
            try:
                self._remember(line)
            except (DataError, ValueError, csv.Error) as error:
                if line.endswith((b"\n", b"\r")):
                    raise StoreError(f"{self.path}, line {number:,}: {error}; choose another --out") from error
                self._set_aside(line)
                return
        if lines and not contents.endswith((b"\n", b"\r")):
            self._file.write(b"\n")

    def _set_aside(self, last_line: bytes) -> None:
        """It is most likely a write that was cut short, but it may be someone's note."""
        with self.path.with_name(f"{self.path.name}.cut").open("ab") as kept:
            kept.write(last_line + b"\n")
        self._file.truncate(self._file.seek(-len(last_line), os.SEEK_END))

    def _remember(self, line: bytes) -> None:
        if not any(cells := _cells(line)):
            return
        if len(cells) != len(self._header):
            raise ValueError(f"it has {len(cells)} cells, not {len(self._header)}")
        payload = bytes.fromhex(cells[-1].removeprefix("0x"))
        self.history.add(Packet(payload, cells[0], parse_time(cells[1]) if cells[1] else None))


@contextmanager
def open_ledger(path: Path, model: Model) -> Iterator[Ledger]:
    """Create `path` or continue it. One process at a time can have it."""
    require_file(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(path.with_name(f".{path.name}.lock"), timeout=1), path.open("a+b", buffering=0) as file:
            try:
                yield Ledger(file, path, model)
            finally:
                if not path.stat().st_size:
                    path.unlink()
    except Timeout as error:
        raise StoreError(f"another command is writing {path}; stop it, or choose another --out") from error


def _cells(line: bytes) -> list[str]:
    return next(csv.reader([line.decode(errors="replace")]), [])


def _as_text(name: str) -> str:
    """On one line, and never a formula to a spreadsheet."""
    return as_text(" ".join(name.split()).encode(errors="replace").decode())
