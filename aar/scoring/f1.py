"""F1 of predictions. `truth` and `predicted` are bool [windows, classes]."""

import numpy as np

from aar.arrays import Array


def f1(truth: Array, predicted: Array) -> Array:
    """Of each class."""
    return np.asarray(2 * (truth & predicted).sum(axis=0) / np.maximum(truth.sum(axis=0) + predicted.sum(axis=0), 1))


def macro_f1(truth: Array, predicted: Array) -> float | None:
    """The mean over the classes that some window has."""
    present = truth.any(axis=0)
    return float(f1(truth, predicted)[present].mean()) if present.any() else None
