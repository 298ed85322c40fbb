"""Convolution and pooling over time and a second axis, such as a sensor's axes or a spectrum's bands.

Rows are still time. A row holds `width` columns of the second axis, one after another, each with all its channels:

    row t:  | column 0: c0 c1 c2 | column 1: c0 c1 c2 | ...

A position is one column of one row, and positions are numbered in that order.
"""

from dataclasses import fields, replace
from typing import Any, ClassVar

import numpy as np

from aar.arrays import Array
from aar.graph.core import Node, Op, Quantiser, Scaled, Tensor
from aar.graph.ops.conv import Conv
from aar.graph.ops.gather import ZERO, with_zero
from aar.graph.ops.layout import Convert
from aar.graph.ops.pooling import average, lowest
from aar.graph.ranges import int16_range
from aar.io.record import Record


class Sliding(Record):
    """How a filter or a pooling window moves along one axis."""

    size: int = 1
    stride: int = 1
    dilation: int = 1
    padding: tuple[int, int] = (0, 0)

    @property
    def receptive_field(self) -> int:
        return (self.size - 1) * self.dilation + 1

    @property
    def is_identity(self) -> bool:
        return self.size == self.stride == 1 and not any(self.padding)

    def count(self, length: int) -> int:
        return (length + sum(self.padding) - self.receptive_field) // self.stride + 1

    def same(self, length: int) -> "Sliding":
        """With TensorFlow's "same" padding, whose odd step goes at the end."""
        total = max(0, (length - 1) // self.stride * self.stride + self.receptive_field - length)
        return replace(self, padding=(total // 2, total - total // 2))

    def steps(self, length: int) -> Array:
        """The step of the input under each tap, or ZERO: [count, size]."""
        steps = self.stride * np.arange(self.count(length))[:, None] + self.dilation * np.arange(self.size)
        steps -= self.padding[0]
        return np.where((steps >= 0) & (steps < length), steps, ZERO)


def positions(rows: int, width: int, along: Sliding, across: Sliding) -> Array:
    """The input positions that each output position reads, or ZERO: [output positions, taps along * taps across]."""
    row, column = along.steps(rows)[:, None, :, None], across.steps(width)[None, :, None, :]
    return np.where((row == ZERO) | (column == ZERO), ZERO, row * width + column).reshape(-1, along.size * across.size)


class Conv2d(Conv):
    """Its weights are [filters, taps along time * taps across, channels / groups]. The other fields are of time."""

    takes_input_scale: ClassVar[bool] = False

    width: int = 1
    across: Sliding = Sliding()

    @property
    def taps(self) -> int:
        return int(self.weights.shape[1]) // self.across.size

    @property
    def along(self) -> Sliding:
        return Sliding(self.taps, self.stride, self.dilation, self.padding)

    @property
    def output_width(self) -> int:
        return self.across.count(self.width)

    @property
    def is_dense(self) -> bool:
        return False

    def output_shape(self, *inputs: Tensor) -> tuple[int, int]:
        return self.rows(inputs[0].rows), self.output_width * len(self.weights)

    def macs(self, node: Node) -> int:
        return super().macs(node) * self.output_width

    def positions(self, rows: int) -> Array:
        return positions(rows, self.width, self.along, self.across)

    def patches(self, x: Array) -> Array:
        return with_zero(x.reshape(len(x), x.shape[1] * self.width, -1)).take(self.positions(x.shape[1]), axis=1)

    def run(self, node: Node, *inputs: Array) -> Array:
        return super().run(node, *inputs).reshape(-1, node.tensor.rows, node.tensor.channels)

    def quantised(self, node: Node, quantiser: Quantiser, *inputs: Scaled) -> Scaled:
        """All columns meet the same weights, so they must share their channels' scales."""
        x, scale = inputs[0]
        shared = np.tile(scale.reshape(self.width, -1).max(axis=0), self.width)
        if (shared != scale).any():
            if not isinstance(x.op, Convert):
                tensor, shared, _ = int16_range(node.source, quantiser.peaks[node.inputs[0]])
                x = Node(Convert.plain(len(scale)), (x,), tensor, x.name)
            assert isinstance(x.op, Convert)
            x = replace(x, op=replace(x.op, gain=(x.op.gain * scale / shared).astype(np.float32)))
        return super().quantised(node, quantiser, Scaled(x, shared))

    def along_one_axis(self, **changes: Any) -> Conv:
        """A plain convolution with the same fields, but for `changes`."""
        return Conv(**{field.name: getattr(self, field.name) for field in fields(Conv)} | changes)

    def folded(self) -> Conv:
        """The same over time alone: each output column gets its own filters, with zeros for columns that it skips."""
        assert self.groups == 1 or self.width == self.output_width == 1
        meets = self.across.steps(self.width)[:, :, None] == np.arange(self.width)
        filters = self.weights.reshape(len(self.weights), self.taps, self.across.size, -1)
        weights = np.einsum("okw,ftkc->oftwc", meets.astype(filters.dtype), filters)
        scale = None if self.weight_scale is None else np.tile(self.weight_scale, self.output_width)
        bias = np.tile(self.bias, self.output_width)
        return self.along_one_axis(weights=weights.reshape(len(bias), self.taps, -1), bias=bias, weight_scale=scale)


class Pool2d(Op):
    """The output has the input's type, scale and zero point. Padding counts for nothing."""

    width: int
    along: Sliding
    across: Sliding

    @property
    def output_width(self) -> int:
        return self.across.count(self.width)

    def output_shape(self, *inputs: Tensor) -> tuple[int, int]:
        return self.along.count(inputs[0].rows), inputs[0].channels // self.width * self.output_width

    def positions(self, rows: int) -> Array:
        return positions(rows, self.width, self.along, self.across)

    def counts(self, rows: int) -> Array:
        """The input positions in each window: [output positions, 1]."""
        return np.asarray((self.positions(rows) != ZERO).sum(axis=1, keepdims=True, dtype=np.int32))

    def windows(self, x: Array, fill: float) -> Array:
        """[positions in a window, batch, output positions, channels]."""
        flat = with_zero(x.reshape(len(x), x.shape[1] * self.width, -1), fill)
        return np.moveaxis(flat.take(self.positions(x.shape[1]), axis=1), 2, 0)

    def quantised(self, node: Node, quantiser: Quantiser, *inputs: Scaled) -> Scaled | None:
        x, scale = inputs[0].node, inputs[0].channel_scale.reshape(self.width, -1)
        return Scaled(node.on(x), np.tile(scale[0], self.output_width)) if (scale == scale[0]).all() else None


class MaxPool2d(Pool2d):
    def run(self, node: Node, *inputs: Array) -> Array:
        largest: Array = self.windows(inputs[0], lowest(node.source)).max(axis=0)
        return largest.reshape(-1, node.tensor.rows, node.tensor.channels)


class AveragePool2d(Pool2d):
    def run(self, node: Node, *inputs: Array) -> Array:
        mean = average(self.windows(inputs[0], 0), self.counts(node.source.rows))
        return mean.reshape(-1, node.tensor.rows, node.tensor.channels)
