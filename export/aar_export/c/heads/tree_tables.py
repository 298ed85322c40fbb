"""Packs a tree ensemble into banks and stages for kernels/aar_trees.c."""

from bisect import bisect_left

import numpy as np

from aar.arrays import Array
from aar.graph.core import Tensor
from aar.graph.heads import Trees
from aar.graph.heads.trees import MAX_LEAF_VALUE
from aar_export.c.heads.tree_code import TreeLayout
from aar_export.c.heads.tree_columns import ColumnPlanner
from aar_export.c.source import CSource, Field, HeadCall

# Trees of each class between two looks at the label. A forest's trees are fewer and dearer.
_BOOSTED_STAGE, _FOREST_STAGE = 16, 4
_MAX_LEAF_ROWS = 2**15


def lower_tree_tables(trees: Trees, vector: Tensor, source: CSource) -> HeadCall:
    packer = _Packer(trees, vector)
    bank, max_bits = None, 0
    for first, end in reversed(packer.bank_spans()):
        fields, bits = packer.bank(first, end)
        bank, max_bits = source.struct("aar_tree_bank", "tree_bank", **fields, next=bank), max(max_bits, bits)
    source.use("aar_trees")
    classes = trees.score_count
    params = source.struct(
        "aar_trees_params", "trees", classes=classes, multi_label=trees.multi_label, biases=trees.biases, bank=bank
    )
    return HeadCall("aar_trees", params, 4 * classes + (2 << max_bits))


class _Packer:
    def __init__(self, trees: Trees, vector: Tensor) -> None:
        self._trees = trees
        self._planner = ColumnPlanner(trees, vector)
        self._layout = TreeLayout(trees)
        self._is_forest = trees.values.shape[1] > 1
        self._is_leaf = trees.is_leaf
        self._ranges = _leaf_ranges(trees)
        self._order, self._stages = self._schedule()
        self._turns = np.argsort(self._order)[trees.tree_of]  # for each node, when its tree is walked
        if self._is_forest:
            self._rows, self._row_of = np.unique(trees.values, axis=0, return_inverse=True)

    def bank_spans(self) -> list[tuple[int, int]]:
        """Each bank takes as many of the next trees as it can."""
        spans, first, count = [], 0, len(self._order)
        while first < count:
            end = count
            if not self._fits(first, end):
                end = first + 1 + bisect_left(range(first + 2, count), True, key=lambda e: not self._fits(first, e))
            spans.append((first, end))
            first = end
        return spans

    def bank(self, first: int, end: int) -> tuple[dict[str, Field], int]:
        """The fields of an aar_tree_bank, and its key index bits."""
        splits, leaves = self._nodes(first, end)
        columns = self._planner.plan(splits)
        leaf_rows, leaf_words = self._leaf_words(leaves)
        tests = columns.tests(self._layout.exits_right[splits])
        code = self._layout.code(self._order[first:end], splits, tests, leaves, leaf_words)
        fields: dict[str, Field] = {"columns": columns.fields, "code": code, "leaf_rows": leaf_rows}
        return fields | self._stage_fields(first, end), columns.bits

    def _schedule(self) -> tuple[Array, Array]:
        """The order of the trees, and the stage of each in that order: by stage, and within one by class."""
        targets = self._trees.targets
        ranks = np.empty(len(targets), np.int64)
        for target in np.unique(targets):
            ranks[targets == target] = np.arange(np.count_nonzero(targets == target))
        stages = ranks // (_FOREST_STAGE if self._is_forest else _BOOSTED_STAGE)
        order = np.lexsort((targets, stages))
        return order, stages[order]

    def _nodes(self, first: int, end: int) -> tuple[Array, Array]:
        inside = (self._turns >= first) & (self._turns < end)
        return np.flatnonzero(inside & ~self._is_leaf), np.flatnonzero(inside & self._is_leaf)

    def _fits(self, first: int, end: int) -> bool:
        splits, leaves = self._nodes(first, end)
        too_many_rows = self._is_forest and len(np.unique(self._row_of[leaves])) > _MAX_LEAF_ROWS
        return not too_many_rows and self._planner.fits(splits)

    def _leaf_words(self, leaves: Array) -> tuple[Array | None, Array]:
        if not self._is_forest:
            return None, self._trees.values[leaves, 0] - (MAX_LEAF_VALUE + 1)
        used, rows = np.unique(self._row_of[leaves], return_inverse=True)
        return self._rows[used], ~rows

    def _stage_fields(self, first: int, end: int) -> dict[str, Field]:
        stages = self._stages[first:end] - self._stages[first]
        counts = np.zeros((stages[-1] + 1, self._trees.score_count), np.uint8)
        np.add.at(counts, (stages, self._trees.targets[self._order[first:end]]), 1)
        added = np.cumsum(self._ranges[self._order], axis=0)
        still_to_add = added[-1] - added[first + np.cumsum(counts.sum(axis=1, dtype=np.int64)) - 1]
        return {"stages": len(counts), "tree_counts": counts, "still_to_add": still_to_add.astype(np.int32)}


def _leaf_ranges(trees: Trees) -> Array:
    """The least and most that each tree adds to each score: [trees, classes, 2]."""
    leaves = np.flatnonzero(trees.is_leaf)
    values, starts = trees.values[leaves], np.searchsorted(leaves, trees.roots)
    ranges = np.zeros((len(trees.roots), trees.score_count, 2), np.int64)
    scores = trees.targets[:, None] + np.arange(values.shape[1])
    extremes = np.stack([np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)], axis=-1)
    ranges[np.arange(len(ranges))[:, None], scores] = extremes
    return ranges
