"""Frames on the serial link, as docs/protocol.md describes them."""

import struct
import zlib
from dataclasses import dataclass
from enum import IntEnum

from cobs import cobs

REPLY = 0x80

_HEADER = struct.Struct("<BI")
_LONGEST = 1 << 20  # a longer run of bytes with no zero is noise


class FrameKind(IntEnum):
    HELLO = 1
    LOAD = 2
    RUN = 3
    REFUSED = 0xF0
    FAULT = 0xF1
    UPLINK = 0xF2


@dataclass(frozen=True)
class Frame:
    kind: int
    sequence: int
    body: bytes = b""

    def encode(self) -> bytes:
        checked = _HEADER.pack(self.kind, self.sequence) + self.body
        return b"\0" + bytes(cobs.encode(checked + _crc(checked))) + b"\0"


class FrameParser:
    """Finds the sound frames in a stream of bytes, and drops the rest."""

    def __init__(self) -> None:
        self._partial = b""

    def feed(self, received: bytes) -> list[Frame]:
        *whole, partial = (self._partial + received).split(b"\0")
        self._partial = partial[:_LONGEST]
        return [frame for encoded in whole if encoded and (frame := _decode(encoded))]


def _decode(encoded: bytes) -> Frame | None:
    try:
        decoded = cobs.decode(encoded)
    except cobs.DecodeError:
        return None
    checked, crc = decoded[:-4], decoded[-4:]
    if len(checked) < _HEADER.size or crc != _crc(checked):
        return None
    kind, sequence = _HEADER.unpack_from(checked)
    return Frame(kind, sequence, checked[_HEADER.size :])


def _crc(checked: bytes) -> bytes:
    return zlib.crc32(checked).to_bytes(4, "little")
