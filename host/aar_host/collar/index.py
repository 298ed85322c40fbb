"""What a ledger knows of its CSV, kept in SQLite so that adding to a long one does not read it again.

It is only a cache. One that is missing, damaged or not of the CSV's present bytes is made anew from the CSV.
"""

import json
import sqlite3
import zlib
from contextlib import suppress
from dataclasses import astuple

import numpy as np
import polars as pl

from aar.arrays import Array
from aar.errors import DataError, StoreError
from aar_export.uplink import UplinkLayout
from aar_host.collar.history import History, Start, fingerprint
from aar_host.collar.marks import Marks
from aar_host.collar.sheet import Sheet

_FORMAT = 1
UNDATED = 0  # the hour of rows with no time


class Index:
    history: History
    # Of the CSV, as far as it has been taken in: its bytes, their CRC-32, and the file's time in nanoseconds.
    _size: int
    _crc: int
    _modified: int

    def __init__(self, sheet: Sheet, layout: UplinkLayout) -> None:
        self.path = sheet.path.with_name(f".{sheet.path.name}.index")
        self._sheet, self._layout = sheet, layout
        try:
            usable = self._open()
        except sqlite3.DatabaseError:
            usable = False
        if not usable:
            self.close()
            self.path.unlink(missing_ok=True)
            self._open()
        if self._size < sheet.size or self._modified != self._modified_now():
            self.catch_up(placed=False)

    def close(self) -> None:
        self._database.close()

    def hours(self) -> tuple[Array, Array]:
        """Each hour from 1970 that has rows, and the sums of their `Sheet.lanes`."""
        rows = self._database.execute("SELECT hour, lane, seconds FROM hours ORDER BY hour, lane").fetchall()
        table = np.array(rows).reshape(-1, self._sheet.lanes, 3)
        return table[:, 0, 0], table[:, :, 2]

    def catch_up(self, placed: bool) -> None:
        """Take in the rows that the CSV has gained. They are `placed` if `history` has them already."""
        for chunk in self._sheet.chunks(self._size):
            frame = self._sheet.frame(chunk, is_first=not self._size)
            self._add_hours(frame)
            if not placed:
                self._restore(frame)
            self.history.marks.flush()
            self._size, self._crc = self._size + len(chunk), zlib.crc32(chunk, self._crc)
        self._save()

    def follow_rewrite(self) -> None:
        """The CSV has the same rows in other bytes."""
        self._size, self._crc = self._sheet.size, self._crc_of(self._sheet.size)

    def _open(self) -> bool:
        """False if it is not of the CSV's first bytes. Their time shows that at once, unless the file was copied."""
        self._database = sqlite3.connect(self.path)
        self._database.execute("CREATE TABLE IF NOT EXISTS facts (text)")
        self._database.execute("CREATE TABLE IF NOT EXISTS hours (hour, lane, seconds, PRIMARY KEY (hour, lane))")
        row = self._database.execute("SELECT text FROM facts").fetchone()
        identity, *state = json.loads(row[0] if row else json.dumps([self._identity, 0, 0, 0, []]))
        if identity != self._identity:
            return False
        self._size, self._crc, self._modified, starts = state
        self.history = History(self._layout.model.shape.seconds, Marks(self._database), [Start(*s) for s in starts])
        untouched = (self._size, self._modified) == (self._sheet.size, self._modified_now())
        return bool(untouched or (self._size <= self._sheet.size and self._crc == self._crc_of(self._size)))

    @property
    def _identity(self) -> str:
        return f"{_FORMAT} {self._layout.model.hash}"

    def _modified_now(self) -> int:
        return self._sheet.path.stat().st_mtime_ns if self._sheet.size else 0

    def _crc_of(self, size: int) -> int:
        crc = 0
        for chunk in self._sheet.chunks(0, size):
            crc = zlib.crc32(chunk, crc)
        return crc

    def _save(self) -> None:
        self._modified = self._modified_now()
        starts = [astuple(start) for starts in self.history.starts.values() for start in starts]
        text = json.dumps([self._identity, self._size, self._crc, self._modified, starts])
        self._database.execute("DELETE FROM facts")
        self._database.execute("INSERT INTO facts VALUES (?)", [text])
        self._database.commit()

    def _add_hours(self, frame: pl.DataFrame) -> None:
        """A period goes to the hour of its middle."""
        lanes = [f"s{lane}" for lane in range(self._sheet.lanes)]
        middle = ((pl.col("ended") - pl.col(lanes[-1]) / 2) // 3600).cast(pl.Int64).clip(UNDATED)
        sums = frame.group_by(hour=middle).agg(pl.col(lanes).sum())
        rows = ((hour, lane, seconds) for hour, *row in sums.iter_rows() for lane, seconds in enumerate(row))
        add = "INSERT INTO hours VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET seconds = seconds + excluded.seconds"
        self._database.executemany(add, rows)

    def _restore(self, frame: pl.DataFrame) -> None:
        """Rows keep the places that they were given."""
        marks = np.fromiter(map(fingerprint, frame["payload"].to_list()), np.uint32, len(frame))
        places, times = frame["place"].to_numpy().astype(np.int64), frame["ended"].to_numpy()
        groups = frame.with_row_index().group_by("collar", "start", maintain_order=True)
        for collar, number, payload, listed in groups.agg(pl.col("payload").first(), "index").iter_rows():
            rows = np.array(listed)
            own, ended = places[rows], times[rows]
            count = self.history.marks.put_many(collar, number, own, np.column_stack([marks[rows], ended]))
            anchor = int(np.argmax(np.where(ended, own, -1)))
            start = self._start(collar, number, payload, int(own[0]))
            start.extend(int(own.min()), int(own.max()), count, int(own[anchor]), int(ended[anchor]))

    def _start(self, collar: str, number: int, payload: str, place: int) -> Start:
        starts = self.history.starts[collar]
        with suppress(StopIteration):
            return next(start for start in starts if start.number == number)
        try:
            period = self._layout.decode(bytes.fromhex(payload))[-1]
        except (DataError, ValueError) as error:
            raise StoreError(f"{self._sheet.path}, payload {payload}: {error}; choose another --out") from error
        seconds = period.windows * self._layout.model.shape.seconds
        starts.append(start := Start(collar, number, period.version, period.boot, seconds, place, place))
        starts.sort(key=lambda start: start.number)
        return start
