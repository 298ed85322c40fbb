"""GRU and LSTM, with torch's equations and order of gates, starting from a state of zeros.

The product with the input weights does not depend on the state, so it is an ordinary dense layer before the operator:

    x --dense--> gates' inputs --+--> cell --+--> hidden rows
                                 ^           |
                                 +-recurrent-+

In the integer form every value is int16 with 11 bits after the point, and a gate has 9 bits. No product then passes
2^24, so float32 holds each step exactly, and one definition serves NumPy, ONNX and TFLite.
"""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Protocol

import numpy as np

from aar.arrays import Array
from aar.graph.core import Input, Node, Op, Quantiser, Range, Scaled, Tensor
from aar.graph.gptq import quantise_weights
from aar.graph.ops.conv import Conv
from aar.graph.ops.layout import Convert
from aar.graph.ops.rowwise import sigmoid

ONE = 2048
OPEN_GATE = 512
LIMIT = 32767
# 2^15 times the logistic function from -16 to 16, in steps of 1/8. Values between are interpolated.
LOGISTIC_TABLE = np.rint(2**15 / (1 + np.exp(np.arange(128, -129, -1) / 8))).astype(np.uint16)


def cell_tensor(rows: int, channels: int) -> Tensor:
    return Tensor(rows, channels, "int16", 1 / ONE)


def dense_node(dense: Conv, source: Tensor, result: Tensor, name: str) -> Node:
    """A dense layer that is part of something larger, as a node that the reference and each back end can take."""
    return Node(dense, (Node(Input(), (), source, name),), result, name)


def quantised_dense(weights: Array, bias: Array, inputs: Array, source: Tensor, result: Tensor) -> Conv:
    """`weights` are [outputs, inputs], and `inputs` a sample of the real rows that they multiply."""
    rounded = quantise_weights(weights[:, None], bias, inputs.reshape(-1, 1, weights.shape[1]), source, result)
    return Conv(*rounded, low=-LIMIT, high=LIMIT)


class Arithmetic(Protocol):
    """What a cell is made of, on float32 values of NumPy or of a file being written. Operands may be numbers."""

    def add(self, a: Any, b: Any) -> Any: ...
    def subtract(self, a: Any, b: Any) -> Any: ...
    def multiply(self, a: Any, b: Any) -> Any: ...
    def floor(self, x: Any) -> Any: ...
    def sigmoid(self, x: Any) -> Any: ...
    def clip(self, x: Any, limit: int) -> Any: ...
    def take(self, table: Array, index: Any) -> Any: ...
    def channels(self, x: Any, first: int, count: int) -> Any: ...


class _NumPy:
    add, subtract, multiply, floor = np.add, np.subtract, np.multiply, np.floor

    def sigmoid(self, x: Array) -> Array:
        return sigmoid(x)

    def clip(self, x: Array, limit: int) -> Any:
        return np.minimum(np.maximum(x, -limit), limit)

    def take(self, table: Array, index: Array) -> Array:
        return table.take(index.astype(np.intp))

    def channels(self, x: Array, first: int, count: int) -> Array:
        return x[..., first : first + count]


@dataclass(frozen=True)
class FloatGates:
    on: Arithmetic

    def sigmoid(self, x: Any) -> Any:
        return self.on.sigmoid(x)

    def tanh(self, x: Any) -> Any:
        return self.on.subtract(self.on.multiply(self.on.sigmoid(self.on.add(x, x)), 2), 1)

    def gated(self, gate: Any, x: Any) -> Any:
        return self.on.multiply(gate, x)

    def stored(self, x: Any) -> Any:
        return x


class IntegerGates(FloatGates):
    _VALUES, _SLOPES = LOGISTIC_TABLE.astype(np.float32), np.diff(LOGISTIC_TABLE.astype(np.float32))

    def sigmoid(self, x: Any) -> Any:
        return self._rounded(self._logistic(x), OPEN_GATE / 2**15)

    def tanh(self, x: Any) -> Any:
        return self.on.subtract(self._rounded(self._logistic(self.on.add(x, x)), 2 * ONE / 2**15), ONE)

    def gated(self, gate: Any, x: Any) -> Any:
        return self._rounded(self.on.multiply(gate, x), 1 / OPEN_GATE)

    def stored(self, x: Any) -> Any:
        return self.on.clip(x, LIMIT)

    def _rounded(self, x: Any, factor: float) -> Any:
        return self.on.floor(self.on.add(self.on.multiply(x, factor), 0.5))

    def _logistic(self, x: Any) -> Any:
        on = self.on
        place = on.add(on.multiply(self.stored(x), 8 / ONE), 128)
        entry = on.floor(place)
        return on.add(
            on.take(self._VALUES, entry), on.multiply(on.take(self._SLOPES, entry), on.subtract(place, entry))
        )


class Recurrent(Op):
    """From the gates' inputs, [rows, gates * width], to the hidden state after each row: float32, or int16."""

    gates: ClassVar[int]
    states: ClassVar[int]  # vectors of `width` that pass from row to row; the first is the hidden state

    recurrent: Conv  # dense, from the hidden state to the gates

    @property
    def width(self) -> int:
        return int(self.recurrent.weights.shape[2])

    @property
    def is_float(self) -> bool:
        return self.recurrent.weight_scale is None

    def output_shape(self, *inputs: Tensor) -> tuple[int, int]:
        return inputs[0].rows, self.width

    def macs(self, node: Node) -> int:
        return node.tensor.rows * self.recurrent.weights.size

    def recurrent_node(self, name: str = "recurrent") -> Node:
        tensor = Tensor if self.is_float else cell_tensor
        return dense_node(self.recurrent, tensor(1, self.width), tensor(1, self.gates * self.width), name)

    def cell(self, gates: FloatGates, inputs: Any, fed_back: Any, *state: Any) -> tuple[Any, ...]:
        """The next state. `fed_back` is the recurrent layer's output."""
        raise NotImplementedError

    def step(self, inputs: Array, *state: Array) -> tuple[Array, ...]:
        """One row of the reference. All are [batch, 1, channels]."""
        fed_back = self.recurrent.run(self.recurrent_node(), state[0])
        gates = (FloatGates if self.is_float else IntegerGates)(_NumPy())
        after = self.cell(gates, *(x.astype(np.float32) for x in (inputs, fed_back, *state)))
        return tuple(x.astype(inputs.dtype) for x in after)

    def run(self, node: Node, *inputs: Array) -> Array:
        return self._hidden(inputs[0])

    def _hidden(self, x: Array) -> Array:
        state, rows = (np.zeros((len(x), 1, self.width), x.dtype),) * self.states, []
        for row in range(x.shape[1]):
            state = self.step(x[:, row : row + 1], *state)
            rows.append(state[0])
        return np.concatenate(rows, axis=1)

    def patches(self, x: Array) -> Array:
        return self._hidden(x)[:, :, None]

    def needs_integers(self, node: Node, quantiser: Quantiser) -> bool:
        return True

    def input_range(self, node: Node, source: Node, quantiser: Quantiser) -> Range:
        return Range(cell_tensor(source.tensor.rows, source.tensor.channels), np.ones(source.tensor.channels), LIMIT)

    def quantised(self, node: Node, quantiser: Quantiser, *inputs: Scaled) -> Scaled:
        (x, scale), wanted = inputs[0], self.input_range(node, node.inputs[0], quantiser).tensor
        if (x.tensor.dtype, x.tensor.scale) != (wanted.dtype, wanted.scale) or (scale != 1).any():
            x = Node(replace(Convert.plain(len(scale)), gain=scale.astype(np.float32)), (x,), wanted, x.name)
        op = self.in_integers(quantiser.patches[node])
        return Scaled.plain(Node(op, (x,), cell_tensor(node.tensor.rows, self.width), node.name))

    def in_integers(self, hidden: Array) -> "Recurrent":
        """`hidden` is a sample of the float form's outputs."""
        weights, bias = self.recurrent.weights[:, 0], self.recurrent.bias
        source, result = cell_tensor(1, self.width), cell_tensor(1, len(bias))
        return replace(self, recurrent=quantised_dense(weights, bias, hidden, source, result))


class Gru(Recurrent):
    """Gates: reset, update, new. The reset gate applies after the recurrent layer."""

    gates: ClassVar[int] = 3
    states: ClassVar[int] = 1

    def cell(self, gates: FloatGates, inputs: Any, fed_back: Any, *state: Any) -> tuple[Any, ...]:
        on, width = gates.on, self.width
        both = gates.sigmoid(on.channels(on.add(inputs, fed_back), 0, 2 * width))
        reset, update = on.channels(both, 0, width), on.channels(both, width, width)
        own, recalled = (on.channels(x, 2 * width, width) for x in (inputs, fed_back))
        new = gates.tanh(on.add(own, gates.gated(reset, recalled)))
        return (on.add(new, gates.gated(update, on.subtract(state[0], new))),)


class Lstm(Recurrent):
    """Gates: input, forget, new, output. In integers the cell's content saturates at 16."""

    gates: ClassVar[int] = 4
    states: ClassVar[int] = 2

    def cell(self, gates: FloatGates, inputs: Any, fed_back: Any, *state: Any) -> tuple[Any, ...]:
        on, width = gates.on, self.width
        sums = on.add(inputs, fed_back)
        admit, keep, show = (gates.sigmoid(on.channels(sums, gate * width, width)) for gate in (0, 1, 3))
        new = gates.tanh(on.channels(sums, 2 * width, width))
        content = gates.stored(on.add(gates.gated(keep, state[1]), gates.gated(admit, new)))
        return gates.gated(show, gates.tanh(content)), content
