"""The split along and across gravity, in the reference's order of operations."""

import numpy as np

from aar.arrays import Array
from aar.graph.core import Node
from aar.graph.ops.gravity import NOISE_FLOOR, SWAY_FLOOR, GravitySplit
from aar_export.onnx.builder import OnnxBuilder, Rules


def _split(net: OnnxBuilder, node: Node, op: GravitySplit, x: str) -> str:
    x = net.cast(x, "float32")
    sensors = [net.op("MatMul", x, axes.T) for axes in op.selection(node.source.channels)]
    totals = [net.cast(net.reduce("Sum", net.cast(sensor, "float64"), 1), "float32") for sensor in sensors]
    means = [net.op("Div", total, np.float32(node.source.rows)) for total in totals]
    up = net.op("Div", means[0], net.op("Sqrt", net.op("Add", _dot(net, means[0], means[0]), np.float32(1))))
    movements = [net.op("Sub", sensor, mean) for sensor, mean in zip(sensors, means, strict=True)]
    earlier = op.earlier(node.source.rows)
    return net.op("Concat", *(_signals(net, movement, up, earlier) for movement in movements), axis=2)


def _signals(net: OnnxBuilder, movement: str, up: str, earlier: Array) -> str:
    energy, along = _dot(net, movement, movement), _dot(net, movement, up)
    root = net.op("Sqrt", net.op("Sqrt", net.op("Add", energy, NOISE_FLOOR)))
    across = net.op("Div", net.op("Sub", movement, net.op("Mul", along, up)), root)
    sway = _dot(net, across, net.op("Gather", across, earlier, axis=1))
    sway = net.op("Div", sway, net.op("Sqrt", net.op("Add", net.op("Abs", sway), SWAY_FLOOR)))
    along, whole = (net.op("Div", part, root) for part in (along, net.op("Sqrt", energy)))
    return net.op("Concat", along, net.op("Sqrt", _dot(net, across, across)), whole, sway, axis=2)


def _dot(net: OnnxBuilder, a: str, b: str) -> str:
    x, y, z = (net.slice(net.op("Mul", a, b), 2, axis, 1) for axis in range(3))
    return net.op("Add", net.op("Add", x, y), z)


RULES: Rules = {GravitySplit: _split}
