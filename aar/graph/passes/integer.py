"""Rewrites a float graph in integers. Each operator says how; one that has no integer form stays float32."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from aar.arrays import Array
from aar.graph import ops
from aar.graph.core import Graph, Node, Range, Scaled, Tensor
from aar.graph.passes.calibrate import Calibration
from aar.graph.ranges import int16_range

SignedRange = Callable[[Tensor, Array], Range]


def to_integers(
    graph: Graph, calibration: Calibration, quantile: float | None, signed_range: SignedRange = int16_range
) -> Graph:
    """Int8 ranges hold this `quantile` of the windows' peaks; with None, int16 is used instead."""
    rewriter = _Rewriter(graph, calibration, quantile, signed_range)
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


class _Rewriter:
    """The `Quantiser` that operators are given."""

    def __init__(
        self, graph: Graph, calibration: Calibration, quantile: float | None, signed_range: SignedRange
    ) -> None:
        self.users, self.peaks, self.patches = graph.users, calibration.peaks, calibration.patches
        self.quantile, self.signed_range = quantile, signed_range
        self.done: dict[Node, Scaled] = {}
        self.over_time: dict[Node, bool] = {}
        for node in graph.nodes:
            carried = node is graph.input or any(self.over_time[source] for source in node.inputs)
            self.over_time[node] = carried and (node.tensor.rows > 1 or isinstance(node.op, ops.Reshape))

    def add(self, node: Node) -> None:
        scaled = self._rewritten(node)
        if scaled.node.tensor.is_float and any(user.op.needs_integers(user, self) for user in self.users[node]):
            stored = self.signed_range(node.tensor, self.peaks[node])
            scaled = Scaled(convert_to(scaled.node, stored.tensor, 1 / stored.channel_scale), stored.channel_scale)
        self.done[node] = scaled

    def as_float(self, node: Node) -> Node:
        """A conversion for each user, so that the float32 copy need never be stored whole."""
        stored, channel_scale = self.done[node]
        return stored if stored.tensor.is_float else convert_to(stored, node.tensor, channel_scale)

    def _rewritten(self, node: Node) -> Scaled:
        inputs = [self.done[source] for source in node.inputs]
        types = {scaled.node.tensor.dtype for scaled in inputs}
        if len(types) <= 1 and types != {"float32"} and (scaled := node.op.quantised(node, self, *inputs)):
            return scaled
        sources = tuple(self.as_float(s) if s.tensor.is_float else self.done[s].node for s in node.inputs)
        op = node.op.with_input_scale(inputs[0].channel_scale) if node.op.takes_input_scale else node.op
        return Scaled.plain(replace(node, op=op, inputs=sources))
