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
from aar_host.link.layouts import reply_type, step_type

PROTOCOL = 1

_HELLO = struct.Struct("<I16s16s32s5I")
_CHUNK_BYTES = 256
_CALIBRATION_INSTRUCTIONS = 30_001
_REFUSED_CRC = b"\2"
_LOADS = 8  # of one window, across resets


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
    """A device that is known to hold `model`.

    Each call names, by a CRC, the window and the state that it means. The device refuses it if it holds others, as
    after a reset, and both are then loaded again. So no lost frame or reset can skip or repeat a step of a sequence.
    """

    def __init__(self, link: Requests, model: Model) -> None:
        self.link = link
        self.reply_type = reply_type(model)
        self._model = model
        self._run_patience_s = 2 * PATIENCE_S + model.graph.macs * 2e-6
        self._window: bytes | None = None  # as last loaded
        self.state = bytes(model.state_bytes)  # after the last step; aar_reset leaves zeros
        self.identity = self._identify()

    def run(self, window: Array) -> bytes:
        """One `reply_type`, for a window of the model's input type."""
        self._load_window(window.tobytes())
        return self._call(FrameKind.RUN, window.tobytes(), b"", self.reply_type.itemsize)

    def step(self, window: Array) -> bytes:
        """One `step_type`."""
        if window.tobytes() != self._window:
            self._load_window(window.tobytes())
        return self._advance(FrameKind.STEP, window.tobytes())

    def flush(self) -> bytes:
        """One `step_type`."""
        return self._advance(FrameKind.FLUSH, b"")

    def start_sequence(self) -> bool:
        """False if the firmware is from before there were sequences."""
        self.state = bytes(self._model.state_bytes)
        return self._load(FrameKind.LOAD_STATE, self.state)

    def _advance(self, kind: FrameKind, window: bytes) -> bytes:
        reply = self._call(kind, window, self.state, step_type(self._model).itemsize)
        self.state = reply[-len(self.state) :]
        return reply

    def _call(self, kind: FrameKind, window: bytes, state: bytes, reply_bytes: int) -> bytes:
        crc = struct.pack("<I", zlib.crc32(self._model.hash.encode() + window + state))
        for _ in range(_LOADS):
            reply = self.link.request(kind, crc, self._run_patience_s)
            if reply.kind != FrameKind.REFUSED and len(reply.body) == reply_bytes:
                return reply.body
            if reply.body != _REFUSED_CRC:
                raise DeviceError("the device's answer does not fit this export; build and flash it again")
            self._identify()  # it was reset, or flashed with another model
            self._load_window(window)
            self._load(FrameKind.LOAD_STATE, state)
        raise DeviceError(f"the device lost the same window {_LOADS} times; does it keep resetting?")

    def _load_window(self, window: bytes) -> None:
        self._window = window
        self._load(FrameKind.LOAD, window)

    def _load(self, kind: FrameKind, contents: bytes) -> bool:
        chunks = (
            struct.pack("<I", at) + contents[at : at + _CHUNK_BYTES] for at in range(0, len(contents), _CHUNK_BYTES)
        )
        return all(self.link.request(kind, chunk).kind != FrameKind.REFUSED for chunk in chunks)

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
