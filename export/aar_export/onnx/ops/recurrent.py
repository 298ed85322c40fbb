"""GRU and LSTM, as a Scan of the reference's own cell."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import helper

from aar.arrays import Array
from aar.graph import ops
from aar.graph.core import Node
from aar.graph.ops.recurrent import FloatGates, IntegerGates, Recurrent
from aar_export.onnx.builder import OnnxBuilder, Rules, element_type, int64
from aar_export.onnx.ops import conv
from aar_export.onnx.stored import CARRIER


@dataclass(frozen=True)
class _Arithmetic:
    net: OnnxBuilder

    def _op(self, kind: str, *inputs: Any) -> str:
        return self.net.op(kind, *(x if isinstance(x, str) else np.float32(x) for x in inputs))

    def add(self, a: Any, b: Any) -> str:
        return self._op("Add", a, b)

    def subtract(self, a: Any, b: Any) -> str:
        return self._op("Sub", a, b)

    def multiply(self, a: Any, b: Any) -> str:
        return self._op("Mul", a, b)

    def floor(self, x: str) -> str:
        return self._op("Floor", x)

    def sigmoid(self, x: str) -> str:
        return self._op("Sigmoid", x)

    def clip(self, x: str, limit: int) -> str:
        return self._op("Clip", x, -limit, limit)

    def take(self, table: Array, index: str) -> str:
        return self.net.op("Gather", table, self.net.cast(index, "int32"))

    def channels(self, x: str, first: int, count: int) -> str:
        return self.net.slice(x, 2, first, count)


def dense(net: OnnxBuilder, node: Node, x: str) -> str:
    return conv.RULES[ops.Conv](net, node, node.op, x)


def step(net: OnnxBuilder, op: Recurrent, inputs: str, *state: str) -> list[str]:
    """The state after one row. All are [batch, 1, channels]."""
    node = op.recurrent_node()
    gates = (FloatGates if op.is_float else IntegerGates)(_Arithmetic(net))
    after = op.cell(gates, *(net.cast(x, "float32") for x in (inputs, dense(net, node, state[0]), *state)))
    return [net.cast(x, CARRIER[node.tensor.dtype]) for x in after]


def scan(
    net: OnnxBuilder, x: str, dtype: str, width: int, starts: Sequence[int], step: Callable[..., list[str]]
) -> str:
    """The first state after each row of `x`. Each state starts as `width` times one of `starts`.

    `step(builder, row, *state)` gives the next state. All are [batch, 1, channels], of `dtype`.
    """
    body = OnnxBuilder(ordered=False)
    body.layer, body.constants = f"{net.layer}/{len(net.nodes)}/cell", net.constants  # it reads the outer constants
    state, row = [f"{body.layer}/state_{i}" for i in range(len(starts))], f"{body.layer}/row"
    after = step(body, body.op("Unsqueeze", row, int64(1)), *state)
    ends = ([*state, row], [*after, body.op("Squeeze", after[0], int64(1))])
    typed = ([helper.make_tensor_value_info(name, element_type(dtype), None) for name in end] for end in ends)
    zeros = net.op("Mul", net.slice(net.slice(x, 1, 0, 1), 2, 0, width), np.zeros((), dtype))
    first = [net.op("Add", zeros, np.array(start, dtype)) if start else zeros for start in starts]
    results = [f"{body.layer}/result_{i}" for i in range(len(starts) + 1)]
    options = {"num_scan_inputs": 1, "scan_input_axes": [1], "scan_output_axes": [1]}
    cell = helper.make_graph(body.nodes, "cell", next(typed), next(typed))
    net.nodes.append(helper.make_node("Scan", [*first, x], results, body=cell, **options))  # type: ignore[arg-type]
    return results[-1]


def _recurrent(net: OnnxBuilder, node: Node, op: Recurrent, x: str) -> str:
    return scan(
        net, x, CARRIER[node.tensor.dtype], op.width, [0] * op.states, lambda body, *rows: step(body, op, *rows)
    )


RULES: Rules = {ops.Gru: _recurrent, ops.Lstm: _recurrent}
