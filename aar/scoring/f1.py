"""F1 of predictions. `truth` and `predicted` are bool [windows, classes]."""

import numpy as np

from aar.arrays import Array


def f1_of(hits: Array, true: Array, predicted: Array) -> Array:
    """From how much was predicted rightly, was labelled and was predicted, in windows or seconds."""
    return np.asarray(2 * hits / np.where(true + predicted > 0, true + predicted, 1))


def f1(truth: Array, predicted: Array) -> Array:
    """Of each class."""
    return f1_of((truth & predicted).sum(axis=0), truth.sum(axis=0), predicted.sum(axis=0))


def macro_f1(truth: Array, predicted: Array) -> float | None:
    """The mean over the classes that some window has."""
    present = truth.any(axis=0)
    return float(f1(truth, predicted)[present].mean()) if present.any() else None
