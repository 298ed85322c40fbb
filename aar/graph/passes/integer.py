"""Rewrites a float graph in integers, with wider types where int8 would be wrong.

A ReLU's output is int8, with a range for each channel. Every other tensor that a large layer reads or writes is int16:
the normalised window must keep 10 mg of chewing on top of 1 g. Small layers after pooling stay float32.
"""

from dataclasses import dataclass, replace

import numpy as np

from aar.arrays import Array
from aar.graph import ops
from aar.graph.core import DType, Graph, Node, Tensor
from aar.graph.ops.attention import FLOAT_ROWS, SCORE_BITS
from aar.graph.ops.pooling import Pool
from aar.graph.passes.calibrate import Calibration
from aar.graph.passes.gptq import quantise_weights

# Int16 has bits to spare for an animal that moves harder than any in calibration.
_HEADROOM = 4
# A channel that is nearly silent in calibration may not be on a new animal.
_WIDEST_SPREAD = 16
_SMALL_CONSTANT = 256


@dataclass(frozen=True)
class _Scaled:
    """The float graph's value is the node's real value times `spread`, which its users fold into their constants.

    So each channel has its own range, while tensors of a type share one scale as TFLite wants.
    """

    node: Node
    spread: Array  # float64 [channels]


def to_integers(graph: Graph, calibration: Calibration, quantile: float | None) -> Graph:
    """Int8 ranges hold this `quantile` of the windows' peaks; with None, int16 is used instead."""
    rewriter = _Rewriter(graph, calibration, quantile)
    for node in graph.nodes:
        rewriter.add(node)
    return Graph(rewriter.as_float(graph.output))


def convert_to(node: Node, tensor: Tensor, gain: Array | float = 1.0) -> Node:
    """`node` times `gain` as `tensor`, in one step if `node` is itself a conversion to float."""
    op = ops.Convert.plain(tensor.channels)
    inputs: tuple[Node, ...] = (node,)
    if isinstance(node.op, ops.Convert) and node.tensor.is_float:
        op, inputs = node.op, node.inputs
    return Node(replace(op, gain=(op.gain * gain).astype(np.float32)), inputs, tensor, node.name)


def _stored(like: Tensor, dtype: DType) -> Tensor:
    if dtype == "int8":
        return replace(like, dtype=dtype, scale=2.0**-5, zero_point=-128)
    return replace(like, dtype=dtype, scale=2.0**-10)


class _Rewriter:
    def __init__(self, graph: Graph, calibration: Calibration, quantile: float | None) -> None:
        self.users, self.calibration, self.quantile = graph.users, calibration, quantile
        self.done: dict[Node, _Scaled] = {}
        self.over_time: dict[Node, bool] = {}
        for node in graph.nodes:
            carried = node is graph.input or any(self.over_time[source] for source in node.inputs)
            self.over_time[node] = carried and (node.tensor.rows > 1 or isinstance(node.op, ops.Reshape))

    def add(self, node: Node) -> None:
        scaled = self._rewritten(node)
        large_constant = isinstance(node.op, ops.Constant) and node.tensor.size > _SMALL_CONSTANT
        if scaled.node.tensor.is_float and (large_constant or any(map(self._reads_integers, self.users[node]))):
            scaled = self._as_int16(node, scaled.node)
        self.done[node] = scaled

    def as_float(self, node: Node) -> Node:
        """A conversion for each user, so that the float32 copy need never be stored whole."""
        scaled = self.done[node]
        return scaled.node if scaled.node.tensor.is_float else convert_to(scaled.node, node.tensor, scaled.spread)

    def _reads_integers(self, node: Node) -> bool:
        if isinstance(node.op, ops.Conv | ops.Attention):
            small = isinstance(node.op, ops.Attention) or node.op.is_small_dense
            return self.over_time[node.inputs[0]] or node.tensor.rows > FLOAT_ROWS or not small
        return isinstance(node.op, ops.AttentionPool | ops.Pearson)

    def _rewritten(self, node: Node) -> _Scaled:
        inputs = [self.done[source] for source in node.inputs]
        types = {scaled.node.tensor.dtype for scaled in inputs}
        if len(types) == 1 and types != {"float32"} and (scaled := self._on_integers(node, inputs)):
            return scaled
        sources = tuple(self.as_float(s) if s.tensor.is_float else self.done[s].node for s in node.inputs)
        if isinstance(node.op, ops.Conv):
            node = replace(node, op=replace(node.op, weights=(node.op.weights * inputs[0].spread).astype(np.float32)))
        return _Scaled(replace(node, inputs=sources), np.ones(node.tensor.channels))

    def _on_integers(self, node: Node, inputs: list[_Scaled]) -> _Scaled | None:
        x, sources = inputs[0], tuple(scaled.node for scaled in inputs)
        kept = replace(x.node.tensor, rows=node.tensor.rows, channels=node.tensor.channels)
        same_type = replace(node, inputs=sources, tensor=kept)
        match op := node.op:
            case ops.Conv():
                return self._conv(node, op, x)
            case Pool():
                return _Scaled(same_type, x.spread)
            case ops.Attention():
                return _Scaled(replace(same_type, tensor=sources[2].tensor), inputs[2].spread)
            case ops.Concat():
                return _Scaled(same_type, np.concatenate([scaled.spread for scaled in inputs]))
            case ops.Reshape() if kept.channels % len(x.spread) == 0:
                return _Scaled(same_type, np.resize(x.spread, kept.channels))
            case ops.Convert():
                spread = x.spread[op.first : op.first + kept.channels]
                op = ops.Convert(op.first, (op.offset / spread).astype("f4"), (op.gain * spread).astype("f4"))
            case ops.Mean() | ops.AttentionPool():
                return self._summary(node, op if isinstance(op, ops.Mean) else _attention_pool(op, x), x)
            case ops.Pearson():
                pass
            case _:
                return None
        return _Scaled(replace(node, op=op, inputs=sources), np.ones(kept.channels))

    def _summary(self, node: Node, op: ops.Mean | ops.AttentionPool, x: _Scaled) -> _Scaled:
        """If only small dense layers read it, they take on the spread, and a device stores no gain for each channel."""
        gain, ones = op.gain * x.spread, np.ones(node.tensor.channels)
        dense = [isinstance(user.op, ops.Conv) and not self._reads_integers(user) for user in self.users[node]]
        gain, spread = (ones, gain) if dense and all(dense) else (gain, ones)
        return _Scaled(replace(node, op=replace(op, gain=gain.astype(np.float32)), inputs=(x.node,)), spread)

    def _conv(self, node: Node, conv: ops.Conv, x: _Scaled) -> _Scaled:
        tensor, spread, limit = self._conv_output(node, conv)
        across = x.spread if conv.groups == 1 else x.spread.repeat(len(spread) // conv.groups)[:, None, None]
        conv = replace(conv, weights=conv.weights * across / spread[:, None, None], bias=conv.bias / spread)
        conv = quantise_weights(conv, self.calibration.patches[node] / x.spread, x.node.tensor, tensor)
        low = tensor.zero_point if conv.low == 0 else -limit
        high = limit if conv.high is None else min(limit, round(conv.high / spread[0] / tensor.scale) + low)
        return _Scaled(Node(replace(conv, low=low, high=high), (x.node,), tensor, node.name), spread)

    def _conv_output(self, node: Node, conv: ops.Conv) -> tuple[Tensor, Array, int]:
        """The tensor, its spread, and the largest magnitude that it may hold."""
        for user in self.users[node]:
            if isinstance(user.op, ops.Attention) and node in user.inputs[:2]:
                return self._score_factor(node, user)
        if conv.low != 0 or self.quantile is None:
            tensor = _stored(node.tensor, "int16")
            return tensor, self._int16_spread(node, tensor), 2**15 - 1
        tensor = _stored(node.tensor, "int8")
        peaks = np.quantile(self.calibration.peaks[node], self.quantile, axis=0).astype(np.float64)
        least = (peaks.max() or 1.0) / (_WIDEST_SPREAD if conv.high is None else 1)
        return tensor, np.maximum(peaks, least) / (255 * tensor.scale), 127

    def _score_factor(self, node: Node, attention: Node) -> tuple[Tensor, Array, int]:
        """Queries and keys share the bits of a score evenly, channel by channel."""
        queries, keys = (self.calibration.peaks[source].max(axis=0) + 1e-12 for source in attention.inputs[:2])
        spread = np.sqrt(queries / keys if node is attention.inputs[0] else keys / queries, dtype=np.float64)
        tensor = replace(node.tensor, dtype="int16", scale=float(np.float32(np.sqrt(np.log(2) / 2**SCORE_BITS))))
        return tensor, spread, int(np.sqrt((2**30 - 1) / tensor.channels))

    def _int16_spread(self, node: Node, tensor: Tensor) -> Array:
        peak = float(self.calibration.peaks[node].max()) or 1.0
        return np.full(tensor.channels, _HEADROOM * peak / (2**15 * tensor.scale))

    def _as_int16(self, node: Node, rewritten: Node) -> _Scaled:
        tensor = _stored(node.tensor, "int16")
        spread = self._int16_spread(node, tensor)
        converted = convert_to(rewritten, tensor, 1 / spread)
        if isinstance(node.op, ops.Constant):
            values = converted.op.run(converted, node.op.values)
            converted = Node(ops.Constant(values), (), tensor, node.name)
        return _Scaled(converted, spread)


def _attention_pool(pool: ops.AttentionPool, x: _Scaled) -> ops.AttentionPool:
    score = pool.score * pool.score_scale * x.spread
    largest_input = -np.iinfo(x.node.tensor.dtype).min
    scale = max(np.abs(score).max() / 32767, np.abs(score).sum() * largest_input / (0.9 * 2**30), 1e-30)
    return ops.AttentionPool(np.rint(score / scale).astype(np.int16), pool.gain, float(scale))
