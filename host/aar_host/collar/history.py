"""Puts each collar's periods in their place in time, and so finds what is missing, repeated or after a restart."""

import zlib
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

from aar_export.uplink import SEQUENCE_BITS, Period
from aar_host.collar.marks import Marks

_SLACK_S = 3600  # by which a server's or a PC's time may differ from the collar's
_DRIFT = 0.02  # of a collar's clock, at most
_NEAR = 16  # periods
_BOOTS = 256


class Entry(NamedTuple):
    """A period in its place. Times are seconds from 1970 in UTC, and 0 where they are not known."""

    collar: str
    ended: int
    period: Period
    start: int  # 0 for a collar's first start that we know of, and one more after each restart
    place: int  # periods since that start
    event: Literal["", "restart", "late"]
    missed: int  # periods that had not come between the latest one and this


@dataclass
class Start:
    """What is known of a collar from one start to the next."""

    collar: str
    number: int
    version: int
    boot: int
    seconds: float  # of a period
    first: int
    latest: int
    count: int = 0
    anchor: int = 0  # the latest period with a time
    anchor_time: int = 0

    def time_of(self, place: int) -> float:
        """When that period ends; the start itself is the end of period -1."""
        return self.anchor_time + (place - self.anchor) * self.seconds

    def extend(self, first: int, latest: int, count: int, anchor: int, anchor_time: int) -> None:
        self.first, self.latest, self.count = min(self.first, first), max(self.latest, latest), self.count + count
        if anchor_time and (anchor >= self.anchor or not self.anchor_time):
            self.anchor, self.anchor_time = anchor, anchor_time


def fingerprint(hex_payload: str) -> int:
    """Never 0, which marks a period that has not come."""
    return zlib.crc32(hex_payload.encode()) or 1


class History:
    """It holds a few numbers for each start. Each period's fingerprint and time are in `marks`."""

    def __init__(self, window_seconds: float, marks: Marks, starts: list[Start] | None = None) -> None:
        self.marks, self._window_seconds = marks, window_seconds
        self.starts: dict[str, list[Start]] = defaultdict(list)
        for start in starts or ():
            self.starts[start.collar].append(start)
        self._reached: dict[str, tuple[int, int]] = {}  # how far each collar's periods have come in the log being read

    def add(self, collar: str, period: Period, ended: int = 0, logged: bool = False) -> Entry | None:
        """None for a repeat. A period that is `logged` comes from the collar's own flash, so its number is trusted."""
        mark, starts, doubted = fingerprint(period.payload.hex()), self.starts[collar], 0 if logged else ended
        alike = self._alike(collar, period)
        if original := self._original(alike, period, mark, doubted):
            self._reached[collar] = original
            return None
        start, place = self._place(alike, period, doubted, logged)
        event: Literal["", "restart", "late"] = ""
        if start is None:
            number, seconds = max((s.number for s in starts), default=-1) + 1, period.windows * self._window_seconds
            start = Start(collar, number, period.version, period.boot, seconds, place, place, 0, place, ended)
            event, missed = ("restart", place + self._silence_before(start)) if starts else ("", 0)
            starts.append(start)
        else:
            event, missed = "late" if place < start.latest else "", max(0, place - start.latest - 1)
            if logged and not ended and start.anchor_time:
                ended = round(start.time_of(place))
        start.extend(place, place, 1, place, ended)
        self.marks.put(collar, start.number, place, mark, ended)
        self._reached[collar] = start.number, start.latest
        return Entry(collar, ended, period, start.number, place, event, missed)

    def knows(self, collar: str, period: Period) -> bool:
        """Whether it has this very period of that collar."""
        return self._original(self._alike(collar, period), period, fingerprint(period.payload.hex()), 0) is not None

    def follows(self, collar: str, period: Period, ended: int) -> bool:
        """Whether the period belongs to a start of that collar that it has."""
        return self.knows(collar, period) or self._place(self._alike(collar, period), period, ended)[0] is not None

    @property
    def collars(self) -> list[str]:
        return sorted(collar for collar, starts in self.starts.items() if starts)

    @property
    def restarts(self) -> int:
        return sum(len(self.starts[collar]) - 1 for collar in self.collars)

    @property
    def missing(self) -> int:
        """Periods that have not come, though later ones have. Those before a collar's first do not count."""
        missing = 0
        for starts in (self.starts[collar] for collar in self.collars):
            dated = sorted((start for start in starts if start.anchor_time), key=lambda start: start.time_of(-1))
            earliest = dated[0] if starts[0].anchor_time else starts[0]
            missing += sum(start.latest + 1 - start.count for start in starts) - earliest.first
            missing += sum(self._silence(before, after) for before, after in pairwise(dated))
        return missing

    def _silence(self, before: Start, after: Start) -> int:
        """Whole periods from one start's last to the next start, less those of any undated starts between them."""
        seconds = after.time_of(-1) - before.time_of(before.latest)
        for start in self.starts[before.collar] if before.version > 1 else ():  # where boots count up
            if not start.anchor_time and 0 < (start.boot - before.boot) % _BOOTS < (after.boot - before.boot) % _BOOTS:
                seconds -= (start.latest + 1) * start.seconds
        return max(0, int(seconds / before.seconds + _DRIFT))

    def _silence_before(self, new: Start) -> int:
        earlier = [s for s in self.starts[new.collar] if s.anchor_time and s.time_of(-1) < new.time_of(-1)]
        return self._silence(max(earlier, key=lambda s: s.time_of(-1)), new) if earlier and new.anchor_time else 0

    def _alike(self, collar: str, period: Period) -> list[Start]:
        """Two starts can have the same boot number. The newest comes first."""
        return [s for s in reversed(self.starts[collar]) if s.boot == period.boot and s.version == period.version]

    def _place(self, alike: list[Start], period: Period, ended: int, logged: bool = False) -> tuple[Start | None, int]:
        """The start that a new period belongs to, if any, and its place there."""
        for start in alike:
            if ended and start.anchor_time:
                elapsed = ended - start.anchor_time
                place = _nearest(period, start.anchor + round(elapsed / start.seconds))
                backwards = place < start.anchor and elapsed > start.seconds
                fits = not backwards and abs(start.time_of(place) - ended) <= _slack(start) + _DRIFT * abs(elapsed)
            else:  # a number near 0 that is far from all the others is likelier a restart than the end of a long gap
                place = _nearest(period, start.latest)
                fits = logged or period.sequence >= _NEAR or start.first - _NEAR <= place <= start.latest + _NEAR
            if fits and (place > start.latest or not self.marks.get(start.collar, start.number, place)[0]):
                return start, place
        return None, period.sequence

    def _original(self, alike: list[Start], period: Period, mark: int, ended: int) -> tuple[int, int] | None:
        """The start and place that the period repeats. The same bytes can be news once the sequence has come round.

        Times tell the two apart. Without them, it is news only if it carries on from the latest in the same log.
        """
        found, sequences = [], 1 << SEQUENCE_BITS[period.version]
        reached = self._reached.get(alike[0].collar) if alike else None
        for start in alike:
            ahead = (period.sequence - start.latest) % sequences
            carries_on = reached == (start.number, start.latest) and 0 < ahead <= _NEAR
            for place in range(start.latest - -ahead % sequences, -1, -sequences):
                if ended and start.anchor_time and place <= start.anchor and ended > start.anchor_time + _slack(start):
                    break
                seen, time = self.marks.get(start.collar, start.number, place)
                if seen == mark and (abs(ended - time) <= _slack(start) if ended and time else not carries_on):
                    found.append((start.number, place))
                if ended and time and time < ended - _slack(start):
                    break
        return min([each for each in found if reached and each >= reached] or found) if found else None


def _nearest(period: Period, due: int) -> int:
    """The place with the period's sequence number that is nearest to the one that is due."""
    sequences = 1 << SEQUENCE_BITS[period.version]
    nearest = due + (period.sequence - due + sequences // 2) % sequences - sequences // 2
    return nearest if nearest >= 0 else period.sequence


def _slack(start: Start) -> float:
    """From version 2, a modem may hold an uplink back for up to a period."""
    return _SLACK_S + start.seconds * (start.version > 1)
