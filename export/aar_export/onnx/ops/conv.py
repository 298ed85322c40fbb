"""Convolutions. ONNX has no fast product of 16-bit integers, so those are taken in float64, which holds each sum."""

import numpy as np

from aar.arrays import Array
from aar.graph import ops
from aar.graph.core import Node
from aar_export.onnx.builder import OnnxBuilder, Rules, by_precision, int64
from aar_export.onnx.ordered import ONE, product
from aar_export.onnx.requantise import requantise
from aar_export.onnx.stored import LIFT, carry, zero_of


def clamp(net: OnnxBuilder, node: Node, op: ops.Conv, y: str) -> str:
    """A float convolution's activation."""
    if op.high is None and not op.low:
        return y if op.low is None else net.op("Relu", y)
    return net.op("Clip", y, *map(np.float32, op.clamp(node)))


def _conv(net: OnnxBuilder, node: Node, op: ops.Conv, x: str) -> str:
    layout = {"strides": [op.stride], "dilations": [op.dilation], "pads": op.padding, "group": op.groups}
    y = net.op("Conv", net.transpose(x), op.weights.transpose(0, 2, 1), op.bias, **layout)
    return net.transpose(clamp(net, node, op, y))


def _ordered_dense(net: OnnxBuilder, node: Node, op: ops.Conv, x: str) -> str:
    """A small dense layer. Its sum starts from the bias, as the weight of a leading channel of ones."""
    x = net.op("Pad", x, int64(1, 0), ONE, int64(2))
    weights = np.vstack([op.bias, op.weights[:, 0].T])
    return clamp(net, node, op, product(net, x, net.name(weights[None])))


def _integer_conv(net: OnnxBuilder, node: Node, op: ops.Conv, x: str) -> str:
    x = net.pad_rows(x, op.padding, zero_of(node.source))
    if op.taps > 1 or op.stride > 1:
        x = net.windows(x, node.tensor.rows, op.taps, op.stride, op.dilation)
    return weighted(net, node, op, x, node.tensor.rows)


def weighted(net: OnnxBuilder, node: Node, op: ops.Conv, x: str, rows: int) -> str:
    """An integer convolution's output, from what each of its `rows` reads: [batch, rows, taps, channels]."""
    source, (filters, taps, _) = node.source, op.weights.shape
    weights: Array
    if op.groups == 1:
        x, weights = net.reshape(x, rows, op.weights[0].size), op.weights.reshape(filters, -1).T
    else:
        x = net.op("Transpose", net.reshape(x, rows, taps, op.groups), perm=[0, 3, 1, 2])
        weights = op.weights.reshape(op.groups, -1, taps).transpose(0, 2, 1)
    if source.dtype == "int8":
        sums = net.op("MatMulInteger", x, carry(net, weights, "int8"), zero_of(source), np.uint8(LIFT["int8"]))
    else:
        sums = net.op("MatMul", net.cast(x, "float64"), net.cast(weights, "float64"))
    if op.groups > 1:
        sums = net.reshape(net.op("Transpose", sums, perm=[0, 2, 1, 3]), rows, filters)
    return requantise(net, node, op, sums)


RULES: Rules = {ops.Conv: by_precision(_conv, _ordered_dense, _integer_conv)}
