"""Operators that select, join, rearrange or retype values."""

from aar.graph import ops
from aar.graph.core import Node
from aar_export.tflite import steps
from aar_export.tflite.builder import Rules, TfliteBuilder, Value, image
from aar_export.tflite.steps import CHANNELS, arithmetic, as_float, cut, transpose


def _convert(net: TfliteBuilder, node: Node, op: ops.Convert, x: Value) -> Value:
    result = node.tensor
    x = cut(net, x, CHANNELS, op.first, result.channels)
    offset, gain = op.folded(node)
    same_format = (x.dtype, x.scale, x.zero_point) == (result.dtype, result.scale, result.zero_point)
    if same_format and (offset == x.zero_point).all() and (gain == 1).all():
        return x
    x = as_float(net, x)
    if offset.any():
        x = arithmetic(net, "SUB", x, offset)
    if (gain != 1).any():
        x = arithmetic(net, "MUL", x, gain)
    return x if result.is_float else steps.round_to(net, x, result)


RULES: Rules = {
    ops.Concat: lambda net, node, op, *parts: steps.join(net, parts, CHANNELS),
    ops.Constant: lambda net, node, op: steps.stored_constant(net, op.values[None, None], node.tensor),
    ops.Convert: _convert,
    ops.Reshape: lambda net, node, op, x: steps.reshape(net, x, image(node.tensor.rows, node.tensor.channels)),
    ops.Transpose: lambda net, node, op, x: transpose(net, x),
}
