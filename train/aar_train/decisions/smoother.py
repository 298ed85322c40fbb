"""Fits a hidden Markov model to the order in which the training animals' behaviours follow each other."""

import numpy as np
from scipy.special import softmax

from aar.arrays import Array
from aar.graph.heads.base import NAT
from aar.graph.memory import FLOOR, HiddenMarkov

DELAY = 3
_MIN_PRIOR = 1e-3


def fit_smoother(seconds: Array, starts: Array, evidence: Array) -> HiddenMarkov:
    """`seconds`, [windows, classes], is each class's time in consecutive windows. Unlabelled ones are passed over.

    A head's chances already hold how common it takes each class to be, and the transitions would count that again,
    which smooths a rare behaviour away. So they are divided by its mean chances on some windows' `evidence`.
    """
    classes, labelled = seconds.shape[1], seconds.any(axis=1)
    labels, sequence = seconds[labelled].argmax(axis=1), np.cumsum(starts)[labelled]
    counts, follows = np.zeros((classes, classes)), sequence[1:] == sequence[:-1]
    np.add.at(counts, (labels[:-1][follows], labels[1:][follows]), 1)
    # Half of the changes are shared out evenly, as a new animal may do things in another order.
    changes = counts * (1 - np.eye(classes))
    even = (changes.sum(axis=1, keepdims=True) + 1) / max(classes - 1, 1) * (1 - np.eye(classes))
    counts += (even - changes) / 2 + np.eye(classes)
    prior = softmax(evidence / NAT, axis=1).mean(axis=0) + _MIN_PRIOR
    transitions = NAT * np.log(counts / counts.sum(axis=1, keepdims=True) / prior)
    return HiddenMarkov(DELAY, np.maximum(np.rint(transitions), FLOOR).astype(np.int16))
