"""Graphs from a window to its features, or to the signals that a network reads."""

from collections.abc import Sequence

import numpy as np

from aar.arrays import Array
from aar.features.arithmetic import ratio, real
from aar.features.scaling import FeatureScaling
from aar.features.signals import check_signals, smoothing
from aar.graph.build import apply, window
from aar.graph.core import Graph, Op
from aar.graph.ops.features import Features, Signals
from aar.sensor import ACCELEROMETER, WindowShape

_FIT_SAMPLES = 1 << 21


def feature_graph(
    shape: WindowShape, names: Sequence[str], scaling: FeatureScaling | None = None, highpass_hz: float | None = None
) -> Graph:
    """int16 windows to the named features: float32 [1, len(names)]. `aar.features.sets` has names and examples."""
    op = Features(shape.rate_hz, shape.channels, tuple(names), scaling, highpass_hz)
    op.extractor(shape.steps)  # refuses a wrong name now
    if highpass_hz:
        smoothing(shape, highpass_hz)  # and a wrong cutoff
    return _graph(shape, op)


def signal_graph(
    shape: WindowShape, signals: Sequence[str] = ACCELEROMETER, dft: bool = False, fit_on: Array | None = None
) -> Graph:
    """int16 windows to paper 2's network inputs: float32 [steps, or DFT bins above 0 Hz, len(signals)].

    `signals` are the three axes, ["a_norm"] or any others. Without `fit_on` the values are in counts. With the
    training animals' windows, each signal is z-scored with their mean and deviation, where the paper takes those of
    each animal's whole recording; a DFT is divided by its 99.9th percentile, which puts it between 0 and about 1.
    """
    check_signals(shape, tuple(signals))

    def graph(offset: Array, gain: Array) -> Graph:
        return _graph(shape, Signals(shape.rate_hz, shape.channels, tuple(signals), dft, offset, gain))

    zeros = np.zeros(len(signals), np.float32)
    plain = graph(zeros, zeros + 1)
    if fit_on is None:
        return plain
    values = plain.run(fit_on[:: -(-len(fit_on) * shape.steps // _FIT_SAMPLES)]).reshape(-1, len(signals))
    if dft:
        return graph(zeros, ratio(1, np.percentile(values, 99.9, axis=0)))
    return graph(real(values.mean(axis=0, dtype=np.float64)), ratio(1, values.std(axis=0, dtype=np.float64)))


def _graph(shape: WindowShape, op: Op) -> Graph:
    return Graph(apply(op, window(shape.steps, len(shape.channels))))
