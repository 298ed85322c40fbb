"""Rows of samples, with what their statistics share: sums, moments, a sort and a spectrum."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aar.arrays import Array
from aar.features import fft
from aar.features.arithmetic import ratio, real, total
from aar.sensor import WindowShape


def bin_hz(shape: WindowShape) -> float:
    """The spacing of the spectrum's bins."""
    return shape.rate_hz / (2 * fft.plan(shape.steps).bins)


@dataclass(frozen=True)
class Series:
    """One signal of one window in each row."""

    counts: Array  # int16 [n, steps]
    shape: WindowShape

    @property
    def steps(self) -> int:
        return self.shape.steps

    @cached_property
    def values(self) -> Array:
        """The counts, in a type wide enough for any exact sum."""
        return self.counts.astype(np.int64)

    @cached_property
    def sum(self) -> Array:
        return np.asarray(self.values.sum(axis=1))

    @cached_property
    def lowest(self) -> Array:
        return np.asarray(self.counts.min(axis=1), np.int64)

    @cached_property
    def highest(self) -> Array:
        return np.asarray(self.counts.max(axis=1), np.int64)

    @cached_property
    def floor(self) -> Array:
        """The mean, rounded down: int16 [n, 1]."""
        return (self.sum // self.steps).astype(np.int16)[:, None]

    @cached_property
    def fraction(self) -> Array:
        """The mean's excess over `floor`, kept apart so that a constant centres to exactly 0."""
        return ratio(self.sum % self.steps, self.steps)

    @cached_property
    def centred(self) -> Array:
        return np.asarray(real(self.counts) - real(self.floor) - self.fraction[:, None])

    @cached_property
    def variance(self) -> Array:
        return ratio(total(self.centred * self.centred), self.steps)

    @cached_property
    def sorted(self) -> Array:
        return np.sort(self.counts.astype(np.int32), axis=1)

    @cached_property
    def repeats(self) -> Array:
        """Beside the last of each run of equal values in `sorted`, the run's length; elsewhere 0."""
        last = np.ones(self.counts.shape, bool)
        last[:, :-1] = self.sorted[:, 1:] != self.sorted[:, :-1]
        lengths = np.zeros(last.size, np.int32)
        ends = np.flatnonzero(last)
        lengths[ends] = np.diff(ends, prepend=-1)
        return lengths.reshape(last.shape)

    @cached_property
    def magnitudes(self) -> Array:
        """|DFT| of `centred`, from 0 Hz to half the rate."""
        return fft.magnitudes(self.centred)

    @cached_property
    def powers(self) -> Array:
        return np.asarray(self.magnitudes * self.magnitudes)

    @cached_property
    def running_magnitude(self) -> Array:
        return np.cumsum(self.magnitudes, axis=1)

    @property
    def magnitude_sum(self) -> Array:
        return self.running_magnitude[:, -1]

    @cached_property
    def power_sum(self) -> Array:
        return total(self.powers)

    @cached_property
    def bins(self) -> Array:
        """0, 1, ... for each of `magnitudes`."""
        return np.arange(self.magnitudes.shape[1], dtype=np.float32)

    @cached_property
    def centroid(self) -> Array:
        """The mean bin, weighted by magnitude."""
        return ratio(total(self.bins * self.magnitudes), self.magnitude_sum)

    def hertz(self, bins: Array) -> Array:
        return real(bins) * np.float32(bin_hz(self.shape))


@dataclass(frozen=True)
class ChannelPair:
    """Two channels of the same windows."""

    first: Series
    second: Series
