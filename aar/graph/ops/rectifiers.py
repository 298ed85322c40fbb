"""Float32 functions that keep a positive value, and let something of a negative one through."""

import numpy as np

from aar.arithmetic import LOG2_E, exp2
from aar.arrays import Array
from aar.graph.core import Node, SameShape


class LeakyRelu(SameShape):
    """A negative x becomes x * slope. With a slope for each channel, this is PReLU."""

    slopes: Array  # float32 [1] or [channels]

    def run(self, node: Node, *inputs: Array) -> Array:
        return np.where(inputs[0] > 0, inputs[0], inputs[0] * self.slopes)


class Elu(SameShape):
    """A negative x becomes (e^x - 1) * alpha."""

    alpha: float

    def run(self, node: Node, *inputs: Array) -> Array:
        return np.where(inputs[0] > 0, inputs[0], (exp2(inputs[0] * LOG2_E) - np.float32(1)) * np.float32(self.alpha))
