"""Attention, in float32: the integer SOFTMAX would round its weights away."""

import numpy as np

from aar.graph import ops
from aar.graph.core import Node
from aar_export.tflite import steps
from aar_export.tflite.builder import Rules, TfliteBuilder, Value, image
from aar_export.tflite.steps import arithmetic, as_float, dot_rows, in_blocks, transpose

_SCORES_BLOCK = 8192  # scores in the arena at once


def _attention_pool(net: TfliteBuilder, node: Node, op: ops.AttentionPool, x: Value) -> Value:
    scores = dot_rows(net, net.constant(op.score.astype(np.float32).reshape(image(1, -1))), as_float(net, x))
    weights = steps.softmax(net, scores, op.score_scale * x.scale)
    mean = dot_rows(net, weights, as_float(net, transpose(net, x)))
    if x.zero_point:
        mean = arithmetic(net, "SUB", mean, np.float32(x.zero_point))
    return arithmetic(net, "MUL", mean, op.factor(node))


def _attention(net: TfliteBuilder, node: Node, op: ops.Attention, queries: Value, keys: Value, values: Value) -> Value:
    factor = queries.scale * keys.scale
    keys, values = as_float(net, keys), as_float(net, transpose(net, values))

    def attend(block: Value) -> Value:
        return dot_rows(net, steps.softmax(net, dot_rows(net, block, keys), factor), values)

    y = in_blocks(net, as_float(net, queries), _SCORES_BLOCK // keys.rows, attend)
    return y if node.tensor.is_float else steps.round_to(net, y, node.tensor)


RULES: Rules = {ops.Attention: _attention, ops.AttentionPool: _attention_pool}
