"""The default model's view of a window: how strong its movement is in each octave, and what shape that movement has.

    window --average to 32 Hz or less--> mean: the direction of gravity
                                         the rest: movement --turn so that up is first--> bands --> statistics
                                                            `--as the sensor has it-----> bands --> statistics

The first kind of statistic is the same however the sensor is turned. The second, with the direction of gravity, is
posture, and may be left out.

All arithmetic is on integers below 2^24, with no dividend or radicand above 2^23. A device needs only 32-bit products,
and float32 holds every step exactly. So this one definition runs on NumPy's arrays, and on the stand-ins for them that
write ONNX and TFLite (aar_export.symbols). Arrays are [channels, rows, batch].
"""

import math
from collections.abc import Sequence
from typing import ClassVar, TypeAlias

import numpy as np

from aar.arrays import Array
from aar.graph.core import Node, Op, Tensor
from aar.graph.ops.gravity import ABSENT, sensor_axes
from aar.sensor import WindowShape

MAX_RATE_HZ = 32
MAX_ROWS = 512
MAX_OCTAVES = 4
SAMPLE_BITS, MOVEMENT_BITS = 15, 14  # 8 g, and 4 g either side of the mean
UNIT = 512  # the length of a direction
NOISE = 4  # counts, about 2 mg. Movement no stronger than this has no shape
LEVEL_OFFSET = 288  # brings levels from NOISE to the strongest movement into int8

_SLOW_HZ = 0.7  # octaves are split off down to about here
_LAGS = 12
_LONGEST_LAG_SECONDS = 1.2, 2.0  # at 25 Hz and above; at 10 Hz and below
_BATCH_ELEMENTS = 1 << 14

Axes: TypeAlias = Sequence[Array]  # three signals


class BandStatistics(Op):
    """From the int16 window to int8: `_along_and_across` for each sensor, and then any `_by_axis` and gravity."""

    reads_counts: ClassVar[bool] = True

    axes: tuple[int, ...]  # the channels of the accelerometer's x, y and z, then of any gyroscope's; ABSENT reads zero
    pool: int  # samples averaged into one row
    octaves: int
    lags: tuple[int, ...]  # of the autocorrelations, in rows
    posture: bool

    @classmethod
    def of(cls, shape: WindowShape, posture: bool) -> "BandStatistics":
        pool = max(math.ceil(shape.rate_hz / MAX_RATE_HZ), math.ceil(shape.steps / MAX_ROWS))
        pool = max(1, min(pool, shape.steps // 4, MAX_ROWS))
        rate_hz, rows = shape.rate_hz / pool, _rows(shape.steps, pool)
        octaves = int(np.clip(round(math.log2(rate_hz / 2 / _SLOW_HZ)), 1, min(MAX_OCTAVES, math.log2(rows))))
        longest = min(rate_hz * np.interp(-rate_hz, (-25, -10), _LONGEST_LAG_SECONDS), 0.6 * rows)
        # Close together at first, where they tell quick rhythms apart, and then further apart.
        places = np.arange(1, _LAGS + 1)
        lags = np.rint(places + max(longest - _LAGS, 0) * (places / _LAGS) ** 2).astype(int)
        return cls(sensor_axes(shape.channels), pool, octaves, tuple(lags[lags <= 0.8 * rows].tolist()), posture)

    @property
    def bands(self) -> int:
        """The octaves, quickest first; the slow movement that they leave; and all of the octaves together."""
        return self.octaves + 2

    @property
    def turn_proof_size(self) -> int:
        """The length of the vector's first part, which does not depend on how the sensor is turned."""
        return len(self.axes) // 3 * (9 * self.bands + 2 * len(self.lags) + 3)

    @property
    def size(self) -> int:
        return self.turn_proof_size + self.posture * (9 * self.bands + 6)

    @property
    def is_level_or_gravity(self) -> Array:
        """For each statistic. All others are ratios, which do not change with the strength of the movement."""
        places, each_sensor = np.arange(self.size), self.turn_proof_size // (len(self.axes) // 3)
        return np.where(places < self.turn_proof_size, places % each_sensor < 2 * self.bands, places >= self.size - 3)

    def output_shape(self, *inputs: Tensor) -> tuple[int, int]:
        return 1, self.size

    def node(self, window: Node) -> Node:
        return Node(self, (window,), Tensor(*self.output_shape(window.tensor), "int8"), "bands")

    def rows(self, node: Node) -> int:
        return _rows(node.source.rows, self.pool)

    def macs(self, node: Node) -> int:
        each_row = len(self.axes) // 3 * (9 + 11 * self.bands + 3 * len(self.lags)) + self.posture * 10 * self.bands
        return self.rows(node) * each_row

    def run(self, node: Node, *inputs: Array) -> Array:
        parts = np.array_split(inputs[0], -(-len(inputs[0]) * self.rows(node) // _BATCH_ELEMENTS))
        vectors = [self.statistics(part.T.astype(np.float32, order="C"), self.rows(node)) for part in parts]
        return np.concatenate(vectors, axis=2).T.astype(np.int8, order="C")

    def statistics(self, window: Array, rows: int) -> Array:
        """[statistics, 1, batch], from float32 counts."""
        present = np.not_equal(self.axes, ABSENT).astype(np.float32)[:, None, None]
        samples = _saturated(window.take(np.maximum(self.axes, 0), 0) * present, SAMPLE_BITS)
        first, *others = (samples.take(np.arange(rows) * self.pool + i, 1) for i in range(self.pool))
        samples = _over(sum(others, first), self.pool) if others else first
        means = _over(_total(samples), rows)
        movement = _saturated(samples - means, MOVEMENT_BITS)
        frame = _frame(means.take([0, 1, 2], 0))
        parts = []
        for sensor in range(0, len(self.axes), 3):
            xyz = _channels(movement, sensor)
            turned = [_rounded(xyz[0] * x + xyz[1] * y + xyz[2] * z, UNIT) for x, y, z in frame]
            parts += _along_and_across(_Bands(np.concatenate(turned), self.octaves, rows), self.lags)
        if self.posture:
            parts += _by_axis(_Bands(movement.take([0, 1, 2], 0), self.octaves, rows))
            parts.append(_over(np.concatenate(frame[0]), UNIT // 128))
        return _saturated(np.concatenate(parts), 8)


class _Bands:
    """Three signals split into bands, each band scaled to fill int8. Statistics have a channel for each band."""

    def __init__(self, signals: Array, octaves: int, rows: int) -> None:
        bands, slow = [], signals
        for octave in range(octaves):  # the "a trous" wavelet: smooth by 1 2 1, with the taps ever further apart
            before, after = (slow.take((np.arange(rows) + i * 2**octave).clip(0, rows - 1), 1) for i in (-1, 1))
            bands.append(_over(slow - _over(before + after, 2), 2))
            slow = slow - bands[-1]
        joined = np.concatenate([*bands, slow, signals - slow])
        self.count, self.rows = octaves + 2, rows
        peaks = _channels(np.maximum.reduce(np.abs(joined), 1, keepdims=True), 0, self.count)
        self.span = np.maximum(np.maximum(peaks[0], peaks[1]), peaks[2]) + 4 * NOISE
        gain = _over(127 * 2**16, self.span)
        self.signals = [_rounded(axis * gain, 2**16) for axis in _channels(joined, 0, self.count)]
        noise = _over(gain * NOISE, 2**16)
        self.floor = noise * noise + 1
        self.ramp = (np.arange(rows) * (254 * 256 // (rows - 1)) // 256 - 127).astype(np.float32)[None, :, None]

    def mean(self, x: Array) -> Array:
        return _over(_total(x), self.rows)

    def strength(self, power: Array) -> Array:
        """Eight times the root of a mean square, with the noise."""
        return _root((power + self.floor) * 64)

    def level(self, strength: Array) -> Array:
        """A strength before scaling, in sixteenths of an octave."""
        level: Array = _log(strength) + _log(self.span) - LEVEL_OFFSET
        return level

    def band(self, x: Array, index: int) -> Array:
        return x.take([index % self.count], 0)

    def trend(self, signal: Array, strength: Array, band: int) -> Array:
        """How far one band of `signal` rises through the window."""
        return _cosine(self.mean(self.band(signal, band) * self.ramp), self.band(strength, band), 8 * 74)


def _along_and_across(bands: _Bands, lags: tuple[int, ...]) -> list[Array]:
    """From movement along gravity, v, and in two directions across it, a and b, whose choice does not show."""
    (v, a, b), mean = bands.signals, bands.mean
    squares_a, squares_b = a * a, b * b
    vv, aa, bb = mean(v * v), mean(squares_a), mean(squares_b)
    along, across = bands.strength(vv), bands.strength(aa + bb)
    size, sway = np.abs(v), _rounded(squares_a + squares_b, 256)
    swaying = _root((mean(sway * sway) + 1) * 64)

    quick = np.concatenate([bands.band(signal, -1) for signal in bands.signals])
    echoes = [
        _total(quick.take(np.arange(lag, bands.rows), 1) * quick.take(np.arange(bands.rows - lag), 1)) for lag in lags
    ]
    echo_v, echo_a, echo_b = _channels(_over(np.concatenate(echoes), bands.rows), 0, len(lags))
    quick_along, quick_across = bands.band(along, -1), bands.band(across, -1)
    return [
        bands.level(along),
        bands.level(across),
        _length(_cosine(aa - bb, across, across), _cosine(mean(a * b) * 2, across, across)),  # in a line, or all round
        _length(_cosine(mean(v * a), along, across), _cosine(mean(v * b), along, across)),  # slanted
        _cosine(mean(v * size), along, along),  # sharper upwards than downwards
        _cosine(mean(v * sway), along, swaying),  # swaying at the top, or at the bottom
        _cosine(mean(size * sway), along, swaying),  # both at the same moments
        _cosine(_over(_total(size) * 8, bands.rows), along, 64),  # steady, or in bursts
        _cosine(_over(_total(sway) * 8, bands.rows), swaying, 64),
        _cosine(echo_v, quick_along, quick_along),  # rhythm
        _cosine(echo_a + echo_b, quick_across, quick_across),
        bands.trend(v, along, -2),
        _length(bands.trend(a, across, -2), bands.trend(b, across, -2)),  # tilting
        bands.trend(sway, swaying, -1),  # starting or stopping
    ]


def _by_axis(bands: _Bands) -> list[Array]:
    """From movement along the sensor's own axes."""
    axes, mean = bands.signals, bands.mean
    squares = [axis * axis for axis in axes]
    strengths = [bands.strength(mean(square)) for square in squares]
    effort = _rounded(squares[0] + squares[1] + squares[2], 512)
    efforts = _root((mean(effort * effort) + 1) * 64)
    logs = [_log(strength) for strength in strengths]
    pairs = ((0, 1), (1, 2), (2, 0))
    return [
        *((logs[i] - logs[j]) * 2 for i, j in pairs),
        *(_cosine(mean(axes[i] * axes[j]), strengths[i], strengths[j]) for i, j in pairs),
        *(_cosine(mean(axis * effort), strength, efforts) for axis, strength in zip(axes, strengths, strict=True)),
        *(bands.trend(axis, strength, -2) for axis, strength in zip(axes, strengths, strict=True)),
    ]


def _rows(steps: int, pool: int) -> int:
    """An even number, so that a device can take them in pairs."""
    return min(steps // pool // 2 * 2, MAX_ROWS)


def _frame(gravity: Array) -> list[Axes]:
    """Up, and two directions at right angles to it and to each other: rows of the reflection that takes z to up."""
    x, y, z = _channels(gravity, 0)
    side = _saturated(z, 1) * 2 + 1
    z = z + side  # so that there is an up even in free fall
    peak = np.maximum(np.maximum(np.abs(x), np.abs(y)), np.abs(z))
    x, y, z = (_over(axis * UNIT, peak) for axis in (x, y, z))
    length = _root(x * x + y * y + z * z)
    x, y, z = (_over(axis * UNIT, length) for axis in (x, y, z))
    xx, xy, yy = (_over(product, z * side + UNIT) for product in (x * x, x * y, y * y))
    return [(x, y, z), (xx - UNIT, xy, x * side), (xy, yy - UNIT, y * side)]


def _cosine(product: Array, one: Array, other: Array | int) -> Array:
    """A mean product over the two signals' strengths, in 128ths."""
    return _saturated(_over(product * 128, _over(one * other, 64)), 8)


def _log(x: Array) -> Array:
    """16 log2(x), drawn straight between powers of two. The curve bends down, so it is the lowest of those lines."""
    powers = np.arange(15, dtype=np.float32)[None, :, None]
    return 0 - np.maximum.reduce(16 * (1 - powers) - np.floor(x * 2 ** (4 - powers)), 1, keepdims=True)


def _channels(x: Array, first: int = 0, count: int = 1) -> Axes:
    """Three signals, from `count` groups of three channels."""
    return [x.take(first + axis + 3 * np.arange(count), 0) for axis in range(3)]


def _total(x: Array) -> Array:
    return np.add.reduce(x, 1, keepdims=True)


def _over(x: Array | int, divisor: Array | int) -> Array:
    return np.floor(x / divisor)


def _rounded(x: Array, power_of_two: int) -> Array:
    return np.floor(x * (1 / power_of_two) + 0.5)


def _root(x: Array) -> Array:
    return np.floor(np.sqrt(x))


def _length(x: Array, y: Array) -> Array:
    return _root(x * x + y * y)


def _saturated(x: Array, bits: int) -> Array:
    limit = 1 << (bits - 1)
    return np.minimum(np.maximum(x, -limit), limit - 1)
