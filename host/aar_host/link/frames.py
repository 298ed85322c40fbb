"""Frames on the serial link, as docs/protocol.md describes them."""

import struct
import zlib
from dataclasses import dataclass
from enum import IntEnum

REPLY = 0x80

_HEADER = struct.Struct("<BI")
_LONGEST = 1 << 20  # a longer run of bytes with no zero is noise
_FULL_BLOCK = 0xFF  # the COBS code of 254 bytes with no zero after them


class FrameKind(IntEnum):
    HELLO = 1
    LOAD = 2
    RUN = 3
    LOAD_STATE = 4
    STEP = 5
    FLUSH = 6
    LOG_OPEN = 0x10  # these three go to the collar or the logger
    LOG_READ = 0x11
    LOG_RELEASE = 0x12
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
        return b"\0" + _stuffed(checked + _crc(checked)) + b"\0"


class FrameParser:
    """Finds the sound frames in a stream of bytes, and drops the rest."""

    def __init__(self) -> None:
        self._partial = b""

    def feed(self, received: bytes) -> list[Frame]:
        *whole, partial = (self._partial + received).split(b"\0")
        self._partial = partial[:_LONGEST]
        return [frame for encoded in whole if encoded and (frame := _decode(encoded))]


def _stuffed(plain: bytes) -> bytes:
    """COBS: each run of bytes between zeros follows its own length plus one. PyPI's cobs would need a C compiler."""
    size = _FULL_BLOCK - 1
    blocks = (run[at : at + size] for run in plain.split(b"\0") for at in range(0, len(run) + 1, size))
    return b"".join(bytes([len(block) + 1]) + block for block in blocks)


def _decode(encoded: bytes) -> Frame | None:
    at, blocks = 0, []
    while at < len(encoded):
        code = encoded[at]
        blocks.append(encoded[at + 1 : at + code] + b"\0" * (code != _FULL_BLOCK and at + code < len(encoded)))
        at += code
    if at > len(encoded):
        return None
    decoded = b"".join(blocks)
    checked, crc = decoded[:-4], decoded[-4:]
    if len(checked) < _HEADER.size or crc != _crc(checked):
        return None
    kind, sequence = _HEADER.unpack_from(checked)
    return Frame(kind, sequence, checked[_HEADER.size :])


def _crc(checked: bytes) -> bytes:
    return zlib.crc32(checked).to_bytes(4, "little")
