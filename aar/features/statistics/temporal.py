"""Statistics of the samples in their order, from exact integer sums."""

import numpy as np

from aar.arrays import Array
from aar.features.arithmetic import ratio, real
from aar.features.series import Series
from aar.features.statistics.registry import REACH, statistic, whole


@statistic()
def mean(s: Series) -> Array:
    """The mean."""
    return real(s.floor[:, 0]) + s.fraction


@statistic()
def minimum(s: Series) -> Array:
    """The lowest sample."""
    return s.lowest


@statistic()
def maximum(s: Series) -> Array:
    """The highest sample."""
    return s.highest


@statistic()
def peak_to_peak(s: Series) -> Array:
    """The highest sample less the lowest."""
    return np.asarray(s.highest - s.lowest)


@statistic()
def energy(s: Series) -> Array:
    """The sum of squares."""
    return _squares(s.values)


@statistic()
def rms(s: Series) -> Array:
    """The root of the mean square."""
    return real(np.sqrt(ratio(energy(s), s.steps)))


@statistic(whole(0, 9))
def energy_share(s: Series, tenth: int) -> Array:
    """The share of the energy in one tenth of the window."""
    return ratio(_squares(np.array_split(s.values, 10, axis=1)[tenth]), energy(s))


@statistic()
def energy_centroid(s: Series) -> Array:
    """The mean time, weighted by energy, as a share of the window."""
    return ratio(ratio((s.values * s.values) @ np.arange(s.steps), energy(s)), s.steps)


@statistic()
def slope(s: Series) -> Array:
    """The least-squares trend, in counts a sample."""
    return ratio(6 * (s.values @ np.arange(1 - s.steps, s.steps, 2)), (s.steps - 1) * s.steps * (s.steps + 1))


@statistic()
def time_of_maximum(s: Series) -> Array:
    """Where the highest sample first comes, as a share of the window."""
    return ratio(s.counts.argmax(axis=1), s.steps)


@statistic()
def time_of_minimum(s: Series) -> Array:
    """Where the lowest sample first comes, as a share of the window."""
    return ratio(s.counts.argmin(axis=1), s.steps)


@statistic()
def mean_change(s: Series) -> Array:
    """The mean step from one sample to the next."""
    return ratio(s.values[:, -1] - s.values[:, 0], s.steps - 1)


@statistic()
def mean_abs_change(s: Series) -> Array:
    """The mean size of a step."""
    return ratio(np.abs(np.diff(s.values)).sum(axis=1), s.steps - 1)


@statistic()
def complexity(s: Series) -> Array:
    """The root of the sum of squared steps."""
    return real(np.sqrt(real(_squares(np.diff(s.values)))))


@statistic()
def zero_crossing_rate(s: Series) -> Array:
    """The share of steps that go from above zero to not above it, or back."""
    return _crossing_rate(s.counts > 0)


@statistic()
def mean_crossing_rate(s: Series) -> Array:
    """The same about the mean."""
    return _crossing_rate(s.counts > s.floor)


@statistic()
def share_above_mean(s: Series) -> Array:
    """The share of samples above the mean."""
    return ratio(np.count_nonzero(s.counts > s.floor, axis=1), s.steps)


@statistic()
def longest_above_mean(s: Series) -> Array:
    """The longest run of samples above the mean."""
    return _longest_run(s.counts > s.floor)


@statistic()
def longest_below_mean(s: Series) -> Array:
    """The longest run of samples below the mean."""
    return _longest_run(s.values * s.steps < s.sum[:, None])


@statistic(REACH)
def peaks(s: Series, radius: int) -> Array:
    """The number of samples higher than all within `radius` on both sides."""
    return count_peaks(s.counts, radius)


@statistic(REACH)
def troughs(s: Series, radius: int) -> Array:
    """The number of samples lower than all within `radius` on both sides."""
    return count_peaks(~s.counts, radius)


@statistic(REACH)
def c3(s: Series, lag: int) -> Array:
    """The mean product of three samples, `lag` apart."""
    early, middle, late = _triples(s, lag)
    return ratio((early * middle * late).sum(axis=1), s.steps - 2 * lag)


@statistic(REACH)
def time_asymmetry(s: Series, lag: int) -> Array:
    """The mean of middle x (late^2 - early^2), for three samples `lag` apart."""
    early, middle, late = _triples(s, lag)
    return ratio((middle * (late * late - early * early)).sum(axis=1), s.steps - 2 * lag)


def count_peaks(x: Array, radius: int) -> Array:
    inner = x.shape[1] - 2 * radius
    higher = np.ones((len(x), inner), bool)
    for first in (*range(radius), *range(radius + 1, 2 * radius + 1)):
        higher &= x[:, radius:-radius] > x[:, first : first + inner]
    return np.asarray(np.count_nonzero(higher, axis=1))


def _squares(x: Array) -> Array:
    return np.asarray(np.einsum("nt,nt->n", x, x))


def _crossing_rate(above: Array) -> Array:
    return ratio(np.count_nonzero(above[:, 1:] != above[:, :-1], axis=1), above.shape[1] - 1)


def _longest_run(holds: Array) -> Array:
    times = np.arange(1, holds.shape[1] + 1, dtype=np.int32)
    return np.asarray((times - np.maximum.accumulate(times * ~holds, axis=1)).max(axis=1))


def _triples(s: Series, lag: int) -> tuple[Array, Array, Array]:
    return s.values[:, : -2 * lag], s.values[:, lag:-lag], s.values[:, 2 * lag :]
