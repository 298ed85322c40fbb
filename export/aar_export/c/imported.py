"""Kernels for the operators that only imported models have."""

from collections.abc import Callable
from typing import Any

import numpy as np

from aar.arrays import Array
from aar.graph import ops
from aar.graph.core import Node, Op
from aar_export.c.rescale import rescale_fields
from aar_export.c.source import CSource, Field, literal
from aar_export.c.steps import BY_ROW, Access, Step, broadcast


def _step(node: Node, source: CSource, code: str, accesses: dict[int, Access] = BY_ROW, **options: Any) -> Step:
    source.use("aar_tflite")
    return Step(node, node.inputs, code, accesses, **options)


def _quantise(node: Node, _: ops.Quantise, source: CSource) -> Step:
    constants = f"{literal(node.tensor.scale)}, {node.tensor.zero_point}"
    return _step(node, source, f"aar_quantise({{0}}, {{out}}, {{rows}} * {node.tensor.channels}, {constants});")


def _lookup(node: Node, lookup: ops.Lookup, source: CSource) -> Step:
    table = source.array("lookup", lookup.table)
    return _step(node, source, f"aar_lookup({{0}}, {{out}}, {{rows}} * {node.tensor.channels}, {table});")


def _mean(node: Node, mean: ops.IntegerMean, source: CSource) -> Step:
    x = node.source
    fields = _rescale(node, source, *mean.multiplier(node), (-128, 127), bias=-x.rows * x.zero_point)
    params = source.struct("aar_rescale", "mean", **fields)
    code = f"aar_integer_mean({params}, {{0}}, {{out}}, {{first}}, {{end}}, {x.rows}, {{state}});"
    return _step(node, source, code, state_bytes=4 * x.channels, reduces=True)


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
    return _step(node, source, f"{function}({params}, {{0}}, {{1}}, {{out}}, {{rows}});", accesses=accesses)


def _softmax(node: Node, softmax: ops.IntegerSoftmax, source: CSource) -> Step:
    table = source.array("powers", softmax.table(node))
    return _step(node, source, f"aar_integer_softmax({{0}}, {{out}}, {{rows}}, {node.tensor.channels}, {table});")


def _rescale(
    node: Node, source: CSource, multiplier: Array, left: Array, clamp: tuple[int, int], bias: int = 0
) -> dict[str, Field]:
    table = np.stack(np.broadcast_arrays(bias, multiplier, 0, -left), axis=-1).astype(np.int32)
    return rescale_fields(node.tensor, table, clamp, source)


RULES: dict[type[Op], Callable[[Node, Any, CSource], Step]] = {
    ops.IntegerAdd: _combine,
    ops.IntegerMean: _mean,
    ops.IntegerMultiply: _combine,
    ops.IntegerSoftmax: _softmax,
    ops.Lookup: _lookup,
    ops.Quantise: _quantise,
}
