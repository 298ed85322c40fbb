"""A time budget: one row for each period of each collar, and never the same period twice."""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import BaseModel

from aar.errors import DataError, StoreError
from aar.graph.model import Model
from aar.io.files import require_file
from aar_export.uplink import Period, UplinkLayout
from aar_host.collar.history import Entry
from aar_host.collar.index import Index
from aar_host.collar.packets import UNNAMED, Packet
from aar_host.collar.sheet import Sheet, one_line

_SURE = 4  # periods in common, which chance does not give two collars


class LedgerSummary(BaseModel):
    """`added`, `repeated` and `refused` count since the file was opened; the rest cover all of it."""

    csv: str
    added: int  # periods
    repeated: int
    refused: dict[str, int]  # uplinks, by cause
    uplinks: int  # rows
    collars: int
    missing: int
    restarts: int
    lost_seconds: float
    flagged_seconds: float
    seconds: dict[str, float]


class Ledger:
    def __init__(self, sheet: Sheet, index: Index, layout: UplinkLayout) -> None:
        self.sheet, self.index, self.layout = sheet, index, layout
        self.path, self.history = sheet.path, index.history
        self.added = self.repeated = 0
        self.refused: Counter[str] = Counter()

    def add(self, packets: Iterable[Packet], logged: bool = False) -> list[Entry]:
        """The new periods, which are on disk when this returns. `logged` packets are from a collar's own flash."""
        entries, name_of, seconds = [], cache(one_line), self.layout.model.shape.seconds
        for packet in packets:
            periods = self._periods(packet)
            for offset, period in enumerate(periods, 1 - len(periods)):  # the last has just ended
                ended = packet.received and round(packet.received + offset * period.windows * seconds)
                if entry := self.history.add(name_of(packet.collar or UNNAMED), period, ended, logged):
                    entries.append(entry)
                else:
                    self.repeated += 1
        if entries:
            if any(entry.period.version > 1 for entry in entries) and self.sheet.widen():
                self.index.follow_rewrite()
            self.sheet.append(entries)
            self.added += len(entries)
            self.index.catch_up(placed=True)
        return entries

    def require_same_collar(self, packets: Iterable[Packet]) -> None:
        """Packets with no name may join those that had none only if they plainly carry on from them."""
        if UNNAMED in self.history.collars:
            nameless = (packet for packet in packets if packet.collar is None)
            first = next(((p, packet) for packet in nameless for p in self._periods(packet, count=False)), None)
            if first and not self.history.follows(UNNAMED, first[0], first[1].received):
                raise DataError(
                    f"these uplinks have no collar's name, and do not carry on from those in {self.path} that had "
                    f"none. Name their collar with --collar; if it is the same one after a restart, --collar {UNNAMED}"
                )

    def owner_of(self, packets: Iterable[Packet], name: str | None) -> str:
        """The name for a collar's log, under which the periods that it has already sent are not counted again."""
        periods = [period for packet in packets for period in self._periods(packet, count=False)]
        boots, shared = {period.boot for period in periods}, Counter[str]()
        for collar in self.history.collars:
            if own := boots & {start.boot for start in self.history.starts[collar]}:
                shared[collar] = sum(self.history.knows(collar, period) for period in periods if period.boot in own)
        (likeliest, most), (_, second) = [*shared.most_common(2), (UNNAMED, 0), (UNNAMED, 0)][:2]
        if name is not None:
            if most >= _SURE and not shared[one_line(name)]:
                raise DataError(f"{self.path} has this collar's periods under the name {likeliest!r}, not {name!r}")
            return name
        if self.history.collars and most <= 2 * second:
            raise DataError(f"nothing in {self.path} shows which collar this is; name it with --collar")
        return likeliest

    def summary(self) -> LedgerSummary:
        model, history = self.layout.model, self.history
        *seconds, lost, flagged, _ = self.index.hours()[1].sum(axis=0).round(6).tolist()
        return LedgerSummary(
            csv=str(self.path),
            added=self.added,
            repeated=self.repeated,
            refused=dict(self.refused),
            uplinks=sum(start.count for starts in history.starts.values() for start in starts),
            collars=len(history.collars),
            missing=history.missing,
            restarts=history.restarts,
            lost_seconds=lost,
            flagged_seconds=flagged,
            seconds=dict(zip(model.classes, seconds, strict=False)),
        )

    def _periods(self, packet: Packet, count: bool = True) -> list[Period]:
        try:
            return self.layout.decode(packet.payload)
        except DataError as error:
            self.refused.update([str(error)] * count)
            return []


@contextmanager
def open_ledger(path: Path, model: Model) -> Iterator[Ledger]:
    """Create `path` or continue it. One process at a time can have it."""
    require_file(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    layout = UplinkLayout(model)
    try:
        with FileLock(path.with_name(f".{path.name}.lock"), timeout=1):
            sheet = Sheet(path, layout)
            index = Index(sheet, layout)
            try:
                with closing(index):
                    yield Ledger(sheet, index, layout)
            finally:
                for leftover in () if sheet.size else (path, index.path):
                    leftover.unlink(missing_ok=True)
    except Timeout as error:
        raise StoreError(f"another command is writing {path}; stop it, or choose another --out") from error
    except sqlite3.Error as error:
        raise StoreError(
            f"cannot use the index of {path} ({error}). The CSV is sound: make room on the disk, or delete "
            f"{path.with_name(f'.{path.name}.index')}, and run this again"
        ) from error
