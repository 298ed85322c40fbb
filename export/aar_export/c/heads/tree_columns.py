"""Numbers a bank's splits as 15-bit tests on columns: see kernels/aar_tree_keys.h."""

from dataclasses import dataclass

import numpy as np

from aar.arrays import Array
from aar.errors import ModelError
from aar.graph.core import Tensor
from aar.graph.heads import Trees
from aar_export.c.source import Field

TEST_BITS = 15
MIN_BITS, MAX_BITS = 7, 12  # of a key index: from 64 columns of 256 edges to 2,048 columns of 8

_NAN_AS_ZERO, _ZERO_AS_NAN_FLAG, _CATEGORY_SET = 2, 4, 7
_MAX_LENGTH = 2**16


@dataclass(frozen=True)
class TreeColumns:
    fields: dict[str, Field]  # of aar_tree_columns
    bits: int
    keys: Array  # for each split, the index of its column's even key
    ranks: Array  # for each split, its edge's place in its column

    def tests(self, goes_right: Array) -> Array:
        """For each split, the test that holds for vectors that go right, or left."""
        mirrored = (1 << TEST_BITS - self.bits) - 1 - self.ranks
        tests: Array = np.where(goes_right, self.ranks, mirrored) << self.bits | self.keys + ~goes_right
        return tests


class ColumnPlanner:
    """Splits of one group read the same value under the same rule; a group with many edges takes several columns."""

    def __init__(self, trees: Trees, vector: Tensor) -> None:
        if vector.size > _MAX_LENGTH:
            raise ModelError(f"the trees read {vector.size:,} features, and the limit is {_MAX_LENGTH:,}")
        self._trees, self._vector = trees, vector
        splits = ~trees.is_leaf
        groups = trees.features.astype(np.int64) << 3 | _rules(trees)
        self._group_count = len(np.unique(groups[splits]))
        self._edges = groups << 32 | _ordinals(trees.thresholds) + 2**31
        self._values_are_bins = (
            vector.dtype == "int8"
            and trees.recoding is None
            and len(np.unique(trees.features[splits])) <= 1 << MIN_BITS - 1
            and bool(np.all((trees.thresholds >= -128) & (trees.thresholds < 128)))
        )

    def fits(self, splits: Array) -> bool:
        """Whether one bank should hold `splits`. More columns would hold more, but each costs time in every window."""
        if self._values_are_bins:
            return True
        columns = max(256, 3 * self._group_count // 2)
        return _bits(np.unique(self._edges[splits]) >> 32) <= min(MAX_BITS, (2 * columns - 1).bit_length())

    def plan(self, splits: Array) -> TreeColumns:
        if self._values_are_bins or not len(splits):
            features, columns = np.unique(self._trees.features[splits], return_inverse=True)
            ranks = np.floor(self._trees.thresholds[splits]).astype(np.int64) + 128
            return TreeColumns(self._fields(MIN_BITS, features), MIN_BITS, 2 * columns, ranks)
        edges, edge_of = np.unique(self._edges[splits], return_inverse=True)
        groups = edges >> 32
        bits = _bits(groups)
        if bits > MAX_BITS:
            raise ModelError("one tree has too many different splits for the device's tables; use fewer leaves")
        ranks = (np.arange(len(edges)) - np.searchsorted(groups, groups)) % (1 << TEST_BITS - bits)
        columns = np.cumsum(ranks == 0) - 1
        ordinals = ((edges & 0xFFFFFFFF) - 2**31).astype(np.int32)
        fields = self._binned_fields(bits, groups[ranks == 0], np.split(ordinals, np.flatnonzero(ranks == 0)[1:]))
        return TreeColumns(fields, bits, 2 * columns[edge_of], ranks[edge_of])

    def _binned_fields(self, bits: int, groups: Array, edges: list[Array]) -> dict[str, Field]:
        length, recoding = self._trees.length, self._trees.recoding
        counts = np.array([len(column) for column in edges])
        layouts = counts << 7 | np.log2(counts).astype(np.int64) << 3 | groups & 7
        features = (groups >> 3) % length
        for column in np.flatnonzero(groups & 7 == _CATEGORY_SET):
            assert recoding is not None
            index = (groups[column] >> 3) - 2 * length
            words = recoding.set_words[recoding.set_starts[index] : recoding.set_starts[index + 1]]
            features[column] = recoding.set_features[index]
            edges[column] = np.insert(words.view(np.int32), 0, len(words))
        return self._fields(bits, features) | {"layouts": layouts.astype(np.uint16), "edges": np.concatenate(edges)}

    def _fields(self, bits: int, features: Array) -> dict[str, Field]:
        element = element_type(self._vector)
        return {"element": element, "bits": bits, "count": len(features), "features": features.astype(np.uint16)}


def element_type(vector: Tensor) -> str:
    return f"AAR_ELEMENT_{vector.dtype.upper()}"


def _rules(trees: Trees) -> Array:
    """A feature whose splits all treat NaN as zero needs one group; any other, one for each side that NaN takes."""
    sides = trees.nan_right.astype(np.int64)
    unlike_zero = trees.features[(trees.nan_right != (trees.thresholds < 0)) & ~trees.is_leaf]
    return np.select(
        [trees.features >= 2 * trees.length, trees.features >= trees.length, np.isin(trees.features, unlike_zero)],
        [_CATEGORY_SET, sides | _ZERO_AS_NAN_FLAG, sides],
        _NAN_AS_ZERO,
    )


def _ordinals(values: Array) -> Array:
    magnitudes = np.abs(values).view(np.int32).astype(np.int64)
    return np.where(values < 0, -magnitudes, magnitudes)


def _bits(groups: Array) -> int:
    """The fewest key index bits that hold edges of these groups, or one more than the limit."""
    counts = np.unique(groups, return_counts=True)[1]
    for bits in range(MIN_BITS, MAX_BITS + 1):
        if 2 * np.ceil(counts / (1 << TEST_BITS - bits)).sum() <= 1 << bits:
            return bits
    return MAX_BITS + 1
