"""Predictions counted animal by animal, and the scores and errors that follow from the counts."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import t as student

from aar.arrays import Array
from aar.graph.heads.base import memberships
from aar.windows import Windows


@dataclass(frozen=True)
class Tally:
    """A confusion matrix for each animal, truth by answer, with a last row and column of totals."""

    counts: Array  # int64 [animals, classes + 1, classes + 1]

    @classmethod
    def of(cls, windows: Windows, indices: Array, answers: Array) -> "Tally":
        truth, predicted = (
            np.c_[memberships(labels, len(windows.classes), windows.multi_label), np.ones(len(labels))]
            for labels in (windows.labels[indices], answers)
        )
        own = (windows.animal[indices] == animal for animal in range(len(windows.animals)))
        return cls(np.array([truth[rows].T @ predicted[rows] for rows in own], np.int64))

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.counts + other.counts)

    def only(self, animals: Array) -> "Tally":
        """`animals` is bool."""
        return Tally(self.counts * animals[:, None, None])

    @property
    def pooled(self) -> Array:
        return np.asarray(self.counts.sum(axis=0))

    @property
    def tested(self) -> Array:
        """Bool [animals]."""
        return np.asarray(self.counts[:, -1, -1] > 0)

    @property
    def macro_f1(self) -> float:
        return float(macro_f1(self.pooled))

    @property
    def without_each(self) -> Array:
        """Macro F1 with each tested animal left out in turn."""
        return macro_f1(self.pooled - self.counts[self.tested])


def f1(matrices: Array) -> Array:
    """Of each class."""
    hits = np.diagonal(matrices, axis1=-2, axis2=-1)[..., :-1]
    return np.asarray(2 * hits / np.maximum(matrices[..., :-1, -1] + matrices[..., -1, :-1], 1))


def macro_f1(matrices: Array) -> Array:
    """The mean over the classes that some window has."""
    present = matrices[..., :-1, -1] > 0
    return np.asarray((f1(matrices) * present).sum(axis=-1) / np.maximum(present.sum(axis=-1), 1))


def uncertainty(without_each: Array, quantile: float) -> float:
    """The jackknife's standard error over animals, times Student's t. One animal tells nothing of it."""
    others = len(without_each) - 1
    return float(student.ppf(quantile, others) * np.sqrt(others * without_each.var())) if others else np.inf
