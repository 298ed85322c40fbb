"""The integer types that a float tensor may be stored in, and what its channels are then scaled by.

A ReLU's output is int8, with a range for each channel. Every other tensor that a large layer reads or writes is int16:
the normalised window must keep 10 mg of chewing on top of 1 g. An imported model has int8 there too if its
labels allow it.
"""

from dataclasses import replace

import numpy as np

from aar.arrays import Array
from aar.graph.core import Range, Tensor

# Int16 has bits to spare for an animal that moves harder than any in calibration.
_HEADROOM = 4
# A channel that is nearly silent in calibration may not be on a new animal, so it gets this share of the widest range.
_MIN_RANGE = 1 / 16


def int16_range(like: Tensor, peaks: Array) -> Range:
    """One range for all channels. `peaks` are the largest magnitudes in calibration, [windows, channels]."""
    tensor = replace(like, dtype="int16", scale=2.0**-10)
    peak = float(peaks.max()) or 1.0
    return Range(tensor, np.full(tensor.channels, _HEADROOM * peak / (2**15 * tensor.scale)), 2**15 - 1)


def int16_ranges(like: Tensor, peaks: Array) -> Range:
    """A range for each channel, for a model from elsewhere, whose channels may be in g and in degrees a second."""
    tensor, channel_scale, limit = int16_range(like, peaks)
    shares = peaks.max(axis=0) / (peaks.max() or 1.0)
    return Range(tensor, channel_scale * np.maximum(shares, _MIN_RANGE**2), limit)


def int8_ranges(like: Tensor, peaks: Array) -> Range:
    """Either side of zero. A single row has too few values of each channel to give it a range of its own."""
    tensor, tops = replace(like, dtype="int8", scale=2.0**-5), peaks.max(axis=0).astype(np.float64)
    least = (tops.max() or 1.0) * (_MIN_RANGE if like.rows > 1 else 1)
    return Range(tensor, np.maximum(tops, least) / (127 * tensor.scale), 127)


def relu_range(like: Tensor, peaks: Array, quantile: float, shared: bool) -> Range:
    """Int8 from zero up to this `quantile` of each channel's peaks, or if `shared` of the largest channel's."""
    tensor = replace(like, dtype="int8", scale=2.0**-5, zero_point=-128)
    tops = np.quantile(peaks, quantile, axis=0).astype(np.float64)
    least = (tops.max() or 1.0) * (1 if shared else _MIN_RANGE)
    return Range(tensor, np.maximum(tops, least) / (255 * tensor.scale), 127)
