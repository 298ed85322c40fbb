"""GRU and LSTM, as the reference's own cell for each row. TFLite's fused LSTM would keep its state between windows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from aar.arrays import Array
from aar.graph import ops
from aar.graph.core import Node, Tensor
from aar.graph.ops.recurrent import ONE, FloatGates, Recurrent
from aar_export.tflite.builder import FLOAT, Rules, TfliteBuilder, Value, image
from aar_export.tflite.ops import conv
from aar_export.tflite.steps import CHANNELS, ROWS, arithmetic, as_float, bound, cut, join, round_to


@dataclass(frozen=True)
class FloatArithmetic:
    net: TfliteBuilder

    def _op(self, kind: str, a: Value, b: Any) -> Value:
        return arithmetic(self.net, kind, a, b if isinstance(b, Value) else np.float32(b))

    def add(self, a: Value, b: Any) -> Value:
        return self._op("ADD", a, b)

    def subtract(self, a: Value, b: Any) -> Value:
        return self._op("SUB", a, b)

    def multiply(self, a: Value, b: Any) -> Value:
        return self._op("MUL", a, b)

    def floor(self, x: Value) -> Value:
        return self.net.op("FLOOR", x)

    def sigmoid(self, x: Value) -> Value:
        return self.net.op("LOGISTIC", x)

    def clip(self, x: Value, limit: int) -> Value:
        return bound(self.net, bound(self.net, x, "MAXIMUM", -limit), "MINIMUM", limit)

    def take(self, table: Array, index: Value) -> Value:
        whole = self.net.op("CAST", index, like=Tensor(1, 1, "int32"))  # type: ignore[arg-type]
        table_value = self.net.constant(table)
        return self.net.op(
            "GATHER", table_value, whole, shape=index.shape, like=FLOAT, options=schema.GatherOptionsT(0)
        )

    def channels(self, x: Value, first: int, count: int) -> Value:
        return cut(self.net, x, CHANNELS, first, count)


def dense(net: TfliteBuilder, node: Node, x: Value) -> Value:
    return conv.RULES[ops.Conv](net, node, node.op, x)


def _recurrent(net: TfliteBuilder, node: Node, op: Recurrent, x: Value) -> Value:
    """In float32 with the int8 weights: the exact cell would take four times as many operators for every row."""
    on, layer = FloatArithmetic(net), op.recurrent
    assert layer.weight_scale is not None
    weights = (layer.weights * layer.weight_scale[:, None, None]).astype(np.float32)
    floats = type(op)(ops.Conv(weights, (layer.bias * layer.weight_scale / ONE).astype(np.float32)))
    x = on.multiply(as_float(net, x), 1 / ONE)
    state, rows = (net.constant(np.zeros(image(1, op.width), np.float32)),) * op.states, []
    for row in range(x.rows):
        fed_back = dense(net, floats.recurrent_node(), state[0])
        state = op.cell(FloatGates(on), cut(net, x, ROWS, row, 1), fed_back, *state)
        rows.append(state[0])
    return round_to(net, on.multiply(join(net, rows, ROWS), ONE), node.tensor)


RULES: Rules = {ops.Gru: _recurrent, ops.Lstm: _recurrent}
