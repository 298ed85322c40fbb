"""From a sensor's samples to a model's windows: settings, filter, and the reference of c/collar/sampler.c."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aar.arrays import Array
from aar.hardware.imus import Imu, Sensor, find_sensor
from aar.sensor import ACCELEROMETER, GYROSCOPE, WindowShape

AXES = ACCELEROMETER + GYROSCOPE
SHIFT = 29

_TAP_ONE = 1 << 14
_ZERO_CROSSINGS, _KAISER_BETA = 10, 5.0  # on each side; as SciPy's resample_poly, which resamples recordings
_PLACES = 128  # at least, between two of the model's samples
_LONGEST_DRAIN_MS = 4000


@dataclass(frozen=True)
class Sampling:
    shape: WindowShape
    sensor: Sensor = find_sensor()  # noqa: RUF009

    def __post_init__(self) -> None:
        self.sensor.require(self.shape)

    @property
    def imu(self) -> Imu:
        return self.sensor.imu

    @property
    def rate_index(self) -> int:
        return self.sensor.rate_index(self.shape.rate_hz)

    @property
    def sensor_millihertz(self) -> int:
        return round(1000 * self.imu.rates_hz[self.rate_index])

    @property
    def gyroscope(self) -> bool:
        return any(channel in GYROSCOPE for channel in self.shape.channels)

    @property
    def words_per_second(self) -> float:
        return self.imu.rates_hz[self.rate_index] * (1 + self.gyroscope)

    @property
    def drain_ms(self) -> int:
        return min(_LONGEST_DRAIN_MS, int(1000 * self.imu.fifo_words / 2 / self.words_per_second))

    @property
    def axes(self) -> list[int]:
        return [AXES.index(channel) for channel in self.shape.channels]

    @property
    def gains(self) -> list[int]:
        scales = zip(self.shape.counts_per_unit, self.axes, strict=True)
        return [round(counts / self.imu.counts_per_unit[axis] * 2**SHIFT / _TAP_ONE) for counts, axis in scales]

    @property
    def step_per_millihertz(self) -> int:
        return round(2**32 / (1000 * self.shape.rate_hz))

    @property
    def step(self) -> int:
        """The sensor's samples in one of the model's, times 2^32, for a chip that runs at its nominal rate."""
        return self.sensor_millihertz * self.step_per_millihertz

    @cached_property
    def taps(self) -> Array:
        """[phases, taps]. Each row adds up to exactly one, so that gravity comes through with no ripple."""
        ratio = self.step / 2**32
        half, phases = math.ceil(_ZERO_CROSSINGS * ratio), 2 ** math.ceil(math.log2(_PLACES / ratio))
        distance = np.arange(2 * half) - (half - 1) - (np.arange(phases)[:, None] + 0.5) / phases
        rows = np.sinc(distance / ratio) * np.i0(_KAISER_BETA * np.sqrt(1 - (distance / half) ** 2))
        running = np.rint(np.cumsum(rows, axis=1) / rows.sum(axis=1, keepdims=True) * _TAP_ONE)
        return np.asarray(np.diff(running, axis=1, prepend=0), np.int16)

    @property
    def lead(self) -> int:
        """The sensor's sample on which the first window starts. The filter needs as many on each side."""
        return int(self.taps.shape[1]) // 2 - 1

    def samples_for(self, windows: int) -> int:
        """How many the sensor must deliver to complete that many windows."""
        return ((windows * self.shape.steps - 1) * self.step >> 32) + int(self.taps.shape[1])

    def windows(self, samples: Array) -> Array:
        """The whole windows that the collar makes of the sensor's counts, [n, 6], when none is lost."""
        phases, length = self.taps.shape
        outputs = max(0, -(-((len(samples) - length + 1) << 32) // self.step))
        places = np.arange(outputs - outputs % self.shape.steps) * self.step
        first, phase = places >> 32, (places & 0xFFFF_FFFF) * phases >> 32
        channels = samples[:, self.axes].astype(np.int64)
        sums = np.zeros((len(places), len(self.axes)), np.int64)
        for tap in range(length):
            sums += channels[first + tap] * self.taps[phase, tap, None]
        counts = (sums * self.gains + (1 << SHIFT - 1) >> SHIFT).clip(-32768, 32767)
        return np.asarray(counts.astype(np.int16).reshape(-1, self.shape.steps, len(self.axes)))
