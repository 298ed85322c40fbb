"""Operators that select, join, rearrange or retype values. A constant and a reshape need no kernel."""

import numpy as np

from aar.graph import ops
from aar.graph.core import Node
from aar_export.c.source import CSource, suffix
from aar_export.c.steps import BY_ROW, OUT, ROWS, Access, In, Out, Rules, Step, call


def _convert(node: Node, convert: ops.Convert, source: CSource) -> Step:
    pairs = np.stack(convert.folded(node), axis=1)
    alike = node.source.channels == len(pairs) and (pairs == pairs[0]).all()
    source.use("aar_convert")
    params = source.struct(
        "aar_convert_params",
        "convert",
        offset_gain=pairs[:1] if alike else pairs,
        first=convert.first,
        channels=1 if alike else len(pairs),
        input_channels=1 if alike else node.source.channels,
        repeats=len(pairs) if alike else 1,
        zero_point=node.tensor.zero_point,
    )
    function = f"aar_convert_{suffix(node.source)}_{suffix(node.tensor)}"
    return Step(node, call(function, params, In(0), OUT, ROWS), BY_ROW)


def _concat(node: Node, _: ops.Concat, source: CSource) -> Step:
    source.use("aar_copy")
    calls, first = [], 0
    for index, part in enumerate(node.inputs):
        calls += call("aar_copy_rows", In(index), Out(first), ROWS, part.tensor.row_bytes, node.tensor.row_bytes)
        first += part.tensor.channels
    return Step(node, calls, dict.fromkeys(range(len(calls)), Access()))


def _transpose(node: Node, _: ops.Transpose, source: CSource) -> Step:
    source.use("aar_copy")
    return Step(node, call("aar_transpose", In(0), OUT, node.source.rows, node.source.channels))


RULES: Rules = {ops.Concat: _concat, ops.Convert: _convert, ops.Transpose: _transpose}
