"""The signals of a window: its channels, and series derived from them. Each is rounded to int16."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from aar.arithmetic import round_to
from aar.arrays import Array
from aar.errors import ModelError
from aar.features.arithmetic import angle, ratio, real
from aar.sensor import ACCELEROMETER, COUNTS_PER_DPS, COUNTS_PER_G, GYROSCOPE, WindowShape

Posture: TypeAlias = Literal["mean", "median"]

MIN_STEPS, MAX_STEPS = 4, 32768  # above this, the kernels' 64-bit sums could overflow


@dataclass(frozen=True)
class Signal:
    """How a series is made from the channels `sources`."""

    kind: Literal["channel", "norm", "pitch", "roll", "rotated"]
    sources: tuple[str, ...]
    counts_per_unit: float  # counts in 1 g, 1 degree a second or 1 degree
    posture: Posture | None = None
    axis: int = 0  # of the rotated frame


SIGNALS = {
    **{name: Signal("channel", (name,), COUNTS_PER_G) for name in ACCELEROMETER},
    **{name: Signal("channel", (name,), COUNTS_PER_DPS) for name in GYROSCOPE},
    "a_norm": Signal("norm", ACCELEROMETER, COUNTS_PER_G),
    "g_norm": Signal("norm", GYROSCOPE, COUNTS_PER_DPS),
    "pitch": Signal("pitch", ACCELEROMETER, 100),
    "roll": Signal("roll", ACCELEROMETER, 100),
    **{f"{n}_mean_rotated": Signal("rotated", ACCELEROMETER, COUNTS_PER_G, "mean", i) for i, n in enumerate("xyz")},
    **{f"{n}_median_rotated": Signal("rotated", ACCELEROMETER, COUNTS_PER_G, "median", i) for i, n in enumerate("xyz")},
}


def available(shape: WindowShape) -> tuple[str, ...]:
    """The signals that windows of this shape have the channels for."""
    return tuple(name for name, signal in SIGNALS.items() if set(signal.sources) <= set(shape.channels))


def check_signals(shape: WindowShape, names: tuple[str, ...]) -> None:
    """Refuse a signal that these windows cannot give."""
    if not MIN_STEPS <= shape.steps <= MAX_STEPS:
        raise ModelError(
            f"features need windows of {MIN_STEPS} to {MAX_STEPS} samples, not {shape.steps}; change --window or --rate"
        )
    for name in names:
        if name not in SIGNALS:
            raise ModelError(f"there is no signal {name!r}; choose from {', '.join(SIGNALS)}")
        if name not in available(shape):
            needed = ", ".join(SIGNALS[name].sources)
            raise ModelError(f"the signal {name} needs {needed}, and the windows have {', '.join(shape.channels)}")


def columns(shape: WindowShape, name: str) -> list[int]:
    """Where a signal's sources are in a window."""
    return [shape.channels.index(source) for source in SIGNALS[name].sources]


def derive(windows: Array, shape: WindowShape, name: str) -> Array:
    """One signal of int16 [n, steps, channels] windows: int16 [n, steps]."""
    signal = SIGNALS[name]
    axes = np.moveaxis(windows, 2, 0)[columns(shape, name)]
    if signal.kind == "channel":
        return np.asarray(axes[0])
    if signal.kind == "norm":
        return round_to(_length(axes), "int16")
    x, y, z = real(axes)
    if signal.kind == "pitch":
        return round_to(angle(-x, _length(axes[1:])), "int16")
    if signal.kind == "roll":
        return round_to(angle(y, z), "int16")
    row = _rotation(*_posture(axes, signal.posture))[signal.axis]
    return round_to(row[0] * x + row[1] * y + row[2] * z, "int16")


def smoothing(shape: WindowShape, cutoff_hz: float) -> np.float32:
    """The share of each sample's excess that the high-pass filter's baseline takes up."""
    if not 0 < cutoff_hz < shape.rate_hz / 2:
        raise ModelError(f"a high-pass cutoff must be between 0 and {shape.rate_hz / 2:g} Hz, not {cutoff_hz:g}")
    return np.float32(-np.expm1(-2 * np.pi * cutoff_hz / shape.rate_hz))


def high_pass(windows: Array, shape: WindowShape, cutoff_hz: float) -> Array:
    """Take a one-pole baseline from each channel. It starts at the window's mean, so no state is kept."""
    share = smoothing(shape, cutoff_hz)
    baseline = ratio(windows.sum(axis=1, dtype=np.int32), shape.steps)
    excess = windows.swapaxes(0, 1).astype(np.float32, order="C")
    for sample in excess:
        sample -= baseline
        baseline += share * sample
    return round_to(excess.swapaxes(0, 1), "int16")


def _length(axes: Array) -> Array:
    length: Array = np.sqrt(real(np.square(axes, dtype=np.int64).sum(axis=0)))
    return length


def _posture(axes: Array, posture: Posture | None) -> Array:
    """A multiple of each window's mean or median acceleration: [3, n, 1]."""
    if posture == "median":
        steps = axes.shape[2]
        axes = np.sort(axes, axis=2)[:, :, [(steps - 1) // 2, steps // 2]]
    return real(axes.sum(axis=2, keepdims=True, dtype=np.int32))


def _rotation(x: Array, y: Array, z: Array) -> list[list[Array]]:
    """The shortest turn that takes (x, y, z) to the z axis. Straight down turns about x; no vector, not at all."""
    level = x * x + y * y
    length, across = np.sqrt(level + z * z), np.sqrt(level)
    cos, sin = ratio(x, across), np.where(across == 0, 1, ratio(y, across))
    x, y, z = ratio(x, length), ratio(y, length), np.where(length == 0, 1, ratio(z, length))
    shear = -(cos * sin * (1 - z))
    return [[1 - cos * cos * (1 - z), shear, -x], [shear, 1 - sin * sin * (1 - z), -y], [x, y, z]]
