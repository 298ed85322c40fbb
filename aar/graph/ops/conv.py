"""Convolution over time. A dense layer is a convolution of one tap."""

from dataclasses import replace
from typing import ClassVar, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from aar.arithmetic import fixed_point, requantise
from aar.arrays import Array
from aar.graph.core import Node, Op, Quantiser, Range, Scaled, Tensor
from aar.graph.gptq import quantise_weights
from aar.graph.ranges import relu_range

# A float layer of one tap and at most this many weights may run on a device, so its order of summation is fixed.
FLOAT_WEIGHTS = 4096
# Above this many rows a float layer cannot be on a device, so its order of summation is free.
FLOAT_ROWS = 32


class Conv(Op):
    """Float32 to float32, or int8 or int16 to int8 or int16 by TFLite's rules, with 32-bit sums.

    Padding stands for real zero. The output is clamped to `low` and `high`, in its stored units.
    """

    takes_input_scale: ClassVar[bool] = True

    weights: Array  # float32 or int8 [filters, taps, input channels / groups]
    bias: Array  # float32, or int32 in units of input scale * weight scale
    weight_scale: Array | None = None  # float32 [filters], with int8 weights
    stride: int = 1
    dilation: int = 1
    padding: tuple[int, int] = (0, 0)
    groups: int = 1  # 1, or the input's channels (depthwise)
    low: float | None = None
    high: float | None = None
    float32_product: bool = False  # of the input's and the weights' scales, as in TFLite's dense layer with one scale

    @property
    def taps(self) -> int:
        return int(self.weights.shape[1])

    @property
    def receptive_field(self) -> int:
        """Input rows from the first tap to the last."""
        return (self.taps - 1) * self.dilation + 1

    def rows(self, input_rows: int) -> int:
        return (input_rows + sum(self.padding) - self.receptive_field) // self.stride + 1

    def output_shape(self, *inputs: Tensor) -> tuple[int, int]:
        return self.rows(inputs[0].rows), len(self.weights)

    def macs(self, node: Node) -> int:
        return node.tensor.rows * self.weights.size

    def multipliers(self, node: Node) -> tuple[Array, Array]:
        """Each filter's Q31 multiplier and left shift."""
        assert self.weight_scale is not None
        product = node.source.scale * self.weight_scale.astype(np.float64)
        if self.float32_product:
            product = product.astype(np.float32).astype(np.float64)
        return fixed_point(product / node.tensor.scale)

    def clamp(self, node: Node) -> tuple[float, float]:
        """`low` and `high`, or else the limits of the output's type."""
        limits = np.finfo(np.float32) if node.tensor.is_float else np.iinfo(node.tensor.dtype)
        return (
            float(limits.min) if self.low is None else self.low,
            float(limits.max) if self.high is None else self.high,
        )

    def run(self, node: Node, *inputs: Array) -> Array:
        low, high = self.clamp(node)
        if node.tensor.is_float:
            y = self._ordered(inputs[0]) if self.is_small_dense else self._sums(inputs[0]) + self.bias
            return np.clip(y, np.float32(low), np.float32(high), out=y)
        # Floats hold these integers exactly, and BLAS multiplies them far faster than NumPy multiplies integers.
        largest = np.abs(self.weights.astype(np.int64)).sum(axis=(1, 2)).max() << (8 * inputs[0].itemsize)
        x = inputs[0].astype(np.float32 if largest < 1 << 24 else np.float64) - node.source.zero_point
        y = requantise(self._sums(x).astype(np.int32) + self.bias, *self.multipliers(node))
        y += node.tensor.zero_point
        return np.clip(y, int(low), int(high), out=y).astype(node.tensor.dtype)

    def needs_integers(self, node: Node, quantiser: Quantiser) -> bool:
        return quantiser.over_time[node.inputs[0]] or node.tensor.rows > FLOAT_ROWS or not self.is_small_dense

    def quantised(self, node: Node, quantiser: Quantiser, *inputs: Scaled) -> Scaled:
        x, (tensor, channel_scale, limit) = inputs[0], self._output_range(node, quantiser)
        # With a second axis, each column repeats these scales.
        scale, input_scale = channel_scale[: len(self.weights)], x.channel_scale[: self.weights.shape[2] * self.groups]
        across = input_scale.repeat(len(scale) // self.groups)[:, None, None] if self.groups > 1 else input_scale
        weights, patches = self.weights * across / scale[:, None, None], quantiser.patches[node] / input_scale
        weights, bias, weight_scale = quantise_weights(weights, self.bias / scale, patches, x.node.tensor, tensor)
        low = tensor.zero_point if self.low == 0 else -limit - (limit == np.iinfo(tensor.dtype).max)
        high = limit if self.high is None else min(limit, round(self.high / scale[0] / tensor.scale) + low)
        conv = replace(self, weights=weights, bias=bias, weight_scale=weight_scale, low=low, high=high)
        return Scaled(Node(conv, (x.node,), tensor, node.name), channel_scale)

    def _output_range(self, node: Node, quantiser: Quantiser) -> Range:
        for user in quantiser.users[node]:
            if required := user.op.input_range(user, node, quantiser):
                return required
        by_column = quantiser.peaks[node].reshape(len(quantiser.peaks[node]), -1, len(self.weights))
        peaks = np.tile(by_column.max(axis=1), by_column.shape[1])
        if self.low != 0 or quantiser.quantile is None:
            return quantiser.signed_range(node.tensor, peaks)
        return relu_range(node.tensor, peaks, quantiser.quantile, shared=self.high is not None)

    def with_input_scale(self, channel_scale: Array) -> Self:
        return replace(self, weights=(self.weights * channel_scale).astype(np.float32))

    @property
    def is_dense(self) -> bool:
        return self.taps == self.groups == self.stride == 1 and not any(self.padding)

    @property
    def is_small_dense(self) -> bool:
        return self.is_dense and self.weights.size <= FLOAT_WEIGHTS

    def _ordered(self, x: Array) -> Array:
        y: Array = np.tile(self.bias, (*x.shape[:2], 1))
        for channel in range(x.shape[2]):
            y += x[:, :, channel, None] * self.weights[:, 0, channel]
        return y

    def patches(self, x: Array) -> Array:
        padded = np.pad(x, ((0, 0), self.padding, (0, 0))) if any(self.padding) else x
        windows = sliding_window_view(padded, self.receptive_field, axis=1)
        return windows[:, :: self.stride, :, :: self.dilation].transpose(0, 1, 3, 2)

    def _sums(self, x: Array) -> Array:
        patches, weights = self.patches(x), self.weights.astype(x.dtype)
        if self.groups == 1:
            sums: Array = patches.reshape(-1, weights[0].size) @ weights.reshape(len(weights), -1).T
        else:
            sums = np.einsum("brkc,cmk->brcm", patches, weights.reshape(self.groups, -1, weights.shape[1]))
        return sums.reshape(*patches.shape[:2], -1)
