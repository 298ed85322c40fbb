"""Operators that read the int16 window itself: handcrafted features, and derived signals for a network."""

from functools import lru_cache
from typing import ClassVar

import numpy as np

from aar.arrays import Array
from aar.features.arithmetic import real
from aar.features.catalogue import FeatureCalculator
from aar.features.fft import plan
from aar.features.scaling import FeatureScaling
from aar.features.series import Series
from aar.features.signals import derive, high_pass
from aar.graph.core import Node, Op, Tensor
from aar.sensor import WindowShape

# A device's value is within ABSOLUTE_TOLERANCE + RELATIVE_TOLERANCE * |reference| of the reference's.
RELATIVE_TOLERANCE = 1e-4
ABSOLUTE_TOLERANCE = 1e-4

_extractor = lru_cache(maxsize=16)(FeatureCalculator)


class WindowOp(Op):
    """An operator that knows what the window's samples are."""

    exact: ClassVar[bool] = False
    reads_counts: ClassVar[bool] = True

    rate_hz: float
    channels: tuple[str, ...]

    def shape(self, steps: int) -> WindowShape:
        return WindowShape(self.rate_hz, steps, self.channels)


class Features(WindowOp):
    """The named features of the window, after any high-pass filter: one float32 row."""

    names: tuple[str, ...]
    scaling: FeatureScaling | None = None
    highpass_hz: float | None = None

    def output_shape(self, *inputs: Tensor) -> tuple[int, int]:
        return 1, len(self.names)

    def extractor(self, steps: int) -> FeatureCalculator:
        return _extractor(self.shape(steps), self.names)

    def run(self, node: Node, *inputs: Array) -> Array:
        windows, steps = inputs[0].astype(np.int16, copy=False), node.source.rows
        if self.highpass_hz:
            windows = high_pass(windows, self.shape(steps), self.highpass_hz)
        vectors = self.extractor(steps)(windows)
        return (self.scaling.apply(vectors) if self.scaling else vectors)[:, None]


class Signals(WindowOp):
    """(value - offset) * gain for each named signal's samples, or its DFT's magnitudes above 0 Hz."""

    names: tuple[str, ...]
    dft: bool
    offset: Array  # float32 [signals]
    gain: Array  # float32 [signals]

    def output_shape(self, *inputs: Tensor) -> tuple[int, int]:
        return plan(inputs[0].rows).bins if self.dft else inputs[0].rows, len(self.names)

    def run(self, node: Node, *inputs: Array) -> Array:
        windows, shape = inputs[0].astype(np.int16, copy=False), self.shape(node.source.rows)
        series = [Series(derive(windows, shape, name), shape) for name in self.names]
        values = np.stack([s.magnitudes[:, 1:] if self.dft else real(s.counts) for s in series], axis=2)
        return real((values - self.offset) * self.gain)
