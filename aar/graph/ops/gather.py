"""Slices, reversals, paddings and transposes, as one operator that copies values."""

import numpy as np

from aar.arrays import Array
from aar.graph.core import Node, Op, Quantiser, Scaled, Tensor

# In a table of places, one that reads zero. NumPy takes it for the last, which is where `with_zero` puts one.
ZERO = -1
NOWHERE = -(1 << 30)  # a column that lies outside the input in every row


def with_zero(x: Array, zero: float = 0) -> Array:
    """[batch, places, ...] with one more place, which holds `zero`."""
    return np.concatenate([x, np.full_like(x[:, :1], zero)], axis=1)


class Gather(Op):
    """Row r, channel c is the value at place `r * stride + columns[c]` of the flat input. Outside it lies real zero."""

    rows: int
    stride: int
    columns: Array  # int32 [channels]

    @classmethod
    def of(cls, places: Array) -> "Gather":
        """From the place of each value, [rows, channels], or ZERO. It is right only if the rows are evenly spaced."""
        filled = places != ZERO
        fullest = int(filled.sum(axis=0).argmax())
        known = np.flatnonzero(filled[:, fullest])
        stride = int(places[known[1], fullest] - places[known[0], fullest]) if len(known) > 1 else 0
        offsets = np.where(filled, places - stride * np.arange(len(places))[:, None], NOWHERE)
        return cls(len(places), stride, offsets.max(axis=0).astype(np.int32))

    def places(self, source: Tensor) -> Array:
        places = self.stride * np.arange(self.rows)[:, None] + self.columns
        return np.where((places >= 0) & (places < source.size), places, ZERO)

    def output_shape(self, *inputs: Tensor) -> tuple[int, int]:
        return self.rows, len(self.columns)

    def run(self, node: Node, *inputs: Array) -> Array:
        flat = inputs[0].reshape(len(inputs[0]), -1)
        return with_zero(flat, node.source.zero_point).take(self.places(node.source), axis=1)

    def quantised(self, node: Node, quantiser: Quantiser, *inputs: Scaled) -> Scaled | None:
        (x, channel_scale), places = inputs[0], self.places(node.source)
        scales = np.where(places == ZERO, 0, channel_scale[places % len(channel_scale)])
        scale = scales.max(axis=0)
        if ((scales != scale) & (scales > 0)).any():
            return None
        return Scaled(node.on(x), np.where(scale > 0, scale, channel_scale.max()))
