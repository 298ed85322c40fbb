"""Robust scaling and the Yeo-Johnson transform, which bring features to like distributions for a network or an SVM."""

import numpy as np

from aar.arithmetic import exp2
from aar.arrays import Array
from aar.features.arithmetic import log2, ratio, real
from aar.io.record import Record

LIMIT = 8  # standard deviations; one wild window must not set the range of a quantised layer
_LN_2 = np.float32(np.log(2))
_FIT_ROWS = 4096


class FeatureScaling(Record):
    """(yeo_johnson((x - median) * gain, power) - mean) * weight, held to +-LIMIT. Each is float32 [features]."""

    median: Array
    gain: Array
    power: Array
    mean: Array
    weight: Array

    def apply(self, vectors: Array) -> Array:
        with np.errstate(over="ignore"):
            shaped = _yeo_johnson((vectors - self.median) * self.gain, self.power)
            return real(np.clip((shaped - self.mean) * self.weight, -LIMIT, LIMIT))


def fit_scaling(vectors: Array) -> FeatureScaling:
    """Fit to the training animals' float32 [n, features], as scikit-learn's RobustScaler and PowerTransformer do."""
    low, median, high = real(np.percentile(vectors, [25, 50, 75], axis=0))
    gain = ratio(1, np.where(high > low, high - low, vectors.std(axis=0, dtype=np.float64)))
    scaled = (vectors - median) * gain
    power = _likeliest_power(scaled[:: -(-len(scaled) // _FIT_ROWS)])
    shaped = _yeo_johnson(scaled, power).astype(np.float64)
    return FeatureScaling(median, gain, power, real(shaped.mean(axis=0)), ratio(1, shaped.std(axis=0)))


def _yeo_johnson(x: Array, power: Array) -> Array:
    power = np.where(x < 0, 2 - power, power)
    logarithm = log2(1 + np.abs(x))
    size = np.where(power == 0, logarithm * _LN_2, ratio(exp2(power * logarithm) - 1, power))
    return np.where(x < 0, -size, size)


def _likeliest_power(x: Array) -> Array:
    """Bisect the concave likelihood of every column at once, to a 32nd in [-2, 4], where float32 keeps its digits."""
    stretch = (np.sign(x) * np.log1p(np.abs(x))).mean(axis=0, dtype=np.float64)

    def likelihood(power: Array) -> Array:
        deviation = _yeo_johnson(x, power).std(axis=0, dtype=np.float64)
        return np.asarray((power - 1) * stretch - np.log(np.maximum(deviation, 1e-30)))

    power = np.ones(x.shape[1], np.float32)
    best = likelihood(power)
    for step in (2, 1, 0.5, 0.25, 0.125, 0.0625, 0.03125):
        for trial in np.clip(power - step, -2, 4), np.clip(power + step, -2, 4):
            found = likelihood(trial)
            power, best = np.where(found > best, trial, power), np.maximum(found, best)
    return power
