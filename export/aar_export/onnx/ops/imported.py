"""The operators that only imported models have. All equal the reference but softmax, which is within one step."""

import numpy as np

from aar.graph import ops
from aar.graph.core import Node
from aar.graph.ops.imported import ADD_SHIFT
from aar_export.onnx.builder import OnnxBuilder, Rules
from aar_export.onnx.requantise import scale
from aar_export.onnx.stored import carry, saturate, stored


def _centred(net: OnnxBuilder, x: str, source: Node, dtype: str = "int64") -> str:
    return net.op("Sub", stored(net, x, source.tensor, dtype), np.array(source.tensor.zero_point, dtype))


def _quantise(net: OnnxBuilder, node: Node, op: ops.Quantise, x: str) -> str:
    steps = net.cast(net.op("Div", x, np.float32(node.tensor.scale)), "float64")
    size = net.op("Floor", net.op("Add", net.op("Abs", steps), np.float64(0.5)))
    return saturate(net, net.op("Mul", net.op("Sign", steps), size), "float64", node.tensor)


def _lookup(net: OnnxBuilder, node: Node, op: ops.Lookup, x: str) -> str:
    return net.op("Gather", carry(net, op.table, "int8"), net.cast(x, "int32"))


def _mean(net: OnnxBuilder, node: Node, op: ops.IntegerMean, x: str) -> str:
    total = net.reduce("Sum", _centred(net, x, node.inputs[0]), 1)
    return saturate(net, scale(net, total, *op.multiplier(node)), "int64", node.tensor)


def _add(net: OnnxBuilder, node: Node, op: ops.IntegerAdd, *inputs: str) -> str:
    multiplier, shift = op.multipliers(node)
    a, b = (
        scale(net, net.op("Mul", _centred(net, x, node.inputs[i]), np.int64(1 << ADD_SHIFT)), multiplier[i], shift[i])
        for i, x in enumerate(inputs)
    )
    total = net.op("Add" if op.sign > 0 else "Sub", a, b)
    return saturate(net, scale(net, total, multiplier[2], shift[2]), "int64", node.tensor, (op.low, op.high))


def _multiply(net: OnnxBuilder, node: Node, op: ops.IntegerMultiply, *inputs: str) -> str:
    product = net.op("Mul", *(_centred(net, x, source) for x, source in zip(inputs, node.inputs, strict=True)))
    return saturate(net, scale(net, product, *op.multipliers(node)), "int64", node.tensor, (op.low, op.high))


def _softmax(net: OnnxBuilder, node: Node, op: ops.IntegerSoftmax, x: str) -> str:
    shares = net.op("Softmax", net.op("Mul", net.cast(x, "float64"), np.float64(op.beta * node.source.scale)))
    return saturate(net, net.op("Round", net.op("Mul", shares, np.float64(256))), "float64", node.tensor)


RULES: Rules = {
    ops.IntegerAdd: _add,
    ops.IntegerMean: _mean,
    ops.IntegerMultiply: _multiply,
    ops.IntegerSoftmax: _softmax,
    ops.Lookup: _lookup,
    ops.Quantise: _quantise,
}
