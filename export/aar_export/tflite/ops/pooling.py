"""Operators that summarise rows. Means and correlations are float32: the integer MEAN would round them away."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from aar.graph import ops
from aar.graph.core import Node
from aar.graph.ops.gather import ZERO
from aar.graph.ops.planar import Sliding, positions
from aar_export.tflite import steps
from aar_export.tflite.builder import Rules, TfliteBuilder, Value, image
from aar_export.tflite.steps import (
    CHANNELS,
    HEIGHT,
    ROWS,
    arithmetic,
    as_float,
    cut,
    dot_rows,
    own_padding,
    slid,
    total,
    transpose,
    unit_rows,
)


def _pool(net: TfliteBuilder, node: Node, op: ops.MaxPool | ops.AveragePool, x: Value) -> Value:
    return pool(net, x, isinstance(op, ops.MaxPool), Sliding(), Sliding(op.size, op.stride, padding=op.padding))


def pool(net: TfliteBuilder, x: Value, is_max: bool, height: Sliding, width: Sliding) -> Value:
    """Padding that TFLite has no name for is added in float32, where an average can round a tie the other way."""
    kind, shape = "MAX_POOL_2D" if is_max else "AVERAGE_POOL_2D", slid(x, height, width, x.channels)
    options = schema.Pool2DOptionsT(own_padding(x, height, width), width.stride, height.stride, width.size, height.size)
    if options.padding is not None:
        return net.op(kind, x, shape=shape, options=options)
    options.padding, fill = schema.Padding.VALID, float(np.finfo(np.float32).min) * is_max
    padded = steps.pad(net, as_float(net, x), {HEIGHT: height.padding, ROWS: width.padding}, fill)
    y = net.op(kind, padded, shape=shape, options=options)
    if not is_max:
        shares = (positions(x.shape[HEIGHT], x.rows, height, width) != ZERO).mean(axis=1, dtype=np.float32)
        y = arithmetic(net, "DIV", y, shares.reshape(*shape[:-1], 1))
    return y if x.dtype == "float32" else net.op("CAST", net.op("ROUND", y), like=x)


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
