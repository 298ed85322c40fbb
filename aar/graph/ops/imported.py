"""Operators that only imported models have. Each gives TFLite Micro's bytes."""

import numpy as np

from aar.arithmetic import fixed_point as split
from aar.arithmetic import requantise
from aar.arrays import Array
from aar.graph import fixed_point
from aar.graph.core import Node, Op, SameShape, Tensor

ADD_SHIFT = 20


def _int8(y: Array, node: Node, low: int = -128, high: int = 127) -> Array:
    return np.asarray(np.clip(y + node.tensor.zero_point, low, high), np.int8)


class Quantise(SameShape):
    """Float32 to int8: divides by the scale, and rounds half away from zero."""

    def run(self, node: Node, *inputs: Array) -> Array:
        steps = (inputs[0] / np.float32(node.tensor.scale)).astype(np.float64)
        return _int8(np.trunc(steps + np.copysign(0.5, steps)), node)


class Lookup(SameShape):
    """Any function from int8 to int8."""

    table: Array  # int8 [256], from -128 up

    def run(self, node: Node, *inputs: Array) -> Array:
        return np.asarray(self.table[inputs[0].astype(np.int16) + 128])


class IntegerMean(Op):
    """The mean of all rows, from int8 to int8."""

    def output_shape(self, *inputs: Tensor) -> tuple[int, int]:
        return 1, inputs[0].channels

    def multiplier(self, node: Node) -> tuple[Array, Array]:
        multiplier, shift = split(np.array(node.source.scale / node.tensor.scale))
        spare = min(node.source.rows.bit_length() - 1, 31 + int(shift))
        return np.array((int(multiplier) << spare) // node.source.rows), shift - spare

    def run(self, node: Node, *inputs: Array) -> Array:
        total = inputs[0].sum(axis=1, keepdims=True, dtype=np.int32) - node.source.rows * node.source.zero_point
        return _int8(requantise(total, *self.multiplier(node)), node)


class IntegerAdd(SameShape):
    """The first input plus `sign` times the second, which may have one row or one channel. All are int8."""

    low: int
    high: int
    sign: int = 1

    def multipliers(self, node: Node) -> tuple[Array, Array]:
        """Of each input, then of their sum."""
        scales = [source.tensor.scale for source in node.inputs]
        common = 2 * max(scales)
        return split(np.array([scales[0] / common, scales[1] / common, common / (2**ADD_SHIFT * node.tensor.scale)]))

    def run(self, node: Node, *inputs: Array) -> Array:
        multiplier, shift = self.multipliers(node)
        a, b = (
            requantise((x.astype(np.int32) - source.tensor.zero_point) << ADD_SHIFT, multiplier[i], shift[i])
            for i, (x, source) in enumerate(zip(inputs, node.inputs, strict=True))
        )
        return _int8(requantise(a + self.sign * b, multiplier[2], shift[2]), node, self.low, self.high)


class IntegerMultiply(SameShape):
    """The second input may have one row or one channel. All are int8."""

    low: int
    high: int

    def multipliers(self, node: Node) -> tuple[Array, Array]:
        return split(np.array([node.source.scale * node.inputs[1].tensor.scale / node.tensor.scale]))

    def run(self, node: Node, *inputs: Array) -> Array:
        a, b = (x.astype(np.int32) - source.tensor.zero_point for x, source in zip(inputs, node.inputs, strict=True))
        return _int8(requantise(a * b, *self.multipliers(node)), node, self.low, self.high)


class IntegerSoftmax(SameShape):
    """Over each row's channels, from int8 to int8 with scale 1/256 and zero point -128."""

    beta: float

    def table(self, node: Node) -> Array:
        """e^-x in Q31, for each distance from the row's largest value."""
        multiplier, shift = split(np.array(min(self.beta * node.source.scale * 2**26, 2**31 - 1)))
        distances = np.arange(256)
        radius = (31 << 26) >> int(shift)
        exponents = requantise(-np.minimum(distances, radius), multiplier, shift)
        return np.where(distances <= radius, fixed_point.exp_of_negative(exponents, 5), 0).astype(np.int32)

    def run(self, node: Node, *inputs: Array) -> Array:
        x = inputs[0].astype(np.int64)
        powers = self.table(node)[x.max(axis=2, keepdims=True) - x].astype(np.int64)
        total = fixed_point.halve(powers, 12).sum(axis=2, keepdims=True)
        bits = np.frexp(total)[1].astype(np.int64)
        inverse = fixed_point.reciprocal_of_one_plus((total << 32 - bits) - 2**31)
        return _int8(fixed_point.halve(fixed_point.multiply(inverse, powers), bits + 3), node)
