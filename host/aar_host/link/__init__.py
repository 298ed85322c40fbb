"""Requests and replies over a serial port that may lose, damage or repeat bytes."""

import errno
import secrets
import struct
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

import serial

from aar.errors import DeviceError
from aar.hardware.boards import BAUD
from aar_host.link.frames import REPLY, Frame, FrameKind, FrameParser

PATIENCE_S = 10.0

_POLL_S = 0.01
_FIRST_WAIT_S = 0.5
_SHORTEST_WAIT_S = 0.02
_BACK_OFF = 1.25  # gentle, so that a noisy line gets many attempts before patience ends
_BUS_ADDRESS_VALID = 1 << 15
_IN_USE = "; another command is using it"
_NO_SUCH_PORT = "; python -m serial.tools.list_ports lists the ports"
_ADVICE: dict[int | None, str] = {
    errno.EACCES: "; add yourself to the group that owns it, often dialout",
    errno.EAGAIN: _IN_USE,
    errno.EBUSY: _IN_USE,
    errno.ENOENT: _NO_SUCH_PORT,
}
# On Windows, pyserial sets no errno, and quotes the cause. A port that is open elsewhere gives "access is denied".
_WINDOWS_ADVICE = {"PermissionError(": _IN_USE, "FileNotFoundError(": _NO_SUCH_PORT}


class DeviceFault(DeviceError):
    """The device reported a hard fault. `address` is the faulting instruction's, if the stack kept it."""

    def __init__(self, body: bytes) -> None:
        pc, lr, status, bus_address, overflow = struct.unpack_from("<5I", body)
        self.address: int | None = None if overflow else pc
        where = "its stack overflowed" if overflow else f"pc 0x{pc:08x}, lr 0x{lr:08x}"
        access = f", on an access to 0x{bus_address:08x}" if status & _BUS_ADDRESS_VALID else ""
        super().__init__(f"the device had a hard fault: {where}, CFSR 0x{status:08x}{access}")


class Requests(Protocol):
    """A way to ask the bench application something."""

    retries: int

    def request(self, kind: FrameKind, body: bytes = b"", patience_s: float = PATIENCE_S) -> Frame: ...


class Link:
    def __init__(self, port: serial.SerialBase) -> None:
        self.retries = 0
        self._port = port
        self._parser = FrameParser()
        self._sequence = secrets.randbits(32)  # so that a late reply to an earlier command matches nothing
        self._wait_s: dict[FrameKind, float] = defaultdict(lambda: _FIRST_WAIT_S)

    def request(self, kind: FrameKind, body: bytes = b"", patience_s: float = PATIENCE_S) -> Frame:
        """Send until the reply, or a refusal, comes. The wait before a repeat follows the last round trips."""
        self._sequence = (self._sequence + 1) & 0xFFFF_FFFF
        encoded = Frame(kind, self._sequence, body).encode()
        give_up, earlier_retries = time.monotonic() + patience_s, self.retries
        while (sent := time.monotonic()) < give_up:
            with self._connected():
                self._port.write(encoded)
            if reply := self._await_reply(kind, sent + self._wait_s[kind]):
                if self.retries == earlier_retries:  # after a repeat, the reply could be to either attempt
                    measured = 3 * (time.monotonic() - sent)
                    self._wait_s[kind] = max(_SHORTEST_WAIT_S, measured, 0.7 * self._wait_s[kind])
                return reply
            self.retries += 1
            self._wait_s[kind] = min(_BACK_OFF * self._wait_s[kind], patience_s / 4)
        application = "bench" if kind < FrameKind.LOG_OPEN else "collar or logger"
        raise DeviceError(
            f"no answer from {self._port.port} in {patience_s:.0f} s; "
            f"check the cable, and that the board holds the {application} application (aar-firmware flash)"
        )

    def receive(self) -> list[Frame]:
        """The frames that the next bytes complete. Returns within about 10 ms."""
        with self._connected():
            return self._parser.feed(self._port.read(self._port.in_waiting or 1))

    def _await_reply(self, kind: FrameKind, deadline: float) -> Frame | None:
        while time.monotonic() < deadline:
            for frame in self.receive():
                if frame.kind == FrameKind.FAULT:
                    raise DeviceFault(frame.body)
                if frame.kind == FrameKind.UPLINK and kind < FrameKind.LOG_OPEN:
                    raise DeviceError(f"{self._port.port} runs the collar application; read it with aar-host listen")
                if frame.sequence == self._sequence and frame.kind in (kind | REPLY, FrameKind.REFUSED):
                    return frame
        return None

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:  # SerialException is one
            raise DeviceError(f"lost the connection to {self._port.port}; was it unplugged? ({error})") from error


@contextmanager
def open_link(url: str) -> Iterator[Link]:
    """`url` is a port's name, or any pyserial URL."""
    write_timeout = None if url.lower().startswith("rfc2217://") else PATIENCE_S  # that handler refuses one
    try:
        port = serial.serial_for_url(url, BAUD, timeout=_POLL_S, write_timeout=write_timeout, exclusive=True)
    except (OSError, ValueError, KeyError) as error:  # the last, for an option that a URL's handler lacks
        quoted = "".join(advice for cause, advice in _WINDOWS_ADVICE.items() if cause in str(error))
        advice = _ADVICE.get(getattr(error, "errno", None), quoted)
        raise DeviceError(f"cannot open {url}: {error}{advice}") from error
    with port:
        yield Link(port)
