"""The split along and across gravity, in TFLite Micro's float32 operators."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from aar.arrays import Array
from aar.graph.core import Node
from aar.graph.ops.gravity import NOISE_FLOOR, SWAY_FLOOR, GravitySplit
from aar_export.tflite.builder import Rules, TfliteBuilder, Value
from aar_export.tflite.steps import CHANNELS, ROWS, arithmetic, as_float, dot_rows, join, total


def _split(net: TfliteBuilder, node: Node, op: GravitySplit, x: Value) -> Value:
    x = as_float(net, x)
    means = arithmetic(net, "DIV", total(net, x, ROWS), np.float32(x.rows))
    movements = arithmetic(net, "SUB", x, means)
    selections = [net.constant(axes[None, None]) for axes in op.selection(x.channels)]
    gravity = dot_rows(net, means, selections[0])
    length = net.op("SQRT", arithmetic(net, "ADD", _dot(net, gravity, gravity), np.float32(1)))
    up = arithmetic(net, "DIV", gravity, length)
    earlier = op.earlier(x.rows)
    return join(net, [_signals(net, dot_rows(net, movements, axes), up, earlier) for axes in selections], CHANNELS)


def _signals(net: TfliteBuilder, movement: Value, up: Value, earlier: Array) -> Value:
    energy, along = _dot(net, movement, movement), _dot(net, movement, up)
    root = net.op("SQRT", net.op("SQRT", arithmetic(net, "ADD", energy, NOISE_FLOOR)))
    across = arithmetic(net, "DIV", arithmetic(net, "SUB", movement, arithmetic(net, "MUL", along, up)), root)
    sway = _dot(net, across, net.op("GATHER", across, earlier, options=schema.GatherOptionsT(ROWS)))
    sway = arithmetic(net, "DIV", sway, net.op("SQRT", arithmetic(net, "ADD", net.op("ABS", sway), SWAY_FLOOR)))
    along, whole = (arithmetic(net, "DIV", part, root) for part in (along, net.op("SQRT", energy)))
    return join(net, [along, net.op("SQRT", _dot(net, across, across)), whole, sway], CHANNELS)


def _dot(net: TfliteBuilder, a: Value, b: Value) -> Value:
    return total(net, arithmetic(net, "MUL", a, b), CHANNELS)


RULES: Rules = {GravitySplit: _split}
