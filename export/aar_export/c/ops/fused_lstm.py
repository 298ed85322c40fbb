"""The int8 LSTM of a .tflite file."""

import numpy as np

from aar.graph import ops
from aar.graph.core import Node
from aar.graph.ops.fused_lstm import LOGISTIC_TABLE
from aar_export.c.ops.recurrent import dense_layer, whole_words
from aar_export.c.source import CSource
from aar_export.c.steps import BY_ROW, END, FIRST, OUT, SCRATCH, STATE, In, Rules, Step, call


def _fused_lstm(node: Node, op: ops.FusedLstm, source: CSource) -> Step:
    (dense, dense_bytes), offset = dense_layer(op.recurrent_node(node), source), whole_words(2 * 4 * op.width)
    products = np.array([(0, multiplier[0], 0, -left[0]) for multiplier, left in op.multipliers(node)], np.int32)
    source.use("aar_fused_lstm")
    params = source.struct(
        "aar_fused_lstm_params",
        "lstm",
        recurrent=dense,
        products=f"(const aar_filter *){source.array('products', products)}",
        logistic=LOGISTIC_TABLE,
        width=op.width,
        zero_point=node.tensor.zero_point,
        cell_bits=op.cell_bits,
        cell_low=op.cell_limits[0],
        cell_high=op.cell_limits[1],
        dense_offset=offset,
    )
    calls = call("aar_fused_lstm", params, In(0), OUT, FIRST, END, SCRATCH, STATE)
    return Step(node, calls, BY_ROW, offset + dense_bytes, whole_words(3 * op.width))


RULES: Rules = {ops.FusedLstm: _fused_lstm}
