"""Heads as ONNX graphs from `vector` to `label`, in arithmetic that gives the reference's label on any processor."""

import numpy as np
from onnx import AttributeProto, helper

from aar.errors import ModelError
from aar.graph.core import Tensor
from aar.graph.heads import Head, Largest, Linear, Neighbours, Svm, Trees
from aar.graph.heads.recoding import ZERO, Recoding
from aar.graph.heads.svm import MIN_EXPONENT
from aar_export.onnx.builder import OnnxBuilder, int64
from aar_export.onnx.ops.recurrent import dense
from aar_export.onnx.ordered import exp2
from aar_export.onnx.stored import carry


def add_head(net: OnnxBuilder, head: Head) -> str:
    """Add the nodes from `vector` to `label`, and return the name of the head's scores."""
    net.layer, net.ordered = "head", True
    scores = _scores(net, head)
    net.nodes.append(helper.make_node("Identity", [_label(net, head, scores)], ["label"]))
    return scores


def _scores(net: OnnxBuilder, head: Head) -> str:
    """[n, classes]. For a head with none of its own, the vector as float32."""
    x = net.cast("vector", "float32")
    match head:
        case Largest():
            return x
        case Linear():
            return net.reshape(dense(net, head.node, vector_row(net, head.vector)), head.score_count)
        case Trees():
            return _tree_scores(net, head, x)
        case Neighbours():
            return _neighbour_scores(net, head, x)
        case Svm():
            return _svm_scores(net, head, x)
    raise ModelError(f"there is no ONNX form of a {type(head).__name__} head")


def vector_row(net: OnnxBuilder, vector: Tensor) -> str:
    """`vector`, as a layer takes it."""
    return carry(net, net.reshape("vector", 1, vector.size), vector.dtype)


def _label(net: OnnxBuilder, head: Head, scores: str) -> str:
    if not getattr(head, "multi_label", False):
        return net.op("ArgMax", scores, axis=1, keepdims=0)
    holds = net.cast(net.op("Greater", scores, np.int32(0)), "int64")
    return net.reduce("Sum", net.op("Mul", holds, 1 << np.arange(head.score_count)), 1, keep=False)


def _tree_scores(net: OnnxBuilder, trees: Trees, x: str) -> str:
    """The leaves are whole numbers whose float32 sums are exact in any order."""
    columns = _recoded(net, trees.recoding, x) if trees.recoding else x
    node = helper.make_node("TreeEnsembleRegressor", [columns], ["sums"], "trees", domain="ai.onnx.ml")
    node.attribute.extend(_ensemble_attributes(trees))
    net.nodes.append(node)
    return net.op("Add", net.cast("sums", "int32"), trees.biases)


def _ensemble_attributes(trees: Trees) -> list[AttributeProto]:
    """Made directly: `make_node` would check the type of each of a million items."""
    tree_of, is_leaf = trees.tree_of, trees.is_leaf
    firsts = trees.roots[tree_of]
    ids = np.arange(len(tree_of)) - firsts
    left, right = np.where(is_leaf, 0, trees.children.T - firsts)
    leaves, outputs = np.nonzero(is_leaf[:, None] & ((trees.values != 0) | (np.arange(trees.values.shape[1]) == 0)))
    integers = {
        "nodes_treeids": tree_of,
        "nodes_nodeids": ids,
        "nodes_featureids": trees.features,
        "nodes_truenodeids": left,
        "nodes_falsenodeids": right,
        "nodes_missing_value_tracks_true": (~trees.nan_right).astype(int),
        "target_treeids": tree_of[leaves],
        "target_nodeids": ids[leaves],
        "target_ids": trees.targets[tree_of[leaves]] + outputs,
    }
    floats = {"nodes_values": trees.thresholds, "target_weights": trees.values[leaves, outputs]}
    modes = np.where(is_leaf, b"LEAF", b"BRANCH_LEQ").tolist()
    return [
        helper.make_attribute("n_targets", trees.score_count),
        AttributeProto(name="nodes_modes", type=AttributeProto.STRINGS, strings=modes),
        *(AttributeProto(name=name, type=AttributeProto.INTS, ints=v.tolist()) for name, v in integers.items()),
        *(AttributeProto(name=name, type=AttributeProto.FLOATS, floats=v.tolist()) for name, v in floats.items()),
    ]


def _recoded(net: OnnxBuilder, recoding: Recoding, x: str) -> str:
    columns = [x, net.op("Where", net.op("LessOrEqual", net.op("Abs", x), ZERO), np.float32("nan"), x)]
    if len(recoding.set_features):
        categories = net.op("Gather", x, recoding.set_features, axis=1)
        ends = (32 * np.diff(recoding.set_starts)).astype(np.float32)
        known = net.op("And", net.op("Greater", categories, np.float32(-1)), net.op("Less", categories, ends))
        whole = net.cast(net.op("Where", known, categories, np.float32(0)), "int32")
        bits = net.op("Gather", recoding.set_bits() == 1, net.op("Add", whole, 32 * recoding.set_starts[:-1]))
        columns.append(net.cast(net.op("Not", net.op("And", known, bits)), "float32"))
    return net.op("Concat", *columns, axis=1)


def _neighbour_scores(net: OnnxBuilder, head: Neighbours, x: str) -> str:
    ballots, offsets = head.ballots()[0].astype(np.int32), head.ranking()[1]
    products = net.op("MatMul", net.cast(x, "float64"), net.cast(np.ascontiguousarray(head.points.T), "float64"))
    ranks = net.op("Add", net.op("Mul", products, np.float64(-2 * len(ballots))), offsets)
    net.nodes.append(helper.make_node("TopK", [ranks, net.name(int64(head.k))], ["nearest", "places"], largest=0))
    rows = net.op("Mod", net.cast("nearest", "int64"), np.int64(len(ballots)))
    return net.reduce("Sum", net.op("Gather", ballots, rows), 1, keep=False)


def _svm_scores(net: OnnxBuilder, head: Svm, x: str) -> str:
    """One feature at a time, which keeps the reference's order and needs no [n, points, length] tensor."""
    distances = net.name(np.float32(0))
    for feature, coordinates in enumerate(head.points.T):
        gap = net.op("Sub", np.ascontiguousarray(coordinates), net.slice(x, 1, feature, 1))
        distances = net.op("Add", distances, net.op("Mul", gap, gap))
    exponents = net.op("Mul", distances, np.float32(head.factor))
    kernel = exp2(net, net.op("Where", net.op("IsNaN", exponents), MIN_EXPONENT, exponents))
    terms = net.op("Mul", net.op("Unsqueeze", kernel, int64(2)), head.weights)
    decisions = net.op("Add", net.op("Gather", net.op("CumSum", terms, np.int64(1)), np.int64(-1), axis=1), head.biases)
    positive, ballots = net.op("Unsqueeze", net.op("Greater", decisions, np.float32(0)), int64(2)), head.ballots()
    return net.reduce("Sum", net.op("Where", positive, ballots[:, 0].copy(), ballots[:, 1].copy()), 1, keep=False)
