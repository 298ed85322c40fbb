"""From a convolution's sums to its output. QLinearConv scales them in float32, which rounds some the other way."""

import numpy as np

from aar import arithmetic
from aar.arrays import Array
from aar.graph.core import Node
from aar.graph.ops import Conv
from aar_export.onnx.builder import OnnxBuilder
from aar_export.onnx.stored import LIFT, saturate


def scale(net: OnnxBuilder, x: str, multiplier: Array, shift: Array, bias: Array | int = 0) -> str:
    """The reference's `requantise` of int64 x + bias. Its two roundings are one division, after a nudge from zero."""
    multiplier, nudge, divisor = _as_fraction(multiplier, shift)
    product, offset = net.op("Mul", x, multiplier), bias * multiplier
    nudges = net.op("Where", net.op("Less", product, -offset), offset - nudge + 1, offset + nudge)
    return net.op("Div", net.op("Add", product, nudges), divisor)


def _as_fraction(multiplier: Array, shift: Array) -> tuple[Array, Array, Array]:
    right = np.maximum(-shift.astype(np.int64), 0)
    nudge = ((1 << right) >> 1 << 31) + (1 << 30)
    return multiplier.astype(np.int64) << np.maximum(shift, 0), nudge, 1 << (right + 31)


def requantise(net: OnnxBuilder, node: Node, op: Conv, sums: str) -> str:
    """`sums` lack the bias."""
    multiplier, nudge, divisor = _as_fraction(*op.multipliers(node))
    result, limits = node.tensor, op.clamp(node)
    gain, offset = (
        multiplier / divisor,
        (op.bias * multiplier + nudge) / divisor + result.zero_point + LIFT[result.dtype],
    )
    if _float64_is_exact(node, op, gain, offset):
        y = net.op("Add", net.op("Mul", net.cast(sums, "float64"), gain), offset)
        return net.cast(net.op("Clip", y, *(np.float64(limit + LIFT["int8"]) for limit in limits)), "uint8")
    return saturate(net, scale(net, net.cast(sums, "int64"), *op.multipliers(node), op.bias), "int64", result, limits)


def _float64_is_exact(node: Node, op: Conv, gain: Array, offset: Array) -> bool:
    """Whether sums * gain + offset, several times faster than int64, cuts to the reference's int8 for every sum.

    Both only rise with the sum, so it is enough that they take each step at the same sum. A single gain is left out,
    because the optimiser would move it into the product before it, as float32.
    """
    if node.tensor.dtype != "int8" or len(gain) == 1 or not gain.all():
        return False
    low, high = (int(limit) + LIFT["int8"] for limit in op.clamp(node))
    levels = np.arange(low + 1, high + 1)[:, None]
    below, above = (np.ceil((levels - offset) / gain) + step for step in (-1, 0))
    sums = np.stack([below, above])
    if np.abs(sums + op.bias).max(initial=0) >= 2**31:
        return False
    reference = arithmetic.requantise(sums + op.bias, *op.multipliers(node)) + node.tensor.zero_point + LIFT["int8"]
    return all((y[0] < levels).all() and (y[1] >= levels).all() for y in (reference, sums * gain + offset))
