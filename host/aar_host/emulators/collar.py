"""The collar or the logger in Renode, with its sensor fed from an array, its flash chip and its modem."""

import shutil
import struct
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from aar.arrays import Array
from aar_export.uplink import MAX_BYTES
from aar_firmware.build import Firmware
from aar_firmware.sampling import Sampling
from aar_host.emulators.renode import PLATFORMS, run_script

_ADXL362_CLOCK_ERROR = 1.04  # a real one's is up to 10% off, and the firmware must follow it
_HOOKED = ("log_start", "sampler_push", "uplink_add")


def _tagged_words(fifo: bytes) -> Array:
    words = np.frombuffer(fifo, np.dtype([("tag", "u1"), ("axes", "<i2", 3)]))
    motion, turning = (words["axes"][words["tag"] >> 3 == tag] for tag in (2, 1))
    return np.hstack([motion[: len(turning)], turning[: len(motion)]]) if len(turning) else np.asarray(motion)


def _plain_words(fifo: bytes) -> Array:
    return np.frombuffer(fifo, "<i2").reshape(-1, 3)


@dataclass(frozen=True)
class _EmulatedImu:
    """With a file of its name in `platforms`."""

    platform: str  # Renode's own model, if it has one
    true_hz: Callable[[float], float]  # of the nominal rate; Renode's rates are whole numbers
    counts: Callable[[bytes], Array]  # of what was read from the FIFO


_IMUS = {
    "lsm6dso": _EmulatedImu("imu: Sensors.LSM6DSO_IMU @ spi", lambda hz: 26 * round(hz / 26), _tagged_words),
    "lis2dw12": _EmulatedImu(
        "i2c: I2C.NRF52840_I2C @ sysbus 0x40003000\n\nimu: Sensors.LIS2DW12 @ i2c 0x19", np.ceil, _plain_words
    ),
    "adxl362": _EmulatedImu("", lambda hz: hz * _ADXL362_CLOCK_ERROR, lambda fifo: _plain_words(fifo) << 2 >> 2),
}


def emulated_hz(sampling: Sampling) -> float:
    """The rate at which the emulated sensor really runs."""
    return float(_IMUS[sampling.imu.name].true_hz(sampling.sensor_hz))


@dataclass
class EmulatedCollar:
    """`update` brings what has happened so far into the lists."""

    url: str
    _events: Path
    _imu: _EmulatedImu
    uplinks: list[bytes] = field(default_factory=list)  # that the modem sent; those on the UART come through `url`
    drains: list[tuple[int, int]] = field(default_factory=list)  # samples, and the millihertz that they were given
    outcomes: list[int] = field(default_factory=list)  # of each window
    totals: list[list[float]] = field(default_factory=list)  # at each window: seconds, instructions, bytes, wake-ups
    _fifo: bytearray = field(default_factory=bytearray)
    _read: int = 0

    def update(self) -> None:
        with self._events.open("rb") as file:
            file.seek(self._read)
            *lines, _unfinished = file.read().split(b"\n")
        for line in lines:
            self._read += len(line) + 1
            kind, *words = line.decode().split()
            if kind == "fifo":
                self._fifo += bytes.fromhex("".join(words))
            elif kind == "drain":
                self.drains.append((int(words[0]), int(words[1])))
            elif kind == "window":
                self.outcomes.append(int(words[0]))
                self.totals.append([float(word) for word in words[1:]])
            else:
                self.uplinks.append(bytes.fromhex(words[0]))

    def delivered(self) -> Array:
        """The counts that have crossed the SPI bus, [n, axes]."""
        return self._imu.counts(bytes(self._fifo))


@contextmanager
def run_collar(
    firmware: Firmware,
    sampling: Sampling,
    samples: Array,
    max_payload: int = MAX_BYTES,
    joined: bool = False,
    host_waits_s: float = 0,
) -> Iterator[EmulatedCollar]:
    """`samples` is [n, 6] in g and degrees a second, at `emulated_hz`. Sleep takes no real time.

    The modem has `joined` already, as after a reset of the core alone, or else it does when it is asked to.
    The cable to the PC is plugged in after `host_waits_s` of the board's time.
    """
    imu, symbols = _IMUS[sampling.imu.name], firmware.image.symbols
    facts = {
        "GYROSCOPE": sampling.gyroscope,
        "CLOCK_ERROR": _ADXL362_CLOCK_ERROR,
        "MAX_PAYLOAD": max_payload,
        "JOINED": joined,
        "HOST_WAITS_S": host_waits_s,
        "SYMBOLS": {name: symbols[name] & ~1 for name in _HOOKED if name in symbols},
    }
    parts = [(PLATFORMS / f"{name}.ipy").read_text("utf-8") for name in ("collar", sampling.imu.name, "rak3172")]
    script = [*(f"{name} = {value!r}" for name, value in facts.items()), *parts, "rig = Rig()\n"]
    commands = [
        "machine LoadPlatformDescription @collar.repl",
        "include @collar.py",
        'emulation SetGlobalQuantum "0.01"',
        "emulation SetGlobalAdvanceImmediately true",
    ]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if imu.platform:
            (folder / "imu.resd").write_bytes(_resd(samples, emulated_hz(sampling)))
        else:
            samples[:, :3].astype("<f4").tofile(folder / "imu.f32")
        with Path(shutil.copy(PLATFORMS / "collar.repl", folder)).open("a", encoding="utf-8") as platform:
            platform.write(f"\n{imu.platform}\n")
        (folder / "collar.py").write_text("\n".join(script), encoding="utf-8")
        (folder / "events.txt").touch()
        with run_script(firmware.board, firmware.elf, folder, commands) as url:
            yield EmulatedCollar(url, folder / "events.txt", imu)


def _resd(samples: Array, rate_hz: float) -> bytes:
    """Renode's sensor data format: blocks of constant rate, in micro-g and in 10^-5 radians a second."""
    # The model reads now, and then once a period. In halves, each sample can be centred on its reading.
    halves, half_ns = np.repeat(samples, 2, axis=0)[1:], round(0.5e9 / rate_hz)
    contents = b"RESD\1\0\0\0"
    for sample_type, values in ((2, halves[:, :3] * 1e6), (3, np.radians(halves[:, 3:]) * 1e5)):
        body = struct.pack("<3Q", 0, half_ns, 0) + np.rint(values).astype("<i4").tobytes()
        contents += struct.pack("<BHHQ", 2, sample_type, 0, len(body)) + body
    return contents
