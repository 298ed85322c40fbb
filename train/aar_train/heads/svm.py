"""Paper 2's support vector machine: the radial basis kernel, with C = 1."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from sklearn.svm import SVC

from aar.arrays import Array
from aar.errors import ModelError
from aar.graph.heads import Svm
from aar_train.heads.task import DEFAULT_BYTES, FittedHead, HeadTask

MAX_EXAMPLES = 20_000  # fitting takes time that grows with their square
MAX_POINTS = 4096


class _Decision(NamedTuple):
    votes: tuple[int, int]
    weights: Array  # one for each example, mostly 0
    bias: float


def fit_svm(task: HeadTask) -> FittedHead:
    if task.train.vectors.dtype != np.float32 or not np.isfinite(task.train.vectors).all():
        raise ModelError("an SVM needs float32 features that are all finite; for a network's vector, use another head")
    order = task.fair_order(at_least=1)[:MAX_EXAMPLES]
    vectors, members = task.train.vectors[order], task.members[order]
    gamma = 1 / (task.length * (vectors.var(dtype=np.float64) or 1))  # scikit-learn's "scale"
    decisions = [_decide(vectors, members, votes, gamma) for votes in _contests(task)]
    weights = np.stack([decision.weights for decision in decisions], axis=1)
    supports = np.flatnonzero(weights.any(axis=1)) if weights.any() else np.arange(1)
    head = Svm(
        points=vectors[supports],
        weights=weights[supports].astype(np.float32),
        biases=np.array([decision.bias for decision in decisions], np.float32),
        factor=float(np.float32(-gamma / np.log(2))),
        votes=np.array([decision.votes for decision in decisions], np.int16),
        classes=task.classes,
        multi_label=task.multi_label,
    )
    return FittedHead(head.thinned(min(MAX_POINTS, DEFAULT_BYTES // (4 * (task.length + len(decisions))))))


def _contests(task: HeadTask) -> list[tuple[int, int]]:
    """Every pair of classes, or each class against the rest, which is -1."""
    if task.multi_label or len(task.present) < 2:
        return [(label, -1) for label in range(task.classes)]
    return list(combinations(task.present.tolist(), 2))


def _decide(vectors: Array, members: Array, votes: tuple[int, int], gamma: float) -> _Decision:
    first, second = votes
    rows = np.arange(len(vectors)) if second < 0 else np.flatnonzero(members[:, first] | members[:, second])
    holds, weights = members[rows, first], np.zeros(len(vectors))
    if holds.all() or not holds.any():
        return _Decision(votes, weights, float(holds[0]))
    machine = SVC(C=1.0, kernel="rbf", gamma=gamma).fit(vectors[rows], holds)
    weights[rows[machine.support_]] = machine.dual_coef_[0]
    return _Decision(votes, weights, machine.intercept_[0])
