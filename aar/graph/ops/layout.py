"""Operators that select, join, rearrange or retype values."""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from aar.arithmetic import round_to
from aar.arrays import Array
from aar.graph.core import Node, Op, Quantiser, Scaled, Tensor
from aar.graph.ranges import int16_range

# A constant of more values than this is stored as int16.
_MAX_FLOAT_CONSTANT = 256


class Constant(Op):
    """A stored tensor of any type."""

    values: Array  # [rows, channels]

    def run(self, node: Node, *inputs: Array) -> Array:
        return self.values[None]

    def output_shape(self, *inputs: Tensor) -> tuple[int, int]:
        return self.values.shape[0], self.values.shape[1]

    def quantised(self, node: Node, quantiser: Quantiser, *inputs: Scaled) -> Scaled | None:
        wanted = any(user.op.needs_integers(user, quantiser) for user in quantiser.users[node])
        if not node.tensor.is_float or not (wanted or node.tensor.size > _MAX_FLOAT_CONSTANT):
            return None
        tensor, scale, _ = int16_range(node.tensor, quantiser.peaks[node])
        values = round_to(self.values * (1 / scale / tensor.scale).astype(np.float32), "int16")
        return Scaled(Node(Constant(values), (), tensor, node.name), scale)


class Convert(Op):
    """Consecutive channels from `first` on, as (real value - offset) * gain, from any type to any type."""

    reads_counts: ClassVar[bool] = True

    first: int
    offset: Array  # float32 [output channels]
    gain: Array  # float32 [output channels]

    @classmethod
    def plain(cls, channels: int, first: int = 0) -> "Convert":
        """Keeps the real values."""
        return cls(first, np.zeros(channels, np.float32), np.ones(channels, np.float32))

    def folded(self, node: Node) -> tuple[Array, Array]:
        """The offset and gain that apply to the stored input and give the stored output, less its zero point."""
        source = node.source
        offset = self.offset.astype(np.float64) / source.scale + source.zero_point
        gain = self.gain.astype(np.float64) * source.scale / node.tensor.scale
        return offset.astype(np.float32), gain.astype(np.float32)

    def run(self, node: Node, *inputs: Array) -> Array:
        offset, gain = self.folded(node)
        result = node.tensor
        y: Array = (inputs[0][..., self.first : self.first + result.channels].astype(np.float32) - offset) * gain
        return y if result.is_float else round_to(y, result.dtype, result.zero_point)

    def output_shape(self, *inputs: Tensor) -> tuple[int, int]:
        return inputs[0].rows, len(self.gain)

    def quantised(self, node: Node, quantiser: Quantiser, *inputs: Scaled) -> Scaled:
        scale = inputs[0].channel_scale[self.first : self.first + len(self.gain)]
        op = Convert(self.first, (self.offset / scale).astype("f4"), (self.gain * scale).astype("f4"))
        return Scaled.plain(replace(node, op=op, inputs=(inputs[0].node,)))


class Concat(Op):
    """Joins channels. All inputs have the output's rows, type, scale and zero point."""

    def run(self, node: Node, *inputs: Array) -> Array:
        return np.concatenate(inputs, axis=2)

    def output_shape(self, *inputs: Tensor) -> tuple[int, int]:
        return inputs[0].rows, sum(tensor.channels for tensor in inputs)

    def quantised(self, node: Node, quantiser: Quantiser, *inputs: Scaled) -> Scaled | None:
        if len({(x.node.tensor.scale, x.node.tensor.zero_point) for x in inputs}) > 1:
            return None
        return Scaled(node.on(*(x.node for x in inputs)), np.concatenate([x.channel_scale for x in inputs]))


class Reshape(Op):
    """The same values in the same order, cut into other rows. Its shape is its node's: see `build.reshape`."""

    def run(self, node: Node, *inputs: Array) -> Array:
        return inputs[0].reshape(-1, node.tensor.rows, node.tensor.channels)

    def quantised(self, node: Node, quantiser: Quantiser, *inputs: Scaled) -> Scaled | None:
        (x, scale), channels = inputs[0], node.tensor.channels
        return None if channels % len(scale) else Scaled(node.on(x), np.resize(scale, channels))


class Transpose(Op):
    """Swaps rows and channels."""

    def run(self, node: Node, *inputs: Array) -> Array:
        return inputs[0].transpose(0, 2, 1)

    def output_shape(self, *inputs: Tensor) -> tuple[int, int]:
        return inputs[0].channels, inputs[0].rows
