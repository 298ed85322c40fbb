"""From a sensor's samples to a model's windows: settings, filter, and the reference of c/sensing/sampler.c."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from aar.arrays import Array
from aar.hardware.imus import Imu, Sensor, find_sensor
from aar.hardware.imus.sensor import uses_gyroscope
from aar.sensor import ACCELEROMETER, GYROSCOPE, WindowShape
from aar_firmware.application import C_FOLDER, read_folder

AXES = ACCELEROMETER + GYROSCOPE

_TAP_ONE = 1 << 14
_ZERO_CROSSINGS, _KAISER_BETA = 10, 5.0  # on each side; as SciPy's resample_poly, which resamples recordings
_PLACES = 128  # at least, between two of the model's samples
_MAX_DRAIN_MS = 4000  # a PC waits this long for the collar to notice it


@dataclass(frozen=True)
class Sampling:
    shape: WindowShape
    sensor: Sensor = field(default_factory=find_sensor)

    shift = 29  # a gain times a row of taps is 2^shift where the counts stay as they are

    def __post_init__(self) -> None:
        self.sensor.require(self.shape)

    @property
    def imu(self) -> Imu:
        return self.sensor.imu

    @property
    def rate_index(self) -> int:
        return self.sensor.rate_index(self.shape.rate_hz)

    @property
    def sensor_hz(self) -> float:
        """Nominal."""
        return self.imu.rates_hz[self.rate_index]

    @property
    def sensor_millihertz(self) -> int:
        return round(1000 * self.sensor_hz)

    @property
    def gyroscope(self) -> bool:
        return uses_gyroscope(self.shape)

    @property
    def words_per_second(self) -> float:
        return self.sensor_hz * (1 + self.gyroscope)

    @property
    def drain_ms(self) -> int:
        """After which the FIFO is half full, or less."""
        return min(_MAX_DRAIN_MS, int(1000 * self.imu.fifo_words / 2 / self.words_per_second))

    @property
    def queue_windows(self) -> int:
        """Those of a late drain, the one in use, the one being made, and one that came meanwhile."""
        return math.ceil(2 * self.drain_ms / 1000 / self.shape.seconds) + 3

    @property
    def axes(self) -> list[int]:
        return [AXES.index(channel) for channel in self.shape.channels]

    @property
    def gains(self) -> list[int]:
        scales = zip(self.shape.counts_per_unit, self.axes, strict=True)
        return [round(counts / self.imu.counts_per_unit[axis] * 2**self.shift / _TAP_ONE) for counts, axis in scales]

    @property
    def step_per_millihertz(self) -> int:
        """Times the sensor's rate, this is the sensor's samples in one of the model's, times 2^32."""
        return round(2**32 / (1000 * self.shape.rate_hz))

    @cached_property
    def taps(self) -> Array:
        """[phases, taps]. Each row adds up to exactly one, so that gravity comes through with no ripple."""
        ratio = self.sensor_hz / self.shape.rate_hz
        half, phases = math.ceil(_ZERO_CROSSINGS * ratio), 2 ** math.ceil(math.log2(_PLACES / ratio))
        distance = np.arange(2 * half) - (half - 1) - (np.arange(phases)[:, None] + 0.5) / phases
        rows = np.sinc(distance / ratio) * np.i0(_KAISER_BETA * np.sqrt(1 - (distance / half) ** 2))
        running = np.rint(np.cumsum(rows, axis=1) / rows.sum(axis=1, keepdims=True) * _TAP_ONE)
        return np.asarray(np.diff(running, axis=1, prepend=0), np.int16)

    @property
    def lead(self) -> int:
        """The sensor's sample on which the first window starts. The filter needs as many on each side."""
        return int(self.taps.shape[1]) // 2 - 1

    def windows(self, samples: Array, drains: Sequence[tuple[int, int]] | None = None) -> Array:
        """The whole windows that the collar makes of the sensor's counts, [n, axes], when none is lost.

        `drains` has each one's number of samples, and the rate in millihertz that the collar took them to have.
        Without it, the rate is the nominal one.
        """
        phases, length = self.taps.shape
        places = self._places([(len(samples), self.sensor_millihertz)] if drains is None else drains)
        places = places[: len(places) - len(places) % self.shape.steps]
        first, phase = places >> 32, (places & 0xFFFF_FFFF) * phases >> 32
        channels = samples[:, self.axes].astype(np.int64)
        sums = np.zeros((len(places), len(self.axes)), np.int64)
        for tap in range(length):
            sums += channels[first + tap] * self.taps[phase, tap, None]
        counts = (sums * self.gains + (1 << self.shift - 1) >> self.shift).clip(-32768, 32767)
        return np.asarray(counts.astype(np.int16).reshape(-1, self.shape.steps, len(self.axes)))

    def _places(self, drains: Sequence[tuple[int, int]]) -> Array:
        """Of each output's first tap, in the sensor's samples times 2^32."""
        runs, place, reached = [np.empty(0, np.int64)], 0, 1 - int(self.taps.shape[1])
        for count, millihertz in drains:
            reached, step = reached + count, millihertz * self.step_per_millihertz
            outputs = max(0, -(-((reached << 32) - place) // step))
            runs.append(place + np.arange(outputs, dtype=np.int64) * step)
            place += outputs * step
        return np.concatenate(runs)

    def c_files(self) -> dict[str, bytes]:
        """What the collar and the logger share: sensing, the log, and the board's part in them."""
        name = f"{self.imu.name}.c"
        return {
            **read_folder(C_FOLDER / "sensing", "app"),
            **read_folder(C_FOLDER / "log", "app"),
            f"app/{name}": (C_FOLDER / "sensors" / name).read_bytes(),
            **{f"board/{path.name}": path.read_bytes() for path in sorted((C_FOLDER / "boards").glob("nrf52840_*.c"))},
        }

    def summary(self) -> dict[str, object]:
        return {
            "sensor": self.imu.name,
            "sensor_mode": self.sensor.mode.name,
            "sensor_hz": self.sensor_millihertz / 1000,
            "gyroscope": self.gyroscope,
        }

    def __str__(self) -> str:
        parts = "accelerometer and gyroscope" if self.gyroscope else "accelerometer"
        return f"{self.imu.name}'s {parts} at {self.sensor_hz:.3g} Hz in {self.sensor.mode.name} mode"
