"""Puts each collar's uplinks in their place in time, and so finds what is missing, repeated or after a restart."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Literal

from aar_export.uplink import SEQUENCES, Uplink, UplinkLayout
from aar_host.collar.packets import Packet

_REPEAT_WITHIN_S = 3600
_JUST_AHEAD = 16  # periods


@dataclass(frozen=True)
class Entry:
    """An uplink in its place."""

    packet: Packet
    uplink: Uplink
    start: int  # 0 for a collar's first start that we know of, and one more after each restart
    period: int  # since that start
    event: Literal["", "restart", "late"]
    missed: int  # periods that had not come between the latest one and this


@dataclass
class _Start:
    """One collar's uplinks from one start to the next."""

    number: int
    entries: dict[int, Entry] = field(default_factory=dict)  # by period
    latest: int = -1

    def place(self, packet: Packet, uplink: Uplink, period_seconds: float) -> int:
        """The period with the uplink's sequence number that is nearest to the one that is due."""
        due, last = self.latest, self.entries[self.latest].packet.received
        if packet.received and last:
            due += round((packet.received - last).total_seconds() / period_seconds)
        nearest = due + (uplink.sequence - due + SEQUENCES // 2) % SEQUENCES - SEQUENCES // 2
        return nearest if nearest >= 0 else uplink.sequence


class History:
    def __init__(self, layout: UplinkLayout) -> None:
        self.layout = layout
        self.entries: list[Entry] = []
        self._starts: dict[str, list[_Start]] = defaultdict(list)
        self._by_boot: dict[tuple[str, int], _Start] = {}
        self._by_payload: dict[tuple[str, bytes], list[Entry]] = defaultdict(list)
        self._reached: dict[str, Entry] = {}  # how far each collar's packets have come in the source being read

    def change_source(self) -> None:
        """The next packets are from another log, which may begin anywhere among those that we have."""
        self._reached.clear()

    def add(self, packet: Packet) -> Entry | None:
        """None for a repeat. Raises DataError for a payload that is not this model's."""
        uplink = self.layout.decode(packet.payload)
        start = self._by_boot.get((packet.collar, uplink.boot))
        period = start.place(packet, uplink, self.seconds(uplink)) if start else uplink.sequence
        if start and (original := self._original(packet, start, period)):
            self._reached[packet.collar] = original
            return None
        if start is None or period in start.entries:  # two starts can have the same number
            start, period = _Start(len(self._starts[packet.collar])), uplink.sequence
            self._starts[packet.collar].append(start)
            self._by_boot[packet.collar, uplink.boot] = start
        restarted = start.number and not start.entries
        event: Literal["", "restart", "late"] = "restart" if restarted else "late" if period < start.latest else ""
        missed = max(0, period - start.latest - 1) if start.entries or restarted else 0
        entry = start.entries[period] = Entry(packet, uplink, start.number, period, event, missed)
        start.latest = max(start.latest, period)
        self._by_payload[packet.collar, packet.payload].append(entry)
        self._reached[packet.collar] = start.entries[start.latest]
        self.entries.append(entry)
        return entry

    def seconds(self, uplink: Uplink) -> float:
        return uplink.windows * self.layout.model.shape.seconds

    @property
    def restarts(self) -> int:
        return sum(len(starts) - 1 for starts in self._starts.values())

    @property
    def missing(self) -> int:
        """Periods that have not come, though later ones have. Those before a collar's first do not count."""
        starts = [start for starts in self._starts.values() for start in starts]
        return sum(s.latest + 1 - (0 if s.number else min(s.entries)) - len(s.entries) for s in starts)

    def _original(self, packet: Packet, start: _Start, period: int) -> Entry | None:
        """The entry that `packet` repeats. The same bytes can be news once the sequence number has come round.

        Times tell the two apart. Without them, it is news only if it carries on from the latest in the same log.
        """
        reached = self._reached.get(packet.collar)
        carries_on = reached is start.entries[start.latest] and 0 < period - start.latest <= _JUST_AHEAD
        alike = [
            earlier
            for earlier in self._by_payload.get((packet.collar, packet.payload), ())
            if (
                abs(packet.received - earlier.packet.received).total_seconds() <= _REPEAT_WITHIN_S
                if packet.received and earlier.packet.received
                else not carries_on
            )
        ]
        onward = [e for e in alike if reached and (e.start, e.period) >= (reached.start, reached.period)]
        return next(iter(onward or alike), None)
