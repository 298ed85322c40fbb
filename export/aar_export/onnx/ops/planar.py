"""Convolution and pooling over time and a second axis."""

from aar.arrays import Array
from aar.graph import ops
from aar.graph.core import Node
from aar.graph.ops.planar import Pool2d
from aar_export.onnx.builder import OnnxBuilder, Rules, by_precision
from aar_export.onnx.ops.conv import clamp, weighted
from aar_export.onnx.ops.pooling import average, summable
from aar_export.onnx.stored import lowest_of, zero_of


def _windows(net: OnnxBuilder, node: Node, op: ops.Conv2d | Pool2d, x: str, fill: Array) -> str:
    """[batch, output positions, positions in a window, channels]."""
    return net.take(net.reshape(x, node.source.rows * op.width, -1), op.positions(node.source.rows), fill)


def _in_rows(net: OnnxBuilder, node: Node, y: str) -> str:
    return net.reshape(y, node.tensor.rows, node.tensor.channels)


def _conv(net: OnnxBuilder, node: Node, op: ops.Conv2d, x: str) -> str:
    image = net.op("Transpose", net.reshape(x, node.source.rows, op.width, -1), perm=[0, 3, 1, 2])
    weights = op.weights.reshape(len(op.weights), op.taps, op.across.size, -1).transpose(0, 3, 1, 2)
    axes = op.along, op.across
    layout = {"strides": [axis.stride for axis in axes], "dilations": [axis.dilation for axis in axes]}
    pads = [axis.padding[end] for end in (0, 1) for axis in axes]
    y = clamp(net, node, op, net.op("Conv", image, weights, op.bias, pads=pads, group=op.groups, **layout))
    return _in_rows(net, node, net.op("Transpose", y, perm=[0, 2, 3, 1]))


def _integer_conv(net: OnnxBuilder, node: Node, op: ops.Conv2d, x: str) -> str:
    patches = _windows(net, node, op, x, zero_of(node.source))
    return _in_rows(net, node, weighted(net, node, op, patches, node.tensor.rows * op.output_width))


def _max_pool(net: OnnxBuilder, node: Node, op: ops.MaxPool2d, x: str) -> str:
    return _in_rows(net, node, net.reduce("Max", _windows(net, node, op, x, lowest_of(node.source)), 2, keep=False))


def _average_pool(net: OnnxBuilder, node: Node, op: ops.AveragePool2d, x: str) -> str:
    windows = _windows(net, node, op, *summable(net, node, x))
    return _in_rows(net, node, average(net, node, windows, op.counts(node.source.rows)))


RULES: Rules = {
    ops.AveragePool2d: _average_pool,
    ops.Conv2d: by_precision(_conv, integer=_integer_conv),
    ops.MaxPool2d: _max_pool,
}
