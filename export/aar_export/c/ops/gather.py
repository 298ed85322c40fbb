"""Copies of values in another order."""

import numpy as np

from aar.arrays import Array
from aar.graph import ops
from aar.graph.core import Node
from aar.graph.ops.gather import NOWHERE
from aar_export.c.source import CSource
from aar_export.c.steps import END, FIRST, OUT, Access, In, Rules, Step, call


def _gather(node: Node, gather: ops.Gather, source: CSource) -> Step:
    x, columns = node.source, gather.columns.astype(np.int64)
    element, read = x.row_bytes // x.channels, columns[columns != NOWHERE]
    stride = gather.stride if gather.rows > 1 else x.channels
    top, bottom = int(read.min(initial=x.size)) // x.channels, int(read.max(initial=0)) // x.channels
    tiles = stride > 0 and stride % x.channels == 0 and top <= bottom
    run = _run_length(gather.places(x))
    source.use("aar_gather")
    params = source.struct(
        "aar_gather_params",
        "gather",
        offsets=np.maximum(element * columns[::run], NOWHERE).astype(np.int32),
        runs=len(columns) // run,
        run_bytes=element * run,
        stride=element * stride,
        input_bytes=element * x.size,
        start=top * x.row_bytes * tiles,
        fill=x.zero_point,
    )
    accesses = {0: Access(stride // x.channels, -top, bottom - top + 1)} if tiles else {}
    return Step(node, call("aar_gather", params, In(0), OUT, FIRST, END), accesses)


def _run_length(places: Array) -> int:
    """The largest that cuts every row into runs which are all neighbours in the input, or all padding."""
    before, after = places[:, :-1], places[:, 1:]
    continues = np.where(before < 0, after < 0, after == before + 1).all(axis=0)
    return int(np.gcd.reduce([*np.flatnonzero(~continues) + 1, places.shape[1]]))


RULES: Rules = {ops.Gather: _gather}
