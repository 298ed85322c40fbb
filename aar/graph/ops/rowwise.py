"""Float32 operators that treat each row alone."""

from typing import Literal

import numpy as np

from aar.arithmetic import LOG2_E, exp2, ordered_sum
from aar.arrays import Array
from aar.graph.core import Node, SameShape

_ONE = np.float32(1)

# GELU's tanh form, written as x * sigmoid(x * (GELU_LINEAR + GELU_CUBIC * x^2)).
GELU_LINEAR = np.float32(1.5957692)
GELU_CUBIC = np.float32(0.071354814)


def sigmoid(x: Array) -> Array:
    result: Array = _ONE / (_ONE + exp2(x * -LOG2_E))
    return result


def softmax(x: Array) -> Array:
    """Along the last axis."""
    powers = exp2((x - x.max(axis=-1, keepdims=True)) * LOG2_E)
    result: Array = powers * (_ONE / ordered_sum(powers, -1))
    return result


class Add(SameShape):
    """The second input has the first's shape, or one row, or one channel, or both."""

    def run(self, node: Node, *inputs: Array) -> Array:
        result: Array = inputs[0] + inputs[1]
        return result


class Multiply(SameShape):
    """The second input has the first's shape, or one row, or one channel, or both."""

    def run(self, node: Node, *inputs: Array) -> Array:
        result: Array = inputs[0] * inputs[1]
        return result


class Activation(SameShape):
    """A function of each value."""

    function: Literal["relu", "gelu", "sigmoid", "tanh"]
    ceiling: float | None = None  # of a ReLU

    def run(self, node: Node, *inputs: Array) -> Array:
        x = inputs[0]
        match self.function:
            case "relu":
                y = np.where(x > 0, np.minimum(x, np.float32(self.ceiling or np.inf)), np.float32(0))
            case "gelu":
                y = x * sigmoid(x * (GELU_LINEAR + GELU_CUBIC * (x * x)))
            case "sigmoid":
                y = sigmoid(x)
            case "tanh":
                y = np.float32(2) * sigmoid(x + x) - _ONE
        return y


class Softmax(SameShape):
    """Over each row's channels."""

    def run(self, node: Node, *inputs: Array) -> Array:
        return softmax(inputs[0])


class LayerNorm(SameShape):
    """Standardises each row, then applies `gain` and `bias`."""

    gain: Array  # float32 [channels]
    bias: Array
    epsilon: float

    def run(self, node: Node, *inputs: Array) -> Array:
        share = _ONE / np.float32(node.tensor.channels)
        centred = inputs[0] - ordered_sum(inputs[0], -1) * share
        inverse = _ONE / np.sqrt(ordered_sum(centred * centred, -1) * share + np.float32(self.epsilon))
        result: Array = centred * inverse * self.gain + self.bias
        return result


class UnitNorm(SameShape):
    """Divides each row by its Euclidean length, or by `epsilon` if that is larger."""

    epsilon: float

    def run(self, node: Node, *inputs: Array) -> Array:
        x = inputs[0]
        result: Array = x * (_ONE / np.maximum(np.sqrt(ordered_sum(x * x, -1)), np.float32(self.epsilon)))
        return result
