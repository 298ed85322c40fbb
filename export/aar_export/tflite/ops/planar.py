"""Convolution and pooling over time and a second axis, which are the height and the width of TFLite's image."""

from aar.graph import ops
from aar.graph.core import Node
from aar.graph.ops.planar import Pool2d
from aar_export.tflite.builder import Rules, TfliteBuilder, Value, image
from aar_export.tflite.ops.conv import convolution
from aar_export.tflite.ops.pooling import pool
from aar_export.tflite.steps import reshape


def _planar(net: TfliteBuilder, node: Node, op: ops.Conv2d | Pool2d, x: Value) -> Value:
    x = reshape(net, x, (1, x.rows, op.width, x.channels // op.width))
    if isinstance(op, Pool2d):
        y = pool(net, x, isinstance(op, ops.MaxPool2d), op.along, op.across)
    else:
        y = convolution(net, node, op, x, op.along, op.across)
    return reshape(net, y, image(node.tensor.rows, node.tensor.channels))


RULES: Rules = {ops.AveragePool2d: _planar, ops.Conv2d: _planar, ops.MaxPool2d: _planar}
