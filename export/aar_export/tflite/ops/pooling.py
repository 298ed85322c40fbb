"""Operators that summarise rows. Means and correlations are float32: the integer MEAN would round them away."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from aar.graph import ops
from aar.graph.core import Node
from aar_export.tflite import steps
from aar_export.tflite.builder import Rules, TfliteBuilder, Value, image
from aar_export.tflite.steps import CHANNELS, ROWS, arithmetic, as_float, cut, dot_rows, total, transpose, unit_rows


def _pool(net: TfliteBuilder, node: Node, op: ops.MaxPool | ops.AveragePool, x: Value) -> Value:
    kind = "MAX_POOL_2D" if isinstance(op, ops.MaxPool) else "AVERAGE_POOL_2D"
    options = schema.Pool2DOptionsT(schema.Padding.VALID, op.stride, 1, filterWidth=op.size, filterHeight=1)
    return net.op(kind, x, shape=image(node.tensor.rows, x.channels), options=options)


def _mean(net: TfliteBuilder, node: Node, op: ops.Mean, x: Value) -> Value:
    sums = total(net, as_float(net, x), ROWS)
    if x.zero_point:
        sums = arithmetic(net, "SUB", sums, np.float32(x.rows * x.zero_point))
    return arithmetic(net, "MUL", sums, op.factor(node))


def _pearson(net: TfliteBuilder, node: Node, op: ops.Pearson, x: Value) -> Value:
    x = as_float(net, x)
    shifted = arithmetic(net, "SUB", x, cut(net, x, ROWS, 0, 1))  # so that a constant channel is exactly zero
    mean = arithmetic(net, "DIV", total(net, shifted, ROWS), np.float32(x.rows))
    unit = unit_rows(net, transpose(net, arithmetic(net, "SUB", shifted, mean)), float(np.finfo(np.float32).tiny))
    correlations = steps.reshape(net, dot_rows(net, unit, unit), image(1, x.channels**2))
    i, j = np.triu_indices(x.channels, 1)
    pairs = (i * x.channels + j).astype(np.int32)
    return net.op("GATHER", correlations, pairs, shape=image(1, len(pairs)), options=schema.GatherOptionsT(CHANNELS))


RULES: Rules = {ops.AveragePool: _pool, ops.MaxPool: _pool, ops.Mean: _mean, ops.Pearson: _pearson}
