"""Each operator in those that TFLite Micro has.

Attention, means and correlations are float32 here: the integer SOFTMAX and MEAN would round them away.
"""

from collections.abc import Callable

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from aar.graph import ops
from aar.graph.core import Node, Op
from aar.graph.ops.rowwise import GELU_CUBIC, GELU_LINEAR
from aar_export.tflite import gravity, steps
from aar_export.tflite.builder import TfliteBuilder, Value, image
from aar_export.tflite.conv import conv
from aar_export.tflite.steps import CHANNELS, ROWS, arithmetic, as_float, cut, dot_rows, total, transpose

# Layers with large intermediate results take their rows in blocks, which hold about this many values of each.
_SCORES_BLOCK = 8192
_GELU_BLOCK = 2048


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


def _pool(net: TfliteBuilder, node: Node, op: ops.MaxPool | ops.AveragePool, x: Value) -> Value:
    kind = "MAX_POOL_2D" if isinstance(op, ops.MaxPool) else "AVERAGE_POOL_2D"
    options = schema.Pool2DOptionsT(schema.Padding.VALID, op.stride, 1, filterWidth=op.size, filterHeight=1)
    return net.op(kind, x, shape=image(node.tensor.rows, x.channels), options=options)


def _mean(net: TfliteBuilder, node: Node, op: ops.Mean, x: Value) -> Value:
    sums = total(net, as_float(net, x), ROWS)
    if x.zero_point:
        sums = arithmetic(net, "SUB", sums, np.float32(x.rows * x.zero_point))
    return arithmetic(net, "MUL", sums, op.factor(node))


def _pearson(net: TfliteBuilder, node: Node, op: ops.Pearson, x: Value) -> Value:
    x = as_float(net, x)
    shifted = arithmetic(net, "SUB", x, cut(net, x, ROWS, 0, 1))  # so that a constant channel is exactly zero
    mean = arithmetic(net, "DIV", total(net, shifted, ROWS), np.float32(x.rows))
    unit = _unit_rows(net, transpose(net, arithmetic(net, "SUB", shifted, mean)), float(np.finfo(np.float32).tiny))
    correlations = steps.reshape(net, dot_rows(net, unit, unit), image(1, x.channels**2))
    i, j = np.triu_indices(x.channels, 1)
    pairs = (i * x.channels + j).astype(np.int32)
    return net.op("GATHER", correlations, pairs, shape=image(1, len(pairs)), options=schema.GatherOptionsT(CHANNELS))


def _attention_pool(net: TfliteBuilder, node: Node, op: ops.AttentionPool, x: Value) -> Value:
    scores = dot_rows(net, net.constant(op.score.astype(np.float32).reshape(image(1, -1))), as_float(net, x))
    weights = steps.softmax(net, scores, op.score_scale * x.scale)
    mean = dot_rows(net, weights, as_float(net, transpose(net, x)))
    if x.zero_point:
        mean = arithmetic(net, "SUB", mean, np.float32(x.zero_point))
    return arithmetic(net, "MUL", mean, op.factor(node))


def _attention(net: TfliteBuilder, node: Node, op: ops.Attention, queries: Value, keys: Value, values: Value) -> Value:
    factor = queries.scale * keys.scale
    keys, values = as_float(net, keys), as_float(net, transpose(net, values))

    def attend(block: Value) -> Value:
        return dot_rows(net, steps.softmax(net, dot_rows(net, block, keys), factor), values)

    y = _in_blocks(net, as_float(net, queries), _SCORES_BLOCK // keys.rows, attend)
    return y if node.tensor.is_float else steps.round_to(net, y, node.tensor)


def _activation(net: TfliteBuilder, node: Node, op: ops.Activation, x: Value) -> Value:
    if op.function == "gelu":
        return _in_blocks(net, x, _GELU_BLOCK // x.channels, lambda block: _gelu(net, block))
    y = net.op({"relu": "RELU", "sigmoid": "LOGISTIC", "tanh": "TANH"}[op.function], x)
    return steps.bound(net, y, "MINIMUM", op.ceiling) if op.ceiling else y


def _gelu(net: TfliteBuilder, x: Value) -> Value:
    slope = arithmetic(net, "ADD", arithmetic(net, "MUL", arithmetic(net, "MUL", x, x), GELU_CUBIC), GELU_LINEAR)
    return arithmetic(net, "MUL", x, net.op("LOGISTIC", arithmetic(net, "MUL", x, slope)))


def _layer_norm(net: TfliteBuilder, node: Node, op: ops.LayerNorm, x: Value) -> Value:
    share = np.float32(1) / np.float32(x.channels)
    centred = arithmetic(net, "SUB", x, arithmetic(net, "MUL", total(net, x, CHANNELS), share))
    variance = arithmetic(net, "MUL", _squared_lengths(net, centred), share)
    inverse = net.op("RSQRT", arithmetic(net, "ADD", variance, np.float32(op.epsilon)))
    return arithmetic(net, "ADD", arithmetic(net, "MUL", arithmetic(net, "MUL", centred, inverse), op.gain), op.bias)


def _in_blocks(net: TfliteBuilder, x: Value, rows: int, layer: Callable[[Value], Value]) -> Value:
    rows = max(rows, 1)
    return steps.join(net, [layer(cut(net, x, ROWS, first, rows)) for first in range(0, x.rows, rows)], ROWS)


def _squared_lengths(net: TfliteBuilder, x: Value) -> Value:
    return total(net, arithmetic(net, "MUL", x, x), CHANNELS)


def _unit_rows(net: TfliteBuilder, x: Value, epsilon: float) -> Value:
    return arithmetic(net, "DIV", x, steps.bound(net, net.op("SQRT", _squared_lengths(net, x)), "MAXIMUM", epsilon))


# Each is called with the builder, the node, its operator and its inputs.
LAYERS: dict[type[Op], Callable[..., Value]] = {
    ops.Activation: _activation,
    ops.Add: lambda net, node, op, x, y: arithmetic(net, "ADD", x, y),
    ops.Attention: _attention,
    ops.AttentionPool: _attention_pool,
    ops.AveragePool: _pool,
    ops.Concat: lambda net, node, op, *parts: steps.join(net, parts, CHANNELS),
    ops.Constant: lambda net, node, op: steps.stored_constant(net, op.values[None, None], node.tensor),
    ops.Conv: conv,
    ops.Convert: _convert,
    ops.GravitySplit: gravity.split,
    ops.LayerNorm: _layer_norm,
    ops.MaxPool: _pool,
    ops.Mean: _mean,
    ops.Multiply: lambda net, node, op, x, y: arithmetic(net, "MUL", x, y),
    ops.Pearson: _pearson,
    ops.Reshape: lambda net, node, op, x: steps.reshape(net, x, image(node.tensor.rows, node.tensor.channels)),
    ops.Softmax: lambda net, node, op, x: steps.softmax(net, x),
    ops.Transpose: lambda net, node, op, x: transpose(net, x),
    ops.UnitNorm: lambda net, node, op, x: _unit_rows(net, x, op.epsilon),
}
