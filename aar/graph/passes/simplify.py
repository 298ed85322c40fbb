"""Folds batch norms, scalings, slices, ReLUs and transposes of a float graph into their neighbours."""

from dataclasses import replace

import numpy as np

from aar.graph import build, ops
from aar.graph.core import Graph, Node


def simplify(graph: Graph) -> Graph:
    """An equivalent graph that no rule below can shorten."""
    while True:
        folded = _fold_all(graph)
        if _ops(folded) == _ops(graph):
            return folded
        graph = folded


def _ops(graph: Graph) -> list[object]:
    return [node.op for node in graph.nodes]


def _fold_all(graph: Graph) -> Graph:
    def fold(old: Node, inputs: tuple[Node, ...]) -> Node:
        node = replace(old, inputs=inputs)
        if not inputs:
            return node
        alone = all(len(graph.users[source]) == 1 for source in old.inputs)
        return _fold_shared(node, inputs[0]) or (alone and _fold_only_user(node, inputs[0])) or node

    return graph.rewrite(fold)


def _fold_shared(node: Node, source: Node) -> Node | None:
    """Rules that pay even if `source` has other users."""
    match node.op, source.op:
        case ops.Concat(), _ if len(node.inputs) == 1:
            return source
        case ops.Reshape(), ops.Reshape():
            return build.reshape(source.inputs[0], node.tensor.rows, node.name)
        case ops.Convert() as second, ops.Convert() as first:
            part = slice(second.first, second.first + len(second.gain))
            if first.gain[part].all():
                offset = first.offset[part] + second.offset / first.gain[part]
                both = ops.Convert(first.first + second.first, offset, first.gain[part] * second.gain)
                return replace(node, op=both, inputs=source.inputs)
    return None


def _fold_only_user(node: Node, source: Node) -> Node | None:
    match node.op, source.op:
        case ops.Convert() as scaling, ops.Conv(low=None) as conv if node.tensor.channels == source.tensor.channels:
            weights, bias = conv.weights * scaling.gain[:, None, None], (conv.bias - scaling.offset) * scaling.gain
            return replace(source, op=replace(conv, weights=weights, bias=bias))
        case ops.Activation(function="relu") as relu, ops.Conv(low=None) as conv:
            return replace(source, op=replace(conv, low=0.0, high=relu.ceiling))
        case ops.Activation(function="relu"), ops.MaxPool():
            return replace(source, inputs=(replace(node, inputs=source.inputs, tensor=source.source),))
        case ops.Conv(taps=1, groups=1) as conv, ops.Reshape() if _flattens_transpose(source):
            original = source.inputs[0].inputs[0]
            weights = conv.weights.reshape(-1, original.tensor.channels, original.tensor.rows).transpose(0, 2, 1)
            dense = replace(conv, weights=np.reshape(weights, conv.weights.shape))
            return replace(node, op=dense, inputs=(build.reshape(original, 1, source.name),))
    return None


def _flattens_transpose(reshape: Node) -> bool:
    return reshape.tensor.rows == 1 and isinstance(reshape.inputs[0].op, ops.Transpose)
