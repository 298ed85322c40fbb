"""Kernels for the operators that only imported models have."""

from typing import Any

import numpy as np

from aar.arrays import Array
from aar.graph import ops
from aar.graph.core import Node
from aar_export.c.rescale import rescale_fields
from aar_export.c.source import CSource, Field
from aar_export.c.steps import (
    BY_ROW,
    END,
    FIRST,
    OUT,
    ROWS,
    STATE,
    Access,
    Call,
    In,
    Rows,
    Rules,
    Step,
    broadcast,
    call,
)


def _step(node: Node, source: CSource, calls: list[Call], accesses: dict[int, Access] = BY_ROW, **options: Any) -> Step:
    source.use("aar_tflite")
    return Step(node, calls, accesses, **options)


def _quantise(node: Node, _: ops.Quantise, source: CSource) -> Step:
    y = node.tensor
    return _step(node, source, call("aar_quantise", In(0), OUT, Rows(y.channels), y.scale, y.zero_point))


def _lookup(node: Node, lookup: ops.Lookup, source: CSource) -> Step:
    table = source.array("lookup", lookup.table)
    return _step(node, source, call("aar_lookup", In(0), OUT, Rows(node.tensor.channels), table))


def _mean(node: Node, mean: ops.IntegerMean, source: CSource) -> Step:
    x = node.source
    fields = _rescale(node, source, *mean.multiplier(node), (-128, 127), bias=-x.rows * x.zero_point)
    params = source.struct("aar_rescale", "mean", **fields)
    calls = call("aar_integer_mean", params, In(0), OUT, FIRST, END, x.rows, STATE)
    return _step(node, source, calls, state_bytes=4 * x.channels, reduces=True)


def _combine(node: Node, op: ops.IntegerAdd | ops.IntegerMultiply, source: CSource) -> Step:
    accesses, row_step, channel_step = broadcast(node)
    multiplier, shift = (np.roll(values, 1) for values in op.multipliers(node))
    params = source.struct(
        "aar_integer_combine_params",
        "combine",
        rescale=_rescale(node, source, multiplier, shift, (op.low, op.high)),
        a_zero_point=node.source.zero_point,
        b_zero_point=node.inputs[1].tensor.zero_point,
        sign=getattr(op, "sign", 1),
        row_step=row_step,
        channel_step=channel_step,
    )
    function = "aar_integer_add" if isinstance(op, ops.IntegerAdd) else "aar_integer_multiply"
    return _step(node, source, call(function, params, In(0), In(1), OUT, ROWS), accesses=accesses)


def _softmax(node: Node, softmax: ops.IntegerSoftmax, source: CSource) -> Step:
    table = source.array("powers", softmax.table(node))
    return _step(node, source, call("aar_integer_softmax", In(0), OUT, ROWS, node.tensor.channels, table))


def _rescale(
    node: Node, source: CSource, multiplier: Array, left: Array, clamp: tuple[int, int], bias: int = 0
) -> dict[str, Field]:
    table = np.stack(np.broadcast_arrays(bias, multiplier, 0, -left), axis=-1).astype(np.int32)
    return rescale_fields(node.tensor, table, clamp, source)


RULES: Rules = {
    ops.IntegerAdd: _combine,
    ops.IntegerMean: _mean,
    ops.IntegerMultiply: _combine,
    ops.IntegerSoftmax: _softmax,
    ops.Lookup: _lookup,
    ops.Quantise: _quantise,
}
