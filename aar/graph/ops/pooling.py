"""Operators that summarise rows."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from aar.arithmetic import ordered_sum
from aar.arrays import Array
from aar.graph.core import Node, Op, Quantiser, Scaled, Tensor


def lowest(tensor: Tensor) -> float:
    return -np.inf if tensor.is_float else np.iinfo(tensor.dtype).min


def average(windows: Array, counts: Array) -> Array:
    """Over the first axis, where padding is zero. Integers round half away from zero, as in TFLite."""
    if windows.dtype.kind == "f":
        return np.asarray(ordered_sum(windows, 0)[0] / counts.astype(np.float32))
    total = windows.sum(axis=0, dtype=np.int32)
    return np.asarray(np.sign(total) * ((np.abs(total) + counts // 2) // counts), windows.dtype)


class Pool(Op):
    """Windows of `size` rows. The output has the input's type, scale and zero point. Padding counts for nothing."""

    size: int
    stride: int
    padding: tuple[int, int] = (0, 0)

    def rows(self, input_rows: int) -> int:
        return (input_rows + sum(self.padding) - self.size) // self.stride + 1

    def output_shape(self, *inputs: Tensor) -> tuple[int, int]:
        return self.rows(inputs[0].rows), inputs[0].channels

    def quantised(self, node: Node, quantiser: Quantiser, *inputs: Scaled) -> Scaled:
        return Scaled(node.on(inputs[0].node), inputs[0].channel_scale)

    def windows(self, x: Array, fill: float = 0) -> Array:
        """[size, batch, rows, channels]."""
        padded = np.pad(x, ((0, 0), self.padding, (0, 0)), constant_values=fill) if any(self.padding) else x
        return np.moveaxis(sliding_window_view(padded, self.size, axis=1)[:, :: self.stride], 3, 0)

    def counts(self, input_rows: int) -> Array:
        """The input rows in each window: [rows, 1]."""
        return np.asarray(self.windows(np.ones((1, input_rows, 1), np.int32)).sum(axis=0, dtype=np.int32)[0])


class MaxPool(Pool):
    """The largest value of each window."""

    def run(self, node: Node, *inputs: Array) -> Array:
        return np.asarray(self.windows(inputs[0], lowest(node.source)).max(0))


class AveragePool(Pool):
    """The mean of each window."""

    def run(self, node: Node, *inputs: Array) -> Array:
        return average(self.windows(inputs[0]), self.counts(node.source.rows))


class WeightedMean(Op):
    """A mean of all rows times a `gain` for each channel, from any type to one float32 row."""

    def output_shape(self, *inputs: Tensor) -> tuple[int, int]:
        return 1, inputs[0].channels

    @staticmethod
    def placed_gain(node: Node, quantiser: Quantiser, gain: Array) -> tuple[Array, Array]:
        """The operator's gain and its output's channel scale.

        If only small dense layers read it, they take on the gain, and a device stores none for each channel.
        """
        ones = np.ones(len(gain))
        users = quantiser.users[node]
        passed_on = users and all(u.op.takes_input_scale and not u.op.needs_integers(u, quantiser) for u in users)
        return (ones.astype(np.float32), gain) if passed_on else (gain.astype(np.float32), ones)


class Mean(WeightedMean):
    """The real mean of all rows, times `gain`: any type to one float32 row, so that nothing is rounded away."""

    gain: Array  # float32 [channels]

    def factor(self, node: Node) -> Array:
        """From a sum of stored values, less their zero points, to the output."""
        return (self.gain.astype(np.float64) * node.source.scale / node.source.rows).astype(np.float32)

    def run(self, node: Node, *inputs: Array) -> Array:
        x, source = inputs[0], node.source
        if source.is_float:
            total = ordered_sum(x, 1)
        else:
            total = x.sum(axis=1, keepdims=True, dtype=np.int32) - source.rows * source.zero_point
        mean: Array = total.astype(np.float32) * self.factor(node)
        return mean

    def quantised(self, node: Node, quantiser: Quantiser, *inputs: Scaled) -> Scaled:
        gain, scale = self.placed_gain(node, quantiser, self.gain * inputs[0].channel_scale)
        return Scaled(replace(node, op=Mean(gain), inputs=(inputs[0].node,)), scale)


class Pearson(Op):
    """The correlation of each pair of channels (01, 02, ..., 12, ...), from exact sums: int16 to one float32 row.

    A constant channel correlates with nothing.
    """

    reads_counts: ClassVar[bool] = True

    def output_shape(self, *inputs: Tensor) -> tuple[int, int]:
        return 1, inputs[0].channels * (inputs[0].channels - 1) // 2

    def needs_integers(self, node: Node, quantiser: Quantiser) -> bool:
        return True

    def quantised(self, node: Node, quantiser: Quantiser, *inputs: Scaled) -> Scaled:
        return Scaled.plain(replace(node, inputs=(inputs[0].node,)))

    def macs(self, node: Node) -> int:
        return node.source.size * (node.source.channels + 1) // 2

    def run(self, node: Node, *inputs: Array) -> Array:
        x = inputs[0].astype(np.float64 if node.source.is_float else np.int64)
        sums = x.sum(axis=1)
        scatter = x.shape[1] * np.einsum("bti,btj->bij", x, x) - sums[:, :, None] * sums[:, None, :]
        scatter = scatter.astype(np.float32)
        deviation = np.sqrt(np.maximum(np.einsum("bii->bi", scatter), 0))
        i, j = np.triu_indices(x.shape[2], 1)
        both = deviation[:, i] * deviation[:, j]
        correlation: Array = np.divide(scatter[:, i, j], both, out=np.zeros_like(both), where=both > 0)
        return correlation[:, None]
