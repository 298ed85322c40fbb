"""Reads the log on a collar's or a logger's flash chip over serial. docs/collar-log.md has the format."""

import struct
import time
import zlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from aar.arrays import Array
from aar.errors import DeviceError
from aar_host.link import Requests
from aar_host.link.frames import FrameKind

SECTOR_BYTES, SECTORS = 4096, 2048

_PROTOCOL, _FORMAT, _READ_BYTES, _ERASED = 1, int.from_bytes(b"AAR1", "little"), 512, 0xFF
_OPENED, _HEADER, _CLOCKS = struct.Struct("<IIqIIII"), struct.Struct("<4I"), struct.Struct("<qq")
_PATIENCE_S = 30  # a collar looks for a PC only when it wakes


class RecordKind(IntEnum):
    CLOCK = 1
    PERIOD = 2
    ACCELEROMETER = 3
    BOTH_SENSORS = 4


class Record(NamedTuple):
    boot: int
    kind: int
    body: bytes


@dataclass
class FlashLog:
    """Sectors `oldest` up to `end`."""

    oldest: int
    end: int
    sensor_running: bool
    records: list[Record] = field(default_factory=list)
    damaged: int = 0  # records and sectors; a power cut can leave one
    clocks: dict[int, list[tuple[int, int]]] = field(default_factory=lambda: defaultdict(list))  # UTC's ms, and its own

    @property
    def full_share(self) -> float:
        return (self.end - self.oldest) / (SECTORS - 1)

    def of(self, *kinds: RecordKind) -> list[Record]:
        return [record for record in self.records if record.kind in kinds]

    def utc(self, boot: int, seconds: Array) -> Array | None:
        """Of times since that start, if a PC ever set its clock. Between two settings, the drift is spread evenly."""
        if not self.clocks[boot]:
            return None
        utc, own = np.transpose(sorted(self.clocks[boot], key=lambda pair: pair[1])) / 1000
        return np.asarray(seconds + np.interp(seconds, own, utc - own))


def read_log(link: Requests, on_sector: Callable[[int, int], object] = lambda done, total: None) -> FlashLog:
    """This also sets the collar's clock. What it records from then on is left for the next download."""
    log = _open(link)
    for number in range(log.oldest, log.end):
        _read_sector(link, number, log)
        on_sector(number + 1 - log.oldest, log.end - log.oldest)
    for record in log.of(RecordKind.CLOCK):
        log.clocks[record.boot].append(_CLOCKS.unpack(record.body))
    return log


def erase_log(link: Requests, log: FlashLog) -> None:
    """Give up the sectors that were read. A full logger had no room for the clock, so it is set again."""
    _ask(link, FrameKind.LOG_RELEASE, struct.pack("<I", log.end))
    _open(link)


def _open(link: Requests) -> FlashLog:
    link.request(FrameKind.LOG_READ, bytes(4), _PATIENCE_S)  # wakes it, so that the time below is fresh
    now = round(1000 * time.time())
    reply = _ask(link, FrameKind.LOG_OPEN, struct.pack("<q", now))
    if len(reply) != _OPENED.size or _OPENED.unpack(reply)[0] != _PROTOCOL:
        raise DeviceError("the board's log is of a later version; upgrade aar-edge to read it")
    _, sensor_running, milliseconds, has_chip, boot, oldest, end = _OPENED.unpack(reply)
    if not has_chip:
        raise DeviceError("the board's flash chip does not answer, so it has no log")
    log = FlashLog(oldest, end, bool(sensor_running))
    log.clocks[boot].append((now, milliseconds))
    return log


def _ask(link: Requests, kind: FrameKind, body: bytes) -> bytes:
    reply = link.request(kind, body, _PATIENCE_S)
    if reply.kind == FrameKind.REFUSED:
        raise DeviceError("the board refused: it does not hold the collar or the logger, or its flash chip has failed")
    return reply.body


def _read_sector(link: Requests, number: int, log: FlashLog) -> None:
    """Only as far as its records go."""
    contents = bytearray()

    def through(stop: int) -> bytearray:
        while len(contents) < min(stop, SECTOR_BYTES):
            address = number % SECTORS * SECTOR_BYTES + len(contents)
            contents.extend(_ask(link, FrameKind.LOG_READ, struct.pack("<I", address)))
        return contents

    stated, _, boot, crc = _HEADER.unpack_from(through(_HEADER.size))
    if crc != zlib.crc32(contents[: _HEADER.size - 4], _FORMAT) or stated != number:
        log.damaged += stated != number + SECTORS  # a full collar has just written over its oldest
        return
    at = _HEADER.size
    while at < SECTOR_BYTES and (length := through(at + 1)[at]) != _ERASED:
        record = bytes(through(at + length + 6)[at : at + length + 6])
        if record[-4:] == zlib.crc32(record[:-4]).to_bytes(4, "little"):
            log.records.append(Record(boot, record[1], record[2:-4]))
        else:
            log.damaged += 1
        at += length + 6
