"""The int8 LSTM of a .tflite file, as a Scan in int64."""

import numpy as np

from aar.arrays import Array
from aar.graph import ops
from aar.graph.core import Node
from aar.graph.ops.fused_lstm import logistic, tanh
from aar_export.onnx.builder import OnnxBuilder, Rules
from aar_export.onnx.ops.recurrent import dense, scan
from aar_export.onnx.requantise import scale
from aar_export.onnx.stored import LIFT, saturate

_INT16 = -(2**15), 2**15 - 1
_EVERY_INT16 = np.r_[0 : 2**15, -(2**15) : 0]  # a negative index counts from the end


def _fused_lstm(net: OnnxBuilder, node: Node, op: ops.FusedLstm, x: str) -> str:
    def step(body: OnnxBuilder, row: str, hidden: str, cell: str) -> list[str]:
        def held(value: str, limits: tuple[int, int] = _INT16) -> str:
            return body.op("Clip", value, *map(np.int64, limits))

        def through(table: Array, value: str) -> str:
            return body.cast(body.op("Gather", table.astype(np.int16), value), "int64")

        fed_back = dense(body, op.recurrent_node(node), body.cast(hidden, "uint8"))
        sums = held(body.cast(body.op("Add", row, fed_back), "int64"))
        admit, keep, new, show = (
            through(function(_EVERY_INT16), body.slice(sums, 2, gate * op.width, op.width))
            for gate, function in enumerate((logistic, logistic, tanh, logistic))
        )
        kept, admitted, shown = op.multipliers(node)
        cell = held(scale(body, body.op("Mul", keep, body.cast(cell, "int64")), *kept))
        cell = held(body.op("Add", cell, held(scale(body, body.op("Mul", admit, new), *admitted))), op.cell_limits)
        content = through(tanh(_EVERY_INT16, op.cell_bits), cell)
        hidden = saturate(body, scale(body, body.op("Mul", content, show), *shown), "int64", node.tensor)
        return [body.cast(hidden, "int32"), body.cast(cell, "int32")]

    return net.cast(scan(net, x, "int32", op.width, (node.tensor.zero_point + LIFT["int8"], 0), step), "uint8")


RULES: Rules = {ops.FusedLstm: _fused_lstm}
