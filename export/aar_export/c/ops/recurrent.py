"""GRU and LSTM, whose products are the dense kernel's."""

from aar.graph import ops
from aar.graph.core import Node
from aar.graph.ops.recurrent import LOGISTIC_TABLE, Recurrent
from aar_export.c.ops.conv import dense_params
from aar_export.c.rescale import IntegerConv
from aar_export.c.source import CSource
from aar_export.c.steps import BY_ROW, END, FIRST, OUT, SCRATCH, STATE, In, Rules, Step, call


def whole_words(size: int) -> int:
    """Scratch memory is aligned to 8 bytes."""
    return size + -size % 8


def dense_layer(node: Node, source: CSource) -> tuple[str, int]:
    assert isinstance(node.op, ops.Conv)
    return dense_params(IntegerConv(node, node.op), source)


def recurrent_params(op: Recurrent, source: CSource) -> tuple[str, int]:
    """The constants, and the bytes of scratch memory."""
    dense, dense_bytes = dense_layer(op.recurrent_node(), source)
    offset = whole_words(2 * op.gates * op.width)
    source.use("aar_recurrent")
    params = source.struct(
        "aar_recurrent_params",
        "recurrent",
        cell=source.function(f"aar_{type(op).__name__.lower()}_cell"),
        recurrent=dense,
        logistic=LOGISTIC_TABLE,
        width=op.width,
        gates=op.gates,
        states=op.states,
        dense_offset=offset,
    )
    return params, offset + dense_bytes


def _recurrent(node: Node, op: Recurrent, source: CSource) -> Step:
    params, scratch_bytes = recurrent_params(op, source)
    calls = call("aar_recurrent", params, In(0), OUT, FIRST, END, SCRATCH, STATE)
    return Step(node, calls, BY_ROW, scratch_bytes, whole_words(2 * op.states * op.width))


RULES: Rules = {ops.Gru: _recurrent, ops.Lstm: _recurrent}
