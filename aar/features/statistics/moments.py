"""Statistics of the samples less their mean. Those that divide by the deviation are 0 for a constant."""

import numpy as np

from aar.arrays import Array
from aar.features.arithmetic import ratio, real, total
from aar.features.series import Series
from aar.features.statistics.registry import LAG, statistic, whole


@statistic()
def variance(s: Series) -> Array:
    """The mean squared distance from the mean."""
    return s.variance


@statistic()
def std(s: Series) -> Array:
    """The standard deviation: the root of `variance`."""
    return real(np.sqrt(s.variance))


@statistic()
def skewness(s: Series) -> Array:
    """The third standardised moment."""
    return ratio(ratio(total(s.centred * s.centred * s.centred), s.steps), s.variance * std(s))


@statistic()
def kurtosis(s: Series) -> Array:
    """The fourth standardised moment, less 3."""
    squares = s.centred * s.centred
    return np.where(s.variance == 0, 0, ratio(ratio(total(squares * squares), s.steps), s.variance * s.variance) - 3)


@statistic()
def mean_abs_deviation(s: Series) -> Array:
    """The mean distance from the mean."""
    return ratio(total(np.abs(s.centred)), s.steps)


@statistic(whole(1, 10))
def share_beyond(s: Series, deviations: int) -> Array:
    """The share of samples further from the mean than so many standard deviations."""
    return ratio(np.count_nonzero(np.abs(s.centred) > deviations * std(s)[:, None], axis=1), s.steps)


@statistic(LAG)
def autocorrelation(s: Series, lag: int) -> Array:
    """The mean product of samples `lag` apart, over the variance."""
    return ratio(ratio(total(s.centred[:, :-lag] * s.centred[:, lag:]), s.steps - lag), s.variance)
