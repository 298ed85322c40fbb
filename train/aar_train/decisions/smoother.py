"""Fits a hidden Markov model to the order in which the training animals' behaviours follow each other."""

import numpy as np

from aar.arrays import Array
from aar.graph.heads.base import NAT
from aar.graph.memory import FLOOR, HiddenMarkov

DELAY = 3
# Neighbouring windows share their mistakes, which a Markov model takes for fresh evidence. So transitions count more.
_WEIGHT = 1.5


def fit_smoother(seconds: Array, starts: Array) -> HiddenMarkov:
    """`seconds`, [windows, classes], is each class's time in consecutive windows. Unlabelled ones are passed over."""
    classes, labelled = seconds.shape[1], seconds.any(axis=1)
    labels, sequence = seconds[labelled].argmax(axis=1), np.cumsum(starts)[labelled]
    counts, follows = np.zeros((classes, classes)), sequence[1:] == sequence[:-1]
    np.add.at(counts, (labels[:-1][follows], labels[1:][follows]), 1)
    # Half of the changes are shared out evenly, as a new animal may do things in another order.
    changes = counts * (1 - np.eye(classes))
    even = (changes.sum(axis=1, keepdims=True) + 1) / max(classes - 1, 1) * (1 - np.eye(classes))
    counts += (even - changes) / 2 + np.eye(classes)
    transitions = _WEIGHT * NAT * np.log(counts / counts.sum(axis=1, keepdims=True))
    return HiddenMarkov(DELAY, np.maximum(np.rint(transitions), FLOOR).astype(np.int16))
