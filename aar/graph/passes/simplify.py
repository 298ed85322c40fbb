"""Folds batch norms, scalings, slices and ReLUs of a float graph into their neighbours."""

from dataclasses import replace

import numpy as np

from aar.graph import build, ops
from aar.graph.core import Graph, Node


def simplify(graph: Graph) -> Graph:
    """An equivalent graph that no rule below can shorten."""
    graph = without_repeats(graph)
    while True:
        folded = _fold_all(graph)
        if _ops(folded) == _ops(graph):
            return folded
        graph = folded


def without_repeats(graph: Graph) -> Graph:
    """Layers that want one tensor rearranged in the same way get one copy of it."""
    seen: dict[object, Node] = {}

    def share(old: Node, inputs: tuple[Node, ...]) -> Node:
        node = replace(old, inputs=inputs)
        if not isinstance(node.op, ops.Convert | ops.Gather | ops.Reshape | ops.Transpose):
            return node
        fields = (np.asarray(value).tobytes() for value in vars(node.op).values())
        return seen.setdefault((type(node.op), *fields, *inputs, *vars(node.tensor).values()), node)

    return graph.rewrite(share)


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
            # With a second axis, only if all columns are scaled alike.
            offset, gain = (values.reshape(-1, len(conv.weights)) for values in (scaling.offset, scaling.gain))
            if (offset == offset[0]).all() and (gain == gain[0]).all():
                weights, bias = conv.weights * gain[0, :, None, None], (conv.bias - offset[0]) * gain[0]
                return replace(source, op=replace(conv, weights=weights, bias=bias))
        case ops.Activation(function="relu") as relu, ops.Conv() as conv:
            ceiling = min((limit for limit in (conv.high, relu.ceiling) if limit is not None), default=None)
            return replace(source, op=replace(conv, low=0.0, high=ceiling))
        case ops.Activation(function="relu"), ops.MaxPool() | ops.MaxPool2d():
            return replace(source, inputs=(replace(node, inputs=source.inputs, tensor=source.source),))
    return None
