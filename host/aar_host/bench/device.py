"""The bench application, seen from the PC."""

import struct
import zlib
from dataclasses import dataclass

import numpy as np

from aar.arrays import Array
from aar.errors import DeviceError
from aar.graph.model import Model
from aar_host.link import PATIENCE_S, Requests
from aar_host.link.frames import FrameKind

PROTOCOL = 1

_HELLO = struct.Struct("<I16s16s32s5I")
_CHUNK_BYTES = 256
_CALIBRATION_INSTRUCTIONS = 30_001
_REFUSED_WINDOW = b"\2"
_LOADS = 8  # of one window, across resets
_READING = np.dtype([("label", "<i4"), ("ticks", "<u4"), ("stack_bytes", "<u4")])


@dataclass(frozen=True)
class Counter:
    """The ticks of three known calls, which show what the device's counter counts."""

    empty: int
    moves: int
    divisions: int

    @property
    def counts_instructions(self) -> bool:
        return self.moves - self.empty >= _CALIBRATION_INSTRUCTIONS and abs(self.divisions - self.moves) <= 2

    @property
    def counts_cycles(self) -> bool:
        """A turn of the loop is 3 to 5 cycles with a move (1 or 2 on the M7), and about 14 with a division."""
        turns = _CALIBRATION_INSTRUCTIONS // 3
        return turns <= self.moves <= 8 * turns and self.divisions >= 2 * self.moves

    def instructions(self, ticks: Array) -> Array:
        """An instruction lasts a power of two nanoseconds, so a counter of whole MHz ticks in 125ths of one."""
        rate = round(125 * (self.moves - self.empty) / _CALIBRATION_INSTRUCTIONS) / 125
        return np.rint(ticks / rate).astype(np.int64) - round(self.empty / rate) + 1

    def cycles(self, ticks: Array) -> Array:
        return ticks.astype(np.int64) - self.empty


@dataclass(frozen=True)
class Identity:
    """What a device says of itself."""

    model_hash: str
    build_id: str
    board: str
    flash_bytes: int
    static_ram_bytes: int
    counter: Counter


class Device:
    """A device that is known to hold `model`."""

    def __init__(self, link: Requests, model: Model) -> None:
        self.link = link
        self.reply_type = reply_type(model)
        self._model = model
        self._run_patience_s = 2 * PATIENCE_S + model.graph.macs * 2e-6
        self.identity = self._identify()

    def run(self, window: Array) -> bytes:
        """One `reply_type`, for a window of the model's input type."""
        samples = window.tobytes()
        crc = struct.pack("<I", zlib.crc32(self._model.hash.encode() + samples))
        for _ in range(_LOADS):
            for offset in range(0, len(samples), _CHUNK_BYTES):
                self.link.request(FrameKind.LOAD, struct.pack("<I", offset) + samples[offset : offset + _CHUNK_BYTES])
            reply = self.link.request(FrameKind.RUN, crc, self._run_patience_s)
            if reply.kind != FrameKind.REFUSED and len(reply.body) == self.reply_type.itemsize:
                return reply.body
            if reply.body != _REFUSED_WINDOW:
                raise DeviceError("the device's answer does not fit this export; build and flash it again")
            self._identify()  # it was reset, or flashed with another model
        raise DeviceError(f"the device lost the same window {_LOADS} times; does it keep resetting?")

    def _identify(self) -> Identity:
        body = self.link.request(FrameKind.HELLO).body
        if len(body) != _HELLO.size or int.from_bytes(body[:4], "little") != PROTOCOL:
            raise DeviceError(f"the device does not speak protocol {PROTOCOL}; flash it again with aar-firmware flash")
        fields = _HELLO.unpack(body)
        model_hash, build_id, board = (text.rstrip(b"\0").decode(errors="replace") for text in fields[1:4])
        if model_hash != self._model.hash:
            raise DeviceError(
                f"the device holds the model with hash {model_hash}, but the export's hash is {self._model.hash}; "
                "flash this export with aar-firmware flash"
            )
        return Identity(model_hash, build_id, board, fields[4], fields[5], Counter(*fields[6:]))


def reply_type(model: Model) -> np.dtype[np.void]:
    """The body of a RUN reply, laid out as the C compiler does."""
    vector, head = model.graph.output.tensor, model.head
    scores = (head.score_dtype, (head.score_count,)) if head else ("int32", (0,))
    measures = [("full", _READING), ("label_only", _READING), ("peak_stack_bytes", np.dtype("<u4"))]
    return np.dtype([*measures, ("scores", *scores), ("vector", vector.dtype, (vector.size,))], align=True)
