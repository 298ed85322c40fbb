"""Attention between rows, and pooling by attention."""

from aar.graph import ops
from aar.graph.core import Node
from aar.graph.ops.attention import POOL_BLOCK, WEIGHT_TABLE
from aar_export.c.source import CSource, suffix
from aar_export.c.steps import BY_ROW, END, FIRST, OUT, SCRATCH, STATE, In, Rules, Step, call


def _pool(node: Node, pool: ops.AttentionPool, source: CSource) -> Step:
    x = node.source
    source.use("aar_attention_pool")
    params = source.struct(
        "aar_attention_pool_params",
        "attention",
        score=pool.score,
        factor=pool.factor(node),
        halvings=pool.halvings(node),
        rows=x.rows,
        channels=x.channels,
        zero_point=x.zero_point,
    )
    calls = call(f"aar_attention_pool_{suffix(x)}", params, In(0), OUT, FIRST, END, STATE)
    return Step(node, calls, BY_ROW, state_bytes=8, block=POOL_BLOCK, reduces=True)


def _attention(node: Node, attention: ops.Attention, source: CSource) -> Step:
    rows, channels, tensors = node.tensor.rows, node.tensor.channels, (In(0), In(1), In(2), OUT)
    source.use("aar_attention")
    if node.tensor.is_float:
        return Step(node, call("aar_attention_f32", *tensors, rows, channels, SCRATCH), scratch_bytes=4 * rows)
    shift, padded = attention.sum_shift(rows), rows + -rows % 8
    params = source.struct(
        "aar_attention_params", "attention", table=WEIGHT_TABLE, rows=rows, channels=channels, shift=shift
    )
    calls = call("aar_attention_s16", params, *tensors, FIRST, END, SCRATCH, STATE)
    return Step(node, calls, BY_ROW, 4 * padded, 2 * padded * (channels + -channels % 3))


RULES: Rules = {ops.Attention: _attention, ops.AttentionPool: _pool}
