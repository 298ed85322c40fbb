"""Attention, and pooling by attention."""

import numpy as np

from aar.graph import ops
from aar.graph.core import Node
from aar.graph.ops.attention import FULL_WEIGHT, POOL_BLOCK, SCORE_BITS, TABLE_BITS, WEIGHT_TABLE
from aar.graph.ops.conv import FLOAT_ROWS
from aar_export.onnx.builder import OnnxBuilder, Rules, by_precision, int64
from aar_export.onnx.ordered import exp2, product, softmax
from aar_export.onnx.stored import saturate, stored


def _attention_pool(net: OnnxBuilder, node: Node, op: ops.AttentionPool, x: str) -> str:
    scores = net.op("MatMul", x, op.score[:, None] * np.float32(op.score_scale))
    return net.op("Mul", net.op("MatMul", net.op("Softmax", net.transpose(scores)), x), op.gain)


def _integer_attention_pool(net: OnnxBuilder, node: Node, op: ops.AttentionPool, x: str) -> str:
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


def _attention(net: OnnxBuilder, node: Node, op: ops.Attention, queries: str, keys: str, values: str) -> str:
    if net.ordered and node.tensor.rows <= FLOAT_ROWS:
        return product(net, softmax(net, product(net, queries, net.transpose(keys))), values)
    return net.op("MatMul", net.op("Softmax", net.op("MatMul", queries, net.transpose(keys))), values)


def _integer_attention(net: OnnxBuilder, node: Node, op: ops.Attention, *inputs: str) -> str:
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


RULES: Rules = {
    ops.Attention: by_precision(_attention, integer=_integer_attention),
    ops.AttentionPool: by_precision(_attention_pool, integer=_integer_attention_pool),
}
