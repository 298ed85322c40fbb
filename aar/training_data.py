"""What a model's training data was like, and the refusal of recordings that it would misjudge for being unlike that.

This is for faults of a whole recording, which its user can put right. A model's guard flags odd stretches within one.
"""

import shlex
from collections import defaultdict
from collections.abc import Iterable
from typing import Self

import numpy as np
from pydantic import BaseModel

from aar.arrays import Array
from aar.errors import DataError
from aar.sensor import ACCELEROMETER, COUNTS_PER_DPS, GYROSCOPE, WindowShape
from aar.windows import Windows

SLOWEST_SHARE = 0.85  # of the training data's rate

# A gyroscope is judged by how much it turns for each g by which the accelerometer shakes. That ratio changes far less
# between behaviours than either part (90 to 320 on cows' necks), but a still animal tells nothing of it.
MOVING_G = 0.03
EVIDENCE_SECONDS = 30  # of movement
TOO_LITTLE = 1 / 10  # of the training data's ratio; rad/s give 1/57
TOO_MUCH = 4  # raw counts give 14 to 131

# An axis is dead if it is constant in this share of the windows that move. A coarse accelerometer's often is.
DEAD_SHARE = dict.fromkeys(ACCELEROMETER, 0.9) | dict.fromkeys(GYROSCOPE, 0.1)

_MEASURED_WINDOWS = 2000


class Turning(BaseModel):
    """Of the windows in which the animal moves."""

    dps_per_g: float  # the median
    fastest_dps: float  # the 99th percentile of a window's standard deviation


class TrainingData(BaseModel):
    rate_hz: float  # the model's, or the slowest recording's if that was resampled upwards
    turning: Turning | None = None  # None unless the model reads both sensors
    live_channels: list[str] = []  # those that were seen to change while the animals moved
    animals: list[str] | None = None  # in lower case; None where nobody knows

    @classmethod
    def of(cls, windows: Windows, indices: Array, animals: Iterable[str]) -> Self:
        """`indices` are the windows that the model learned from."""
        spread = np.sort(indices)[:: len(indices) // _MEASURED_WINDOWS + 1]
        return cls.measured(windows.samples[spread], windows.shape, windows.recorded_hz, sorted(animals))

    @classmethod
    def measured(
        cls, samples: Array, shape: WindowShape, recorded_hz: float | None = None, animals: list[str] | None = None
    ) -> Self:
        """From some windows of the training data, such as those that a run without this record has kept."""
        record = cls(rate_hz=min(recorded_hz or _apparent_rate(samples, shape), shape.rate_hz), animals=animals)
        if _is_evidence(movement := _movement(samples, shape), shape):
            shaking, turning = movement[:2]
            dead = _dead(movement, shape, leeway=0.5)  # a channel that was nearly dead then is not held against others
            record.live_channels = [name for name in shape.channels if name not in dead]
            if np.median(turning) > 0:
                record.turning = Turning(dps_per_g=np.median(turning / shaking), fastest_dps=np.quantile(turning, 0.99))
        return record


class Comparison:
    """Looks at new recordings batch by batch, and raises `DataError` at the first that the model cannot judge."""

    def __init__(self, trained_on: TrainingData, shape: WindowShape) -> None:
        self._trained_on, self._shape = trained_on, shape
        self._unjudged: dict[str, list[Array]] = defaultdict(list)  # each animal's `_movement`

    def check_rate(self, file: str, recorded_hz: float, training_data: str = "DATA") -> None:
        """`training_data` goes into the command that trains a model for such recordings."""
        if recorded_hz < SLOWEST_SHARE * self._trained_on.rate_hz:
            rate, shape = float(f"{recorded_hz:.3g}"), self._shape
            raise DataError(
                f"{file} has {rate:g} Hz, but the model learned from {self._trained_on.rate_hz:.3g} Hz, and would take "
                "the missing movement for calm. Train one at this rate on the labelled recordings:\n"
                f"aar-train --data {shlex.quote(training_data)} --rate {rate:g} --window "
                f"{max(shape.seconds, np.ceil(8 / rate)):g} --channels {','.join(shape.channels)} --name at-{rate:g}hz"
            )

    def check_sensors(self, animal: str, file: str, samples: Array) -> None:
        movement = np.hstack([*self._unjudged.pop(animal, []), _movement(samples, self._shape)])
        if not _is_evidence(movement, self._shape):
            self._unjudged[animal].append(movement)
        elif dead := [name for name in _dead(movement, self._shape) if name in self._trained_on.live_channels]:
            fix = "Train a model without the gyroscope: aar-train --channels ax,ay,az"
            raise DataError(
                f"In {file}, {', '.join(dead)} of {animal} stands still while the animal moves. "
                f"{fix if set(dead) <= set(GYROSCOPE) else 'Leave that recording out.'}\n{_IF_RIGHT}"
            )
        elif (usual := self._trained_on.turning) and (fault := _gyroscope_fault(movement, usual)):
            raise DataError(f"The gyroscope of {animal} in {file} {fault}\n{_IF_RIGHT}")


_IF_RIGHT = "If the readings are right, put check = false under [units] in dataset.toml."


def _is_evidence(movement: Array, shape: WindowShape) -> bool:
    return bool(movement.shape[1] >= max(EVIDENCE_SECONDS / shape.seconds, 3))


def _dead(movement: Array, shape: WindowShape, leeway: float = 1.0) -> list[str]:
    shares = zip(shape.channels, movement[3:].mean(axis=1), strict=True)
    return [name for name, share in shares if share > leeway * DEAD_SHARE[name]]


def _gyroscope_fault(movement: Array, usual: Turning) -> str:
    shaking, turning, whole = movement[:3]
    ratio = max(float(np.median(turning / shaking)) / usual.dps_per_g, 1e-6)
    if ratio < TOO_LITTLE:
        return (
            f"reads {1 / ratio:.0f} times too little for the movement, beside the training data. It may be dead, or in "
            'rad/s, which dataset.toml can state:\n[units]\ngyroscope = "rad/s"'
        )
    # A weak accelerometer raises the ratio too, so the gyroscope must give a sign of its own.
    if ratio > TOO_MUCH and (whole.all() or np.mean(turning > 1.5 * usual.fastest_dps) > 0.1):
        return (
            f"reads {ratio:.0f} times too much for the movement, beside the training data. If it gives raw counts, "
            "state counts_per_dps from its data sheet under [units] in dataset.toml."
        )
    return ""


def _movement(samples: Array, shape: WindowShape) -> Array:
    """A column for each window in which the animal moves. The rows are the standard deviation in g, that in deg/s,
    whether the deg/s are whole numbers, and then whether each channel is constant.
    """
    accelerometer = np.isin(shape.channels, ACCELEROMETER)
    # Channels first, so that each sum runs along memory; less the first sample, so that a constant gives exactly 0.
    counts = np.ascontiguousarray(samples.swapaxes(1, 2), np.float32)
    variances = (counts - counts[:, :, :1]).var(axis=2) / np.square(shape.counts_per_unit)
    shaking, turning = (np.sqrt(variances[:, axes].sum(axis=1)) for axes in (accelerometer, ~accelerometer))
    dps = counts[:, ~accelerometer, :8] / COUNTS_PER_DPS
    whole = (abs(dps - dps.round()) < 1 / COUNTS_PER_DPS).all(axis=(1, 2))
    return np.array([shaking, turning, whole, *(variances.T == 0)])[:, shaking > MOVING_G]


def _apparent_rate(samples: Array, shape: WindowShape) -> float:
    """The model's rate, unless the windows were resampled upwards: then their spectrum ends in rounding noise."""
    taper, windows = np.kaiser(shape.steps, 12), samples[:200].astype(np.float32)
    if shape.steps < 32 or not len(windows):  # too coarse a spectrum
        return shape.rate_hz
    spectra = np.fft.rfft((windows - windows.mean(axis=1, keepdims=True)) * taper[:, None], axis=1)
    power = np.median(np.square(abs(spectra)).mean(axis=2), axis=0) / np.square(taper).sum()
    last = np.flatnonzero(power > 1).max(initial=0)  # rounding to counts leaves a power of 1/12
    # The resampling filter lets some through up to a quarter above half of the old rate.
    return shape.rate_hz if last in (0, len(power) - 1) else 2 * last / shape.seconds / 1.25
