"""Movement as it looks from gravity, sample by sample. Stored runs of version 1's `collar` begin with it."""

from typing import ClassVar

import numpy as np

from aar.arrays import Array
from aar.graph.core import Node, Op, Tensor
from aar.sensor import ACCELEROMETER, GYROSCOPE

ABSENT = -1
# Squared counts, about 10 mg or 1 degree a second. Below it, compression would only raise the sensor's noise.
NOISE_FLOOR = np.float32(400)
SWAY_FLOOR = np.sqrt(NOISE_FLOOR)


def sensor_axes(channels: tuple[str, ...]) -> tuple[int, ...]:
    """The channels of the accelerometer's x, y and z, then of any gyroscope's."""
    names = ACCELEROMETER + (GYROSCOPE if set(channels) & set(GYROSCOPE) else ())
    return tuple(channels.index(name) if name in channels else ABSENT for name in names)


class GravitySplit(Op):
    """Four float32 signals for each sensor of the int16 window: movement along gravity, across it and in all, and sway.

    Movement is a sample less the window's mean, and gravity is the mean acceleration. The signals are divided by the
    root of the movement's length, so that chewing and galloping both fit the int8 layers that follow. Sway is the dot
    product of the movement across gravity with that `lag` rows earlier, divided by its own root. It tells a swing that
    keeps its direction from a shake that reverses it, which the length alone cannot.
    """

    reads_counts: ClassVar[bool] = True

    axes: tuple[int, ...]  # the channels of the accelerometer's x, y and z, then of any gyroscope's; ABSENT reads zero
    lag: int

    @classmethod
    def of(cls, channels: tuple[str, ...], lag: int) -> "GravitySplit":
        return cls(sensor_axes(channels), lag)

    def output_shape(self, *inputs: Tensor) -> tuple[int, int]:
        return inputs[0].rows, len(self.axes) // 3 * 4

    def selection(self, channels: int) -> Array:
        """Ones and zeros that pick the axes from the channels: [sensors, 3, channels]."""
        return np.equal.outer(self.axes, np.arange(channels)).astype(np.float32).reshape(-1, 3, channels)

    def earlier(self, rows: int) -> Array:
        """The row that each row's sway compares it with."""
        return np.maximum(np.arange(rows, dtype=np.int32) - self.lag, 0)

    def run(self, node: Node, *inputs: Array) -> Array:
        selection = self.selection(node.source.channels)
        vectors = np.tensordot(selection, inputs[0].astype(np.float32), (2, 2)).swapaxes(0, 1)
        totals = vectors.sum(axis=-1, keepdims=True, dtype=np.float64)  # exact, as a device's integers are
        mean = totals.astype(np.float32) / np.float32(node.source.rows)
        up = mean[:, :1] / np.sqrt(_dot(mean[:, :1], mean[:, :1]) + np.float32(1))
        movement = vectors - mean
        energy, along = _dot(movement, movement), _dot(movement, up)
        root = np.sqrt(np.sqrt(energy + NOISE_FLOOR))
        across = (movement - along * up) / root
        sway = _dot(across, across[..., self.earlier(node.source.rows)])
        sway /= np.sqrt(np.abs(sway) + SWAY_FLOOR)
        signals = np.stack([along / root, np.sqrt(_dot(across, across)), np.sqrt(energy) / root, sway])
        return np.asarray(signals.transpose(2, 3, 1, 0).reshape(-1, node.tensor.rows, node.tensor.channels))


def _dot(a: Array, b: Array) -> Array:
    """Of [3, sensors, batch, rows] vectors."""
    return np.asarray(a[0] * b[0] + a[1] * b[1] + a[2] * b[2])
