"""Operators that select, join, rearrange or retype values."""

from aar.graph import ops
from aar.graph.core import Node
from aar_export.onnx.builder import OnnxBuilder, Rules, single
from aar_export.onnx.stored import carry, saturate, stored


def _constant(net: OnnxBuilder, node: Node, op: ops.Constant) -> str:
    return carry(net, op.values[None], node.tensor.dtype)


def _convert(net: OnnxBuilder, node: Node, op: ops.Convert, x: str) -> str:
    source, result = node.source, node.tensor
    if result.channels < source.channels:
        x = net.slice(x, 2, op.first, result.channels)
    x = stored(net, x, source, "float32")
    offset, gain = op.folded(node)
    if offset.any():
        x = net.op("Sub", x, offset)
    if (gain != 1).any():
        x = net.op("Mul", x, gain)
    return x if result.is_float else saturate(net, net.op("Round", x), "float32", result)


RULES: Rules = {
    ops.Concat: single("Concat", axis=2),
    ops.Constant: _constant,
    ops.Convert: _convert,
    ops.Reshape: lambda net, node, op, x: net.reshape(x, node.tensor.rows, node.tensor.channels),
    ops.Transpose: single("Transpose", perm=[0, 2, 1]),
}
