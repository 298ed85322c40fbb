"""The float32 arithmetic of a quantised model, step by step as the reference takes it.

ONNX Runtime's own sums, exponentials and norms round differently on each processor, and the next quantisation would
turn that into whole steps. A single addition, product, quotient or root rounds alike everywhere.
"""

import numpy as np

from aar.arithmetic import EXP2_TERMS, LOG2_E
from aar_export.onnx.builder import OnnxBuilder, int64

ONE = np.float32(1)


def exp2(net: OnnxBuilder, x: str) -> str:
    x = net.op("Clip", x, np.float32(-100), np.float32(100))
    whole = net.op("Round", x)
    fraction = net.op("Sub", x, whole)
    power = net.name(EXP2_TERMS[0])
    for term in EXP2_TERMS[1:]:
        power = net.op("Add", net.op("Mul", fraction, power), term)
    # A negative index counts from the end.
    twos = np.ldexp(ONE, np.r_[0:101, -100:0])
    return net.op("Mul", power, net.op("Gather", twos, net.cast(whole, "int32")))


def ordered_sum(net: OnnxBuilder, x: str, axis: int, keep: bool = True) -> str:
    """From first to last."""
    return net.op("Gather", net.op("CumSum", x, np.int64(axis)), int64(-1) if keep else np.int64(-1), axis=axis)


def inverse_of(net: OnnxBuilder, x: str) -> str:
    """The optimiser would turn a float32 (1 / x) * y into y / x. Through float64, the quotient rounds the same."""
    return net.cast(net.op("Reciprocal", net.cast(x, "float64")), "float32")


def sigmoid(net: OnnxBuilder, x: str) -> str:
    return inverse_of(net, net.op("Add", exp2(net, net.op("Mul", x, -LOG2_E)), ONE))


def softmax(net: OnnxBuilder, x: str) -> str:
    powers = exp2(net, net.op("Mul", net.op("Sub", x, net.reduce("Max", x, 2)), LOG2_E))
    return net.op("Mul", powers, inverse_of(net, ordered_sum(net, powers, 2)))


def product(net: OnnxBuilder, left: str, right: str) -> str:
    """MatMul."""
    terms = net.op("Mul", net.op("Unsqueeze", left, int64(3)), net.op("Unsqueeze", right, int64(1)))
    return ordered_sum(net, terms, 2, keep=False)
