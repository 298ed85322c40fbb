"""The float32 operators of a quantised model, step by step as the reference takes them.

ONNX Runtime's own sums, exponentials and norms round differently on each processor, and the next quantisation would
turn that into whole steps. A single addition, product, quotient or root rounds alike everywhere.
"""

import numpy as np

from aar.graph import ops
from aar.graph.arithmetic import EXP2_TERMS as EXP2_TERMS
from aar.graph.arithmetic import LOG2_E
from aar.graph.core import Node
from aar.graph.ops.attention import FLOAT_ROWS
from aar.graph.ops.rowwise import GELU_CUBIC, GELU_LINEAR
from aar_export.onnx import plain
from aar_export.onnx.builder import OnnxBuilder, Table, int64

_ONE = np.float32(1)


def exp2(net: OnnxBuilder, x: str) -> str:
    x = net.op("Clip", x, np.float32(-100), np.float32(100))
    whole = net.op("Round", x)
    fraction = net.op("Sub", x, whole)
    power = net.name(EXP2_TERMS[0])
    for term in EXP2_TERMS[1:]:
        power = net.op("Add", net.op("Mul", fraction, power), term)
    # A negative index counts from the end.
    twos = np.ldexp(_ONE, np.r_[0:101, -100:0])
    return net.op("Mul", power, net.op("Gather", twos, net.cast(whole, "int32")))


def _sum(net: OnnxBuilder, x: str, axis: int, keep: bool = True) -> str:
    """From first to last."""
    return net.op("Gather", net.op("CumSum", x, np.int64(axis)), int64(-1) if keep else np.int64(-1), axis=axis)


def _inverse(net: OnnxBuilder, x: str) -> str:
    """The optimiser would turn a float32 (1 / x) * y into y / x. Through float64, the quotient rounds the same."""
    return net.cast(net.op("Reciprocal", net.cast(x, "float64")), "float32")


def _sigmoid(net: OnnxBuilder, x: str) -> str:
    return _inverse(net, net.op("Add", exp2(net, net.op("Mul", x, -LOG2_E)), _ONE))


def _softmax(net: OnnxBuilder, x: str) -> str:
    powers = exp2(net, net.op("Mul", net.op("Sub", x, net.reduce("Max", x, 2)), LOG2_E))
    return net.op("Mul", powers, _inverse(net, _sum(net, powers, 2)))


def _product(net: OnnxBuilder, left: str, right: str) -> str:
    """MatMul."""
    terms = net.op("Mul", net.op("Unsqueeze", left, int64(3)), net.op("Unsqueeze", right, int64(1)))
    return _sum(net, terms, 2, keep=False)


def _dense(net: OnnxBuilder, node: Node, op: ops.Conv, x: str) -> str:
    """A small dense layer. Its sum starts from the bias, as the weight of a leading channel of ones."""
    x = net.op("Pad", x, int64(1, 0), _ONE, int64(2))
    weights = np.vstack([op.bias, op.weights[:, 0].T])
    return plain.clamp(net, node, op, _product(net, x, net.name(weights[None])))


def _average_pool(net: OnnxBuilder, node: Node, op: ops.AveragePool, x: str) -> str:
    total = _sum(net, net.windows(x, node.tensor.rows, op.size, op.stride), 2, keep=False)
    return net.op("Div", total, np.float32(op.size))


def _attention(net: OnnxBuilder, node: Node, op: ops.Attention, queries: str, keys: str, values: str) -> str:
    if node.tensor.rows > FLOAT_ROWS:
        return plain.attention(net, node, op, queries, keys, values)
    return _product(net, _softmax(net, _product(net, queries, net.transpose(keys))), values)


def _activation(net: OnnxBuilder, node: Node, op: ops.Activation, x: str) -> str:
    match op.function:
        case "relu":
            return plain.activation(net, node, op, x)
        case "gelu":
            slope = net.op("Add", net.op("Mul", net.op("Mul", x, x), GELU_CUBIC), GELU_LINEAR)
            return net.op("Mul", x, _sigmoid(net, net.op("Mul", x, slope)))
        case "sigmoid":
            return _sigmoid(net, x)
        case "tanh":
            return net.op("Sub", net.op("Mul", _sigmoid(net, net.op("Add", x, x)), np.float32(2)), _ONE)


def _layer_norm(net: OnnxBuilder, node: Node, op: ops.LayerNorm, x: str) -> str:
    share = _ONE / np.float32(node.tensor.channels)
    centred = net.op("Sub", x, net.op("Mul", _sum(net, x, 2), share))
    variance = net.op("Mul", _sum(net, net.op("Mul", centred, centred), 2), share)
    inverse = _inverse(net, net.op("Sqrt", net.op("Add", variance, np.float32(op.epsilon))))
    return net.op("Add", net.op("Mul", net.op("Mul", centred, inverse), op.gain), op.bias)


def _unit_norm(net: OnnxBuilder, node: Node, op: ops.UnitNorm, x: str) -> str:
    length = net.op("Sqrt", _sum(net, net.op("Mul", x, x), 2))
    return net.op("Mul", x, _inverse(net, net.op("Max", length, np.float32(op.epsilon))))


ORDERED: Table = {
    ops.Activation: _activation,
    ops.Attention: _attention,
    ops.AveragePool: _average_pool,
    ops.Conv: _dense,
    ops.LayerNorm: _layer_norm,
    ops.Mean: lambda net, node, op, x: net.op("Mul", _sum(net, x, 1), op.factor(node)),
    ops.Softmax: lambda net, node, op, x: _softmax(net, x),
    ops.UnitNorm: _unit_norm,
}
