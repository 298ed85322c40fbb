"""Copies of values in another order."""

from aar.graph import ops
from aar.graph.core import Node
from aar_export.onnx.builder import OnnxBuilder, Rules
from aar_export.onnx.stored import zero_of


def _gather(net: OnnxBuilder, node: Node, op: ops.Gather, x: str) -> str:
    return net.take(net.reshape(x, node.source.size), op.places(node.source), zero_of(node.source))


RULES: Rules = {ops.Gather: _gather}
