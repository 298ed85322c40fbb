"""Operators that summarise rows."""

import numpy as np

from aar.arrays import Array
from aar.graph import ops
from aar.graph.core import Node
from aar_export.onnx.builder import OnnxBuilder, Rules, by_precision
from aar_export.onnx.ordered import ordered_sum
from aar_export.onnx.stored import LIFT, carry, lowest_of, stored


def _pool(net: OnnxBuilder, node: Node, op: ops.MaxPool | ops.AveragePool, x: str) -> str:
    layout = {"kernel_shape": [op.size], "strides": [op.stride], "pads": op.padding}
    return net.transpose(net.op(type(op).__name__, net.transpose(x), **layout))


def _windows(net: OnnxBuilder, node: Node, op: ops.MaxPool | ops.AveragePool, x: str, fill: Array) -> str:
    return net.windows(net.pad_rows(x, op.padding, fill), node.tensor.rows, op.size, op.stride)


def _integer_max_pool(net: OnnxBuilder, node: Node, op: ops.MaxPool, x: str) -> str:
    return net.reduce("Max", _windows(net, node, op, x, lowest_of(node.source)), 2, keep=False)


def _exact_average_pool(net: OnnxBuilder, node: Node, op: ops.AveragePool, x: str) -> str:
    return average(net, node, _windows(net, node, op, *summable(net, node, x)), op.counts(node.source.rows))


def summable(net: OnnxBuilder, node: Node, x: str) -> tuple[str, Array]:
    """The stored values in a type that holds their sums, and its zero."""
    dtype = "float32" if node.source.is_float else "int32"
    return stored(net, x, node.source, dtype), np.zeros((), dtype)


def average(net: OnnxBuilder, node: Node, windows: str, counts: Array) -> str:
    """Of `summable` values, [batch, rows, values in a window, channels]."""
    if node.source.is_float:
        return net.op("Div", ordered_sum(net, windows, 2, keep=False), counts.astype(np.float32))
    total = net.reduce("Sum", windows, 2, keep=False)
    nudged = net.op("Add", total, net.op("Mul", net.op("Sign", total), counts // 2))
    return carry(net, net.op("Div", nudged, counts), node.tensor.dtype)


def _mean(net: OnnxBuilder, node: Node, op: ops.Mean, x: str) -> str:
    return net.op("Mul", ordered_sum(net, x, 1) if net.ordered else net.reduce("Sum", x, 1), op.factor(node))


def _integer_mean(net: OnnxBuilder, node: Node, op: ops.Mean, x: str) -> str:
    source = node.source
    zeros = np.int32(source.rows * (source.zero_point + LIFT[source.dtype]))
    total = net.op("Sub", net.reduce("Sum", net.cast(x, "int32"), 1), zeros)
    return net.op("Mul", net.cast(total, "float32"), op.factor(node))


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


RULES: Rules = {
    ops.AveragePool: by_precision(_pool, _exact_average_pool, _exact_average_pool),
    ops.MaxPool: by_precision(_pool, integer=_integer_max_pool),
    ops.Mean: by_precision(_mean, integer=_integer_mean),
    ops.Pearson: _pearson,
}
