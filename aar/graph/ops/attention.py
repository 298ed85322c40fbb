"""Attention. Its weights keep 15 bits, because with 8 a softmax over hundreds of steps comes out flat."""

from dataclasses import replace

import numpy as np

from aar.arithmetic import LOG2_E, exp2, ordered_sum, round_to
from aar.arrays import Array
from aar.graph.core import Node, Quantiser, Range, SameShape, Scaled
from aar.graph.ops.conv import FLOAT_ROWS
from aar.graph.ops.pooling import WeightedMean
from aar.graph.ops.rowwise import softmax

POOL_BLOCK = 24
FULL_WEIGHT = 32767

# An integer score's unit is 2^-SCORE_BITS of a halving. The table steps by 2^-TABLE_BITS, and ends in zeros.
SCORE_BITS = 17
TABLE_BITS = 5
WEIGHT_TABLE = np.floor(FULL_WEIGHT * np.exp2(-(np.arange(512) + 0.5) / 2**TABLE_BITS)).astype(np.int16)


class AttentionPool(WeightedMean):
    """`gain` times the mean of the real rows, weighted by the softmax over time of (row . score * score_scale).

    Any type to one float32 row. Integer rows are taken POOL_BLOCK at a time, against the best score so far, so a
    device needs one pass and never the whole input.
    """

    score: Array  # float32, or int16 small enough that twice any score fits 32 bits; [channels]
    gain: Array  # float32 [channels]
    score_scale: float = 1.0

    def macs(self, node: Node) -> int:
        return 2 * node.source.size

    def halvings(self, node: Node) -> np.float32:
        """Powers of two in one unit of an integer score."""
        return np.float32(self.score_scale * node.source.scale * LOG2_E)

    def factor(self, node: Node) -> Array:
        """From a mean of stored values, less the zero point, to the output."""
        return self.gain * np.float32(node.source.scale)

    def run(self, node: Node, *inputs: Array) -> Array:
        x = inputs[0]
        if node.source.is_float:
            pooled: Array = softmax(x @ self.score * np.float32(self.score_scale))[:, None] @ x * self.gain
            return pooled
        rows = x.astype(np.float64)
        scores = rows @ self.score
        best = scores[:, :1]
        total, mass = np.zeros((len(x), x.shape[2]), np.float32), np.zeros((len(x), 1), np.float32)
        for first in range(0, x.shape[1], POOL_BLOCK):
            block = slice(first, first + POOL_BLOCK)
            former, best = best, np.maximum(best, scores[:, block].max(axis=1, keepdims=True))
            fade = exp2((former - best).astype(np.float32) * self.halvings(node))
            powers = exp2((scores[:, block] - best).astype(np.float32) * self.halvings(node))
            weights = np.rint(powers * np.float32(FULL_WEIGHT)).astype(np.float64)
            total = total * fade + (weights[:, None] @ rows[:, block])[:, 0].astype(np.float32)
            mass = mass * fade + weights.sum(axis=1, keepdims=True).astype(np.float32)
        pooled = (total / mass - np.float32(node.source.zero_point)) * self.factor(node)
        return pooled[:, None]

    def needs_integers(self, node: Node, quantiser: Quantiser) -> bool:
        return True

    def quantised(self, node: Node, quantiser: Quantiser, *inputs: Scaled) -> Scaled:
        x = inputs[0]
        score = self.score * self.score_scale * x.channel_scale
        largest_input = -np.iinfo(x.node.tensor.dtype).min
        step = max(np.abs(score).max() / 32767, np.abs(score).sum() * largest_input / (0.9 * 2**30), 1e-30)
        gain, scale = self.placed_gain(node, quantiser, self.gain * x.channel_scale)
        pool = AttentionPool(np.rint(score / step).astype(np.int16), gain, float(step))
        return Scaled(replace(node, op=pool, inputs=(x.node,)), scale)


class Attention(SameShape):
    """One head: softmax(queries . keys) . values, with no further scaling. Three inputs of one shape and type.

    With int16, query scale * key scale is ln 2 / 2^SCORE_BITS, their clamps keep every score within 2^30, and the
    output has the values' scale.
    """

    def macs(self, node: Node) -> int:
        return 2 * node.tensor.rows * node.tensor.size

    def needs_integers(self, node: Node, quantiser: Quantiser) -> bool:
        return quantiser.over_time[node.inputs[0]] or node.tensor.rows > FLOAT_ROWS

    def quantised(self, node: Node, quantiser: Quantiser, *inputs: Scaled) -> Scaled:
        return Scaled(node.on(*(x.node for x in inputs)), inputs[2].channel_scale)

    def input_range(self, node: Node, source: Node, quantiser: Quantiser) -> Range | None:
        """Queries and keys share the bits of a score evenly, channel by channel."""
        if source not in node.inputs[:2]:
            return None
        queries, keys = (quantiser.peaks[one].max(axis=0) + 1e-12 for one in node.inputs[:2])
        scale = np.sqrt(queries / keys if source is node.inputs[0] else keys / queries, dtype=np.float64)
        tensor = replace(source.tensor, dtype="int16", scale=float(np.float32(np.sqrt(np.log(2) / 2**SCORE_BITS))))
        return Range(tensor, scale, int(np.sqrt((2**30 - 1) / tensor.channels)))

    @staticmethod
    def sum_shift(rows: int) -> int:
        """Bits dropped from a weighted sum so that it fits 32."""
        return rows.bit_length()

    def run(self, node: Node, *inputs: Array) -> Array:
        if not node.tensor.is_float:
            return np.stack([self._integer(*window) for window in zip(*inputs, strict=True)])
        queries, keys, values = inputs
        if node.tensor.rows > FLOAT_ROWS:
            return np.stack([self._free(*window) for window in zip(*inputs, strict=True)])
        weights = softmax(ordered_sum(queries[:, :, None] * keys[:, None], 3)[..., 0])
        return ordered_sum(weights[..., None] * values[:, None], 2)[:, :, 0]

    @staticmethod
    def _free(queries: Array, keys: Array, values: Array) -> Array:
        scores = queries @ keys.T
        weights = np.exp(scores - scores.max(axis=1, keepdims=True))
        result: Array = weights @ values / weights.sum(axis=1, keepdims=True)
        return result

    def _integer(self, queries: Array, keys: Array, values: Array) -> Array:
        scores = (queries.astype(np.float64) @ keys.T.astype(np.float64)).astype(np.int32)
        steps = (scores.max(axis=1, keepdims=True) - scores) >> (SCORE_BITS - TABLE_BITS)
        weights = WEIGHT_TABLE.astype(np.float64).take(steps, mode="clip")
        shift = self.sum_shift(len(keys))
        total = (weights @ values).astype(np.int64) >> shift
        inverse = np.float32(1 << shift) / weights.sum(axis=1, keepdims=True).astype(np.float32)
        return round_to(total.astype(np.float32) * inverse, "int16")
