"""Turns a library's trees, with their double thresholds and real leaves, into the `Trees` head."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from aar.arrays import Array
from aar.errors import ModelError
from aar.graph.heads import Trees
from aar.graph.heads.recoding import Recoding
from aar.graph.heads.trees import MAX_LEAF_VALUE, MAX_LEAVES
from aar_train.heads.task import DEFAULT_BYTES, HeadTask

PATIENCE = 50  # rounds without a better validation loss

_MAX_SUM = 2**23  # ONNX adds leaves in float32, which is exact up to twice this
_CERTAIN = 2**30  # the bias of a class that training saw always; negated, never


@dataclass(frozen=True)
class Tree:
    """One tree in the terms of `Trees`, with its root as node 0."""

    target: int
    round: int
    features: Array
    thresholds: Array
    nan_right: Array
    children: Array
    values: Array
    samples: Array


def bins_for(vectors: Array) -> int:
    """Histogram bins a feature. A long vector gets fewer, as every threshold costs the device flash and time."""
    length = vectors.shape[1]
    return 255 if length <= 64 else 127 if length <= 128 else 63 if length <= 256 else 31


def fixed_biases(task: HeadTask) -> Array:
    """Infinite for the classes that need no trees because they hold never or always, else 0."""
    return np.select([task.members.all(axis=0), ~task.members.any(axis=0)], [np.inf, -np.inf], 0.0)


def open_classes(task: HeadTask) -> list[int]:
    """The classes that hold for some training examples and not for others."""
    return [int(label) for label in np.flatnonzero(np.isfinite(fixed_biases(task)))]


def scored_classes(task: HeadTask) -> list[int]:
    """The classes that boosting grows trees for. Of two that exclude each other, the first always scores 0."""
    labels = open_classes(task)
    return labels[1:] if len(labels) == 2 and not task.multi_label else labels


def most_rounds(task: HeadTask) -> int:
    """As many as fit the default size with 64 leaves a tree. Past 512 features, few splits share a threshold."""
    tree_bytes = 320 if task.length <= 512 else 640
    return max(1, DEFAULT_BYTES // tree_bytes // max(1, len(scored_classes(task))))


def join_trees(
    trees: Sequence[Tree], biases: Array, length: int, multi_label: bool, recoding: Recoding | None = None
) -> Trees:
    """Round the leaves to integers on one scale. A bias may be infinite."""
    trees = trees or [_stump()]
    sizes = [len(tree.features) for tree in trees]
    if max(sizes) >= 2 * MAX_LEAVES:
        raise ModelError(f"a tree has {(max(sizes) + 1) // 2:,} leaves, and the limit is {MAX_LEAVES:,}")
    roots = np.cumsum([0, *sizes[:-1]])
    scale = _scale(trees, biases)
    return Trees(
        roots=roots.astype(np.int32),
        targets=np.array([tree.target for tree in trees], np.int32),
        rounds=np.array([tree.round for tree in trees], np.int32),
        features=np.concatenate([tree.features for tree in trees]).astype(np.int32),
        thresholds=_float32_below(np.concatenate([tree.thresholds for tree in trees])),
        nan_right=np.concatenate([tree.nan_right for tree in trees]).astype(bool),
        children=(np.concatenate([tree.children for tree in trees]) + np.repeat(roots, sizes)[:, None]).astype(
            np.int32
        ),
        values=np.rint(np.concatenate([tree.values for tree in trees]) / scale).astype(np.int16),
        samples=np.concatenate([tree.samples for tree in trees]).astype(np.int32),
        biases=np.clip(np.rint(biases / scale), -_CERTAIN, _CERTAIN).astype(np.int32),
        scale=scale,
        length=length,
        multi_label=multi_label,
        recoding=recoding,
    )


def _stump() -> Tree:
    zero = np.zeros(1)
    return Tree(0, 0, zero, zero, zero, np.zeros((1, 2)), np.zeros((1, 1)), zero)


def _scale(trees: Sequence[Tree], biases: Array) -> float:
    """The finest step at which no leaf and no sum overflows."""
    peaks = np.array([np.abs(tree.values).max() for tree in trees])
    sums = np.bincount([tree.target for tree in trees], peaks)
    largest_sum = sums.max() + np.abs(biases[np.isfinite(biases)]).max(initial=0)
    return float(max(peaks.max() / MAX_LEAF_VALUE, largest_sum / _MAX_SUM)) or 1.0


def _float32_below(thresholds: Array) -> Array:
    """The largest float32 at or below each double, which splits all float32 values as the double does."""
    with np.errstate(over="ignore"):
        nearest = thresholds.astype(np.float32)
        return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)
