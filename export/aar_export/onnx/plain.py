"""Each operator as ONNX's own: all of a float model, and whatever in a quantised one has only one way to round."""

import numpy as np

from aar.graph import ops
from aar.graph.core import Node
from aar_export.onnx import gravity
from aar_export.onnx.builder import Lowering, OnnxBuilder, Table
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


def clamp(net: OnnxBuilder, node: Node, op: ops.Conv, y: str) -> str:
    """A float convolution's activation."""
    if op.high is None and not op.low:
        return y if op.low is None else net.op("Relu", y)
    return net.op("Clip", y, *map(np.float32, op.clamp(node)))


def _conv(net: OnnxBuilder, node: Node, op: ops.Conv, x: str) -> str:
    layout = {"strides": [op.stride], "dilations": [op.dilation], "pads": op.padding, "group": op.groups}
    y = net.op("Conv", net.transpose(x), op.weights.transpose(0, 2, 1), op.bias, **layout)
    return net.transpose(clamp(net, node, op, y))


def _pool(net: OnnxBuilder, node: Node, op: ops.MaxPool | ops.AveragePool, x: str) -> str:
    return net.transpose(net.op(type(op).__name__, net.transpose(x), kernel_shape=[op.size], strides=[op.stride]))


def _mean(net: OnnxBuilder, node: Node, op: ops.Mean, x: str) -> str:
    return net.op("Mul", net.reduce("Sum", x, 1), op.factor(node))


def _pearson(net: OnnxBuilder, node: Node, op: ops.Pearson, x: str) -> str:
    rows, channels = node.source.rows, node.source.channels
    wide = "float64" if node.source.is_float else "int64"
    x = stored(net, x, node.source, "float64")
    sums = net.cast(net.reduce("Sum", x, 1), wide)
    products = net.op("Mul", net.cast(net.op("MatMul", net.transpose(x), x), wide), np.array(rows, wide))
    scatter = net.cast(net.op("Sub", products, net.op("Mul", net.transpose(sums), sums)), "float32")
    scatter = net.reshape(scatter, 1, channels**2)
    i, j = np.triu_indices(channels, 1)
    spreads = (net.op("Sqrt", net.op("Relu", net.op("Gather", scatter, k * (channels + 1), axis=2))) for k in (i, j))
    both = net.op("Mul", *spreads)
    correlation = net.op("Div", net.op("Gather", scatter, i * channels + j, axis=2), both)
    return net.op("Where", net.op("Greater", both, np.float32(0)), correlation, np.float32(0))


def _attention_pool(net: OnnxBuilder, node: Node, op: ops.AttentionPool, x: str) -> str:
    scores = net.op("MatMul", x, op.score[:, None] * np.float32(op.score_scale))
    return net.op("Mul", net.op("MatMul", net.op("Softmax", net.transpose(scores)), x), op.gain)


def attention(net: OnnxBuilder, node: Node, op: ops.Attention, queries: str, keys: str, values: str) -> str:
    return net.op("MatMul", net.op("Softmax", net.op("MatMul", queries, net.transpose(keys))), values)


def activation(net: OnnxBuilder, node: Node, op: ops.Activation, x: str) -> str:
    if op.ceiling:
        return net.op("Clip", x, np.float32(0), np.float32(op.ceiling))
    return net.op("Gelu", x, approximate="tanh") if op.function == "gelu" else net.op(op.function.title(), x)


def _layer_norm(net: OnnxBuilder, node: Node, op: ops.LayerNorm, x: str) -> str:
    return net.op("LayerNormalization", x, op.gain, op.bias, epsilon=float(op.epsilon))


def _unit_norm(net: OnnxBuilder, node: Node, op: ops.UnitNorm, x: str) -> str:
    return net.op("Div", x, net.op("Max", net.reduce("L2", x, 2), np.float32(op.epsilon)))


def _single(kind: str, **attributes: object) -> Lowering:
    return lambda net, node, op, *inputs: net.op(kind, *inputs, **attributes)


PLAIN: Table = {
    ops.Activation: activation,
    ops.Add: _single("Add"),
    ops.Attention: attention,
    ops.AttentionPool: _attention_pool,
    ops.AveragePool: _pool,
    ops.Concat: _single("Concat", axis=2),
    ops.Constant: _constant,
    ops.Conv: _conv,
    ops.Convert: _convert,
    ops.GravitySplit: gravity.split,
    ops.LayerNorm: _layer_norm,
    ops.MaxPool: _pool,
    ops.Mean: _mean,
    ops.Multiply: _single("Mul"),
    ops.Pearson: _pearson,
    ops.Reshape: lambda net, node, op, x: net.reshape(x, node.tensor.rows, node.tensor.channels),
    ops.Softmax: _single("Softmax"),
    ops.Transpose: _single("Transpose", perm=[0, 2, 1]),
    ops.UnitNorm: _unit_norm,
}
