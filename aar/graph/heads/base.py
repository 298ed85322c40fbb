"""What a head is, and the simplest one."""

from typing import Literal

import numpy as np

from aar.arrays import Array
from aar.io.record import Record

# Scores that are log odds count in 1/NAT of a natural logarithm.
NAT = 256


class Head(Record):
    """A classifier's constants, and its exact arithmetic."""

    @property
    def score_dtype(self) -> Literal["int32", "float32"]:
        return "int32"

    @property
    def score_count(self) -> int:
        raise NotImplementedError

    def decide(self, vectors: Array) -> tuple[Array, Array]:
        """Map stored vectors, [n, length], to scores, [n, score_count], and int32 labels, [n]."""
        raise NotImplementedError


class Largest(Head):
    """For a graph that ends in class scores: the first of the largest wins."""

    @property
    def score_count(self) -> int:
        return 0

    def decide(self, vectors: Array) -> tuple[Array, Array]:
        return np.empty((len(vectors), 0), np.int32), label_of(vectors, multi_label=False)


def label_of(scores: Array, multi_label: bool) -> Array:
    """The first class with the largest score, or a mask of the classes whose score is positive."""
    labels: Array = (scores > 0) @ (1 << np.arange(scores.shape[1])) if multi_label else scores.argmax(axis=1)
    return labels.astype(np.int32)


def memberships(labels: Array, classes: int, multi_label: bool) -> Array:
    """Which classes each label names: bool [n, classes]."""
    column, every = np.asarray(labels, np.int64)[:, None], np.arange(classes)
    members: Array = (column >> every) & 1 == 1 if multi_label else column == every
    return members
