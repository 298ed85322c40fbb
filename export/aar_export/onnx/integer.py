"""Operators on integer tensors, each equal to the reference bit for bit.

ONNX has no fast product of 16-bit integers, so those are taken in float64, which holds every such sum exactly.
"""

import numpy as np

from aar.arrays import Array
from aar.graph import ops
from aar.graph.core import Node
from aar.graph.ops.attention import FULL_WEIGHT, POOL_BLOCK, SCORE_BITS, TABLE_BITS, WEIGHT_TABLE
from aar_export.onnx.builder import OnnxBuilder, Table, int64
from aar_export.onnx.ordered import exp2
from aar_export.onnx.requantise import requantise
from aar_export.onnx.stored import CARRIER, LIFT, carry, saturate, stored


def _padded(net: OnnxBuilder, x: str, padding: tuple[int, int], fill: Array) -> str:
    return net.op("Pad", x, int64(*padding), fill, int64(1)) if any(padding) else x


def _conv(net: OnnxBuilder, node: Node, op: ops.Conv, x: str) -> str:
    source, rows = node.source, node.tensor.rows
    zero = np.array(source.zero_point + LIFT[source.dtype], CARRIER[source.dtype])
    x = _padded(net, x, op.padding, zero)
    if op.taps > 1 or op.stride > 1:
        x = net.windows(x, rows, op.taps, op.stride, op.dilation)
    weights: Array
    if op.groups == 1:
        x, weights = net.reshape(x, rows, op.weights[0].size), op.weights.reshape(len(op.weights), -1).T
    else:
        x = net.op("Transpose", net.reshape(x, rows, op.taps, op.groups), perm=[0, 3, 1, 2])
        weights = op.weights.reshape(op.groups, -1, op.taps).transpose(0, 2, 1)
    if source.dtype == "int8":
        sums = net.op("MatMulInteger", x, carry(net, weights, "int8"), zero, np.uint8(LIFT["int8"]))
    else:
        sums = net.op("MatMul", net.cast(x, "float64"), net.cast(weights, "float64"))
    if op.groups > 1:
        sums = net.reshape(net.op("Transpose", sums, perm=[0, 2, 1, 3]), rows, node.tensor.channels)
    return requantise(net, node, op, sums)


def _max_pool(net: OnnxBuilder, node: Node, op: ops.MaxPool, x: str) -> str:
    dtype = node.source.dtype
    x = _padded(net, x, op.padding, np.array(np.iinfo(dtype).min + LIFT[dtype], CARRIER[dtype]))
    return net.reduce("Max", net.windows(x, node.tensor.rows, op.size, op.stride), 2, keep=False)


def _average_pool(net: OnnxBuilder, node: Node, op: ops.AveragePool, x: str) -> str:
    x = _padded(net, stored(net, x, node.source, "int32"), op.padding, np.array(0, np.int32))
    total = net.reduce("Sum", net.windows(x, node.tensor.rows, op.size, op.stride), 2, keep=False)
    counts = op.counts(node.source.rows)
    nudged = net.op("Add", total, net.op("Mul", net.op("Sign", total), counts // 2))
    return carry(net, net.op("Div", nudged, counts), node.tensor.dtype)


def _mean(net: OnnxBuilder, node: Node, op: ops.Mean, x: str) -> str:
    source = node.source
    zeros = np.int32(source.rows * (source.zero_point + LIFT[source.dtype]))
    total = net.op("Sub", net.reduce("Sum", net.cast(x, "int32"), 1), zeros)
    return net.op("Mul", net.cast(total, "float32"), op.factor(node))


def _attention_pool(net: OnnxBuilder, node: Node, op: ops.AttentionPool, x: str) -> str:
    """All blocks are weighed at once; only their sums are then joined one after another."""
    rows, channels = node.source.rows, node.source.channels
    blocks = -(-rows // POOL_BLOCK)
    spare = blocks * POOL_BLOCK - rows
    # Spare rows fill the last block, and score so low that they weigh nothing.
    x = stored(net, net.op("Pad", x, int64(0, spare), "", int64(1)), node.source, "float64")
    penalty = np.append(np.zeros(rows), np.full(spare, -np.inf)).astype(np.float32).reshape(blocks, POOL_BLOCK)
    scores = net.reshape(net.op("MatMul", x, op.score.astype(np.float64)[:, None]), blocks, POOL_BLOCK)
    scores = net.op("Add", scores, net.cast(penalty, "float64"))
    weights, fades = _block_weights(net, scores, blocks, op.halvings(node))
    totals = net.op("MatMul", net.reshape(weights, blocks, 1, POOL_BLOCK), net.reshape(x, blocks, POOL_BLOCK, channels))
    sums = net.op("Concat", net.reshape(totals, blocks, channels), net.reduce("Sum", weights, 2), axis=2)
    total, *later = net.split_rows(net.cast(sums, "float32"), blocks)
    for block, fade in zip(later, net.split_rows(fades, blocks)[1:], strict=True):
        total = net.op("Add", net.op("Mul", total, fade), block)
    mean = net.op("Div", net.slice(total, 2, 0, channels), net.slice(total, 2, channels, 1))
    return net.op("Mul", net.op("Sub", mean, np.float32(node.source.zero_point)), op.factor(node))


def _block_weights(net: OnnxBuilder, scores: str, blocks: int, halvings: np.float32) -> tuple[str, str]:
    """Each row's weight against the best score up to its block, and how far each block fades the sums before it."""
    so_far = np.minimum(np.arange(blocks), np.arange(blocks)[:, None])
    best = net.reduce("Max", net.op("Gather", net.reduce("Max", scores, 2, keep=False), so_far, axis=1), 2)
    former = net.op("Gather", best, np.maximum(np.arange(blocks) - 1, 0), axis=1)
    behind = net.op("Sub", net.op("Concat", scores, former, axis=2), best)
    powers = exp2(net, net.op("Mul", net.cast(behind, "float32"), halvings))
    weights = net.op("Round", net.op("Mul", net.slice(powers, 2, 0, POOL_BLOCK), np.float32(FULL_WEIGHT)))
    return net.cast(weights, "float64"), net.slice(powers, 2, POOL_BLOCK, 1)


def _attention(net: OnnxBuilder, node: Node, op: ops.Attention, *inputs: str) -> str:
    queries, keys, values = (net.cast(x, "float64") for x in inputs)
    queries = net.op("Mul", queries, np.float64(2.0 ** (TABLE_BITS - SCORE_BITS)))
    scores = net.op("MatMul", queries, net.transpose(keys))
    behind = net.op("Sub", net.reduce("Max", scores, 2), scores)
    steps = net.cast(net.op("Min", behind, np.float64(len(WEIGHT_TABLE) - 1)), "int32")
    # GatherElements is several times faster than Gather, and wants indices of the table's rank.
    weights = net.op("GatherElements", net.cast(WEIGHT_TABLE, "float64"), net.op("Reshape", steps, int64(-1)))
    weights = net.op("Reshape", weights, int64(-1, node.tensor.rows, node.tensor.rows))
    unit = 2.0 ** op.sum_shift(node.tensor.rows)
    total = net.op("Floor", net.op("Div", net.op("MatMul", weights, values), np.float64(unit)))
    inverse = net.op("Div", np.float32(unit), net.cast(net.reduce("Sum", weights, 2), "float32"))
    return saturate(net, net.op("Round", net.op("Mul", net.cast(total, "float32"), inverse)), "float32", node.tensor)


INTEGER: Table = {
    ops.Attention: _attention,
    ops.AttentionPool: _attention_pool,
    ops.AveragePool: _average_pool,
    ops.Conv: _conv,
    ops.MaxPool: _max_pool,
    ops.Mean: _mean,
}
