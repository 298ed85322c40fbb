"""Sorts reference points into the k-d tree of kernels/aar_neighbours.c."""

import numpy as np

from aar.arrays import Array
from aar.graph.heads import Neighbours
from aar_export.c.source import CSource, HeadCall

_BLOCK = 4  # points
_LEAF_BLOCKS = 4  # at most


def lower_neighbours(head: Neighbours, source: CSource) -> HeadCall:
    count, length = head.points.shape
    order, axes, cuts = _sort_into_tree(head.points)
    ballots, ballot_of = head.ballots()
    padded = np.pad(head.points[order], [(0, -count % _BLOCK), (0, -length % 4)])
    words = padded.shape[1] // 4
    source.use("aar_neighbours")
    params = source.struct(
        "aar_neighbours_params",
        "neighbours",
        length=length,
        count=count,
        k=head.k,
        classes=head.classes,
        multi_label=head.multi_label,
        points=padded.reshape(-1, _BLOCK, words, 4).transpose(0, 2, 1, 3),
        ballot_of=ballot_of[order].astype(np.uint16),
        ballots=ballots,
        first_leaf=len(axes),
        axes=axes,
        cuts=cuts,
    )
    return HeadCall("aar_neighbours", params, 8 * head.k + 4 * head.classes + 12 * words + 20 * len(axes).bit_length())


def _sort_into_tree(points: Array) -> tuple[Array, Array, Array]:
    """The points' order, and each node's axis and cut. A node is halved along the axis where it varies most."""
    blocks = -(-len(points) // _BLOCK)
    first_leaf = 1 << ((blocks - 1) // _LEAF_BLOCKS).bit_length()
    order, axes, cuts = np.arange(len(points)), np.zeros(first_leaf, np.uint16), np.zeros(first_leaf, np.int8)
    spans = {1: (0, blocks)}
    for node in range(1, first_leaf):
        first, end = spans[node]
        middle = (first + end) // 2
        spans[2 * node], spans[2 * node + 1] = (first, middle), (middle, end)
        members = order[first * _BLOCK : end * _BLOCK]
        axes[node] = points[members].var(axis=0).argmax()
        members[:] = members[np.argsort(points[members, axes[node]], kind="stable")]
        cuts[node] = points[order[middle * _BLOCK], axes[node]]
    return order, axes, cuts
