"""Float32 operators that treat each row alone."""

import numpy as np

from aar.graph import ops
from aar.graph.core import Node
from aar.graph.ops.rowwise import GELU_CUBIC, GELU_LINEAR
from aar_export.onnx.builder import OnnxBuilder, Rules, by_precision, single
from aar_export.onnx.ordered import ONE, inverse_of, ordered_sum, sigmoid, softmax


def _activation(net: OnnxBuilder, node: Node, op: ops.Activation, x: str) -> str:
    if op.ceiling:
        return net.op("Clip", x, np.float32(0), np.float32(op.ceiling))
    return net.op("Gelu", x, approximate="tanh") if op.function == "gelu" else net.op(op.function.title(), x)


def _ordered_activation(net: OnnxBuilder, node: Node, op: ops.Activation, x: str) -> str:
    match op.function:
        case "relu":
            return _activation(net, node, op, x)
        case "gelu":
            slope = net.op("Add", net.op("Mul", net.op("Mul", x, x), GELU_CUBIC), GELU_LINEAR)
            return net.op("Mul", x, sigmoid(net, net.op("Mul", x, slope)))
        case "sigmoid":
            return sigmoid(net, x)
        case "tanh":
            return net.op("Sub", net.op("Mul", sigmoid(net, net.op("Add", x, x)), np.float32(2)), ONE)


def _layer_norm(net: OnnxBuilder, node: Node, op: ops.LayerNorm, x: str) -> str:
    return net.op("LayerNormalization", x, op.gain, op.bias, epsilon=float(op.epsilon))


def _ordered_layer_norm(net: OnnxBuilder, node: Node, op: ops.LayerNorm, x: str) -> str:
    share = ONE / np.float32(node.tensor.channels)
    centred = net.op("Sub", x, net.op("Mul", ordered_sum(net, x, 2), share))
    variance = net.op("Mul", ordered_sum(net, net.op("Mul", centred, centred), 2), share)
    inverse = inverse_of(net, net.op("Sqrt", net.op("Add", variance, np.float32(op.epsilon))))
    return net.op("Add", net.op("Mul", net.op("Mul", centred, inverse), op.gain), op.bias)


def _unit_norm(net: OnnxBuilder, node: Node, op: ops.UnitNorm, x: str) -> str:
    return net.op("Div", x, net.op("Max", net.reduce("L2", x, 2), np.float32(op.epsilon)))


def _ordered_unit_norm(net: OnnxBuilder, node: Node, op: ops.UnitNorm, x: str) -> str:
    length = net.op("Sqrt", ordered_sum(net, net.op("Mul", x, x), 2))
    return net.op("Mul", x, inverse_of(net, net.op("Max", length, np.float32(op.epsilon))))


RULES: Rules = {
    ops.Activation: by_precision(_activation, _ordered_activation),
    ops.Add: single("Add"),
    ops.LayerNorm: by_precision(_layer_norm, _ordered_layer_norm),
    ops.Multiply: single("Mul"),
    ops.Softmax: by_precision(single("Softmax"), lambda net, node, op, x: softmax(net, x)),
    ops.UnitNorm: by_precision(_unit_norm, _ordered_unit_norm),
}
