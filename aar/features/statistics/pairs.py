"""Statistics of two channels, from exact integer sums."""

import numpy as np

from aar.arrays import Array
from aar.features.arithmetic import ratio, real
from aar.features.series import ChannelPair, Series
from aar.features.statistics.registry import statistic


@statistic()
def covariance(pair: ChannelPair) -> Array:
    """The mean product of the distances from the means."""
    return ratio(_scatter(pair.first, pair.second), pair.first.steps**2)


@statistic()
def correlation(pair: ChannelPair) -> Array:
    """Pearson's correlation; 0 if either channel is constant."""
    deviations = np.sqrt(_scatter(pair.first, pair.first)) * np.sqrt(_scatter(pair.second, pair.second))
    return ratio(_scatter(pair.first, pair.second), deviations)


def _scatter(x: Series, y: Series) -> Array:
    return real(x.steps * np.einsum("nt,nt->n", x.values, y.values) - x.sum * y.sum)
