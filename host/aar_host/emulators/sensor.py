"""The collar application in Renode, with its LSM6DSO fed from an array."""

import struct
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from aar.arrays import Array
from aar_firmware.build import Firmware
from aar_firmware.sampling import Sampling
from aar_host.emulators.renode import PLATFORMS, run_script

_WORD = np.dtype([("tag", "u1"), ("axes", "<i2", 3)])
_ACCELEROMETER_TAG, _GYROSCOPE_TAG = 2, 1
_EMULATED_HZ = 26  # the slowest rate: Renode's rates are whole numbers


@dataclass(frozen=True)
class EmulatedCollar:
    url: str
    _folder: Path

    def delivered(self) -> Array:
        """The counts that have crossed the SPI bus so far, [n, 6]; zeros for a gyroscope that is off."""
        recorded = (self._folder / "fifo.bin").read_bytes()
        words = np.frombuffer(recorded, _WORD, len(recorded) // _WORD.itemsize)
        motion, turning = (words["axes"][words["tag"] >> 3 == tag] for tag in (_ACCELEROMETER_TAG, _GYROSCOPE_TAG))
        turning = turning if len(turning) else np.zeros_like(motion)
        return np.hstack([motion[: len(turning)], turning[: len(motion)]])

    def labels(self) -> Array:
        """The firmware's label for each window so far; negative if it was lost."""
        return np.fromfile(self._folder / "labels.bin", "<i4", self.window_count())

    def window_count(self) -> int:
        return (self._folder / "labels.bin").stat().st_size // 4


@contextmanager
def run_collar(firmware: Firmware, sampling: Sampling, samples: Array) -> Iterator[EmulatedCollar]:
    """`samples` is [n, 6] in g and degrees a second, and starts when the FIFO does. Sleep takes no real time."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "imu.resd").write_bytes(_resd(samples, _EMULATED_HZ << sampling.rate_index))
        facts = f"GYROSCOPE, UPLINK_ADD = {sampling.gyroscope}, {firmware.image.symbols['uplink_add'] & ~1}\n"
        (folder / "sensor.py").write_text(facts + (PLATFORMS / "sensor.ipy").read_text())
        for name in ("fifo.bin", "labels.bin"):
            (folder / name).touch()
        hurry = ['emulation SetGlobalQuantum "0.01"', "emulation SetGlobalAdvanceImmediately true"]
        with run_script(firmware.board, firmware.elf, folder, ["include @sensor.py", *hurry, "start"]) as url:
            yield EmulatedCollar(url, folder)


def _resd(samples: Array, rate_hz: int) -> bytes:
    """Renode's sensor data format: blocks of constant rate, in micro-g and in 10^-5 radians a second."""
    # The model reads now, and then once a period. In halves, each sample can be centred on its reading.
    halves, half_ns = np.repeat(samples, 2, axis=0)[1:], round(0.5e9 / rate_hz)
    contents = b"RESD\1\0\0\0"
    for sample_type, values in ((2, halves[:, :3] * 1e6), (3, np.radians(halves[:, 3:]) * 1e5)):
        body = struct.pack("<3Q", 0, half_ns, 0) + np.rint(values).astype("<i4").tobytes()
        contents += struct.pack("<BHHQ", 2, sample_type, 0, len(body)) + body
    return contents
