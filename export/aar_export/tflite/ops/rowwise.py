"""Float32 operators that treat each row alone."""

import numpy as np

from aar.graph import ops
from aar.graph.core import Node
from aar.graph.ops.rowwise import GELU_CUBIC, GELU_LINEAR
from aar_export.tflite import steps
from aar_export.tflite.builder import Rules, TfliteBuilder, Value
from aar_export.tflite.steps import CHANNELS, arithmetic, in_blocks, squared_lengths, total, unit_rows

_GELU_BLOCK = 2048  # values of each intermediate result in the arena at once


def _activation(net: TfliteBuilder, node: Node, op: ops.Activation, x: Value) -> Value:
    if op.function == "gelu":
        return in_blocks(net, x, _GELU_BLOCK // x.channels, lambda block: _gelu(net, block))
    y = net.op({"relu": "RELU", "sigmoid": "LOGISTIC", "tanh": "TANH"}[op.function], x)
    return steps.bound(net, y, "MINIMUM", op.ceiling) if op.ceiling else y


def _gelu(net: TfliteBuilder, x: Value) -> Value:
    slope = arithmetic(net, "ADD", arithmetic(net, "MUL", arithmetic(net, "MUL", x, x), GELU_CUBIC), GELU_LINEAR)
    return arithmetic(net, "MUL", x, net.op("LOGISTIC", arithmetic(net, "MUL", x, slope)))


def _layer_norm(net: TfliteBuilder, node: Node, op: ops.LayerNorm, x: Value) -> Value:
    share = np.float32(1) / np.float32(x.channels)
    centred = arithmetic(net, "SUB", x, arithmetic(net, "MUL", total(net, x, CHANNELS), share))
    variance = arithmetic(net, "MUL", squared_lengths(net, centred), share)
    inverse = net.op("RSQRT", arithmetic(net, "ADD", variance, np.float32(op.epsilon)))
    return arithmetic(net, "ADD", arithmetic(net, "MUL", arithmetic(net, "MUL", centred, inverse), op.gain), op.bias)


RULES: Rules = {
    ops.Activation: _activation,
    ops.Add: lambda net, node, op, x, y: arithmetic(net, "ADD", x, y),
    ops.LayerNorm: _layer_norm,
    ops.Multiply: lambda net, node, op, x, y: arithmetic(net, "MUL", x, y),
    ops.Softmax: lambda net, node, op, x: steps.softmax(net, x),
    ops.UnitNorm: lambda net, node, op, x: unit_rows(net, x, op.epsilon),
}
