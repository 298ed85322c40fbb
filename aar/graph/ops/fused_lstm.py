"""The int8 LSTM of a .tflite file, with TFLite Micro's bytes. Our own LSTM rounds otherwise: see `recurrent.py`."""

import numpy as np

from aar.arithmetic import fixed_point, requantise
from aar.arrays import Array
from aar.graph.core import Node, Op, Tensor
from aar.graph.ops.conv import Conv
from aar.graph.ops.recurrent import dense_node

GATE_BITS = 12  # after the point, of a gate's input


def _logistic_table() -> Array:
    """2^16 times the logistic function, in steps of 1/24. Each entry is raised by half the error of the next chord."""
    here, halfway, following = (2**16 / (1 + np.exp(-(np.arange(255) + step) / 24)) for step in (0, 0.5, 1))
    return np.append(np.rint(here + (halfway - (here + following) / 2) / 2), 2**16 - 1).astype(np.uint16)


LOGISTIC_TABLE = _logistic_table()


def gate_tensor(rows: int, channels: int) -> Tensor:
    return Tensor(rows, channels, "int16", 2.0**-GATE_BITS)


def _interpolated(x: Array, bits: int, top: int) -> Array:
    """The table at |x| / 2^bits, with `bits` more bits."""
    table, entry, share = LOGISTIC_TABLE.astype(np.int64), np.minimum(np.abs(x) >> bits, 255), np.abs(x) % (1 << bits)
    return np.where(entry == 255, top, (table[entry] << bits) + share * np.diff(table, append=0)[entry])


def logistic(x: Array) -> Array:
    """From 12 bits after the point to 15."""
    upper = _interpolated(3 * x, 9, 0x7FFF << 10)
    return np.asarray(np.where(x >= 0, upper + 512, (1 << 25) - upper + 511) >> 10)


def tanh(x: Array, bits: int = GATE_BITS) -> Array:
    """From `bits` after the point to 15."""
    finer = bits - GATE_BITS
    x = (3 * x + (1 << finer - 1)) >> finer if finer > 0 else 3 * x << -finer
    upper = _interpolated(x, 8, 0xFFFF << 8) - (1 << 23)
    return np.asarray(np.where(x >= 0, upper + 128, 127 - upper) >> 8)


def _int16(x: Array) -> Array:
    return np.asarray(np.clip(x, -(2**15), 2**15 - 1))


class FusedLstm(Op):
    """From the gates' int16 inputs, [rows, 4 * width], to the int8 hidden state after each row.

    The gates are input, forget, new and output. The state starts from zero in each window.
    """

    recurrent: Conv  # dense, from the hidden state to the gates
    cell_bits: int  # after the point, of the int16 cell
    cell_limits: tuple[int, int]

    @property
    def width(self) -> int:
        return int(self.recurrent.weights.shape[2])

    def output_shape(self, *inputs: Tensor) -> tuple[int, int]:
        return inputs[0].rows, self.width

    def macs(self, node: Node) -> int:
        return node.tensor.rows * self.recurrent.weights.size

    def recurrent_node(self, node: Node) -> Node:
        hidden = Tensor(1, self.width, "int8", node.tensor.scale, node.tensor.zero_point)
        return dense_node(self.recurrent, hidden, gate_tensor(1, 4 * self.width), node.name)

    def multipliers(self, node: Node) -> list[tuple[Array, Array]]:
        """Of the products that the cell keeps, admits and shows."""
        factors = 2.0**-15, 2.0 ** (self.cell_bits - 30), 2.0**-30 / node.tensor.scale
        return [fixed_point(np.array([factor])) for factor in factors]

    def run(self, node: Node, *inputs: Array) -> Array:
        x, feedback, (kept, admitted, shown) = inputs[0], self.recurrent_node(node), self.multipliers(node)
        rows = [np.full((len(x), 1, self.width), node.tensor.zero_point, np.int8)]
        cell = np.zeros(rows[0].shape, np.int64)
        for row in range(x.shape[1]):
            sums = _int16(x[:, row : row + 1].astype(np.int64) + self.recurrent.run(feedback, rows[-1]))
            admit, keep, new, show = np.split(sums, 4, axis=2)
            cell = _int16(requantise(logistic(keep) * cell, *kept))
            cell = np.clip(cell + _int16(requantise(logistic(admit) * tanh(new), *admitted)), *self.cell_limits)
            hidden = requantise(tanh(cell, self.cell_bits) * logistic(show), *shown) + node.tensor.zero_point
            rows.append(np.clip(hidden, -128, 127).astype(np.int8))
        return np.concatenate(rows[1:], axis=1)
