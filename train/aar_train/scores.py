"""A fit's predictions for its test windows, and the scores of all folds together."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from aar.arrays import Array
from aar.graph.heads.base import memberships
from aar.graph.model import Answers
from aar.scoring.f1 import f1, macro_f1
from aar.windows import Windows
from aar_train.batches import apply, batches
from aar_train.fit import Fit
from aar_train.task import Task


@dataclass(frozen=True)
class FoldPredictions:
    """One fold's test windows."""

    indices: Array
    float_labels: Array
    int8_labels: Array
    margins: Array | None = None  # [windows, classes]: larger where the float model is surer of the class


def predict(fit: Fit, task: Task) -> FoldPredictions:
    """Run both models on the fold's test windows."""
    samples, test = task.windows.samples, task.fold.test
    answers = [fit.float_model.run(batch) for batch in batches(samples, test)]
    float_labels = int8_labels = np.concatenate([answer.labels for answer in answers])
    if fit.int8_model.graph is not fit.float_model.graph:
        int8_labels = apply(lambda batch: fit.int8_model.run(batch).labels, samples, test)
    margins = np.concatenate([_margins(answer, task.windows.multi_label) for answer in answers])
    return FoldPredictions(test, float_labels, int8_labels, margins)


def _margins(answers: Answers, multi_label: bool) -> Array:
    """Each class's own score where several can hold at once, or else its lead over the best of the others."""
    if multi_label:
        return answers.scores
    scores = (answers.scores if answers.scores.size else answers.vectors).astype(np.float64)
    second, best = np.sort(scores)[:, -2:, None].swapaxes(0, 1)
    return np.asarray(scores - np.where(scores == best, second, best))


def score(windows: Windows, folds: Sequence[FoldPredictions]) -> dict[str, Any]:
    """Scores of the pooled predictions. A class that no test window has is left out of every mean."""
    indices, labels, int8_labels = (
        np.concatenate(parts)
        for parts in zip(*((p.indices, p.float_labels, p.int8_labels) for p in folds), strict=True)
    )
    truth, predicted, animal = (
        _holds(windows, windows.labels[indices]),
        _holds(windows, labels),
        windows.animal[indices],
    )
    present = np.asarray(truth.any(axis=0))
    scores = {
        "test_windows": len(indices),
        "macro_f1": macro_f1(truth, predicted),
        "macro_f1_int8": macro_f1(truth, _holds(windows, int8_labels)),
        "balanced_accuracy": _mean(_balanced_accuracy(windows, truth[:, present], predicted[:, present])),
        "f1": {
            name: float(value) if there else None
            for name, value, there in zip(windows.classes, f1(truth, predicted), present, strict=True)
        },
        "animals": {
            windows.animals[i]: macro_f1(truth[animal == i], predicted[animal == i]) for i in np.unique(animal)
        },
    }
    if folds[0].margins is not None:
        scores["auc"] = {name: _auc(windows, folds, i) for i, name in enumerate(windows.classes)}
    return scores


def _holds(windows: Windows, labels: Array) -> Array:
    """Bool [windows, classes]."""
    return memberships(labels, len(windows.classes), windows.multi_label)


def _balanced_accuracy(windows: Windows, truth: Array, predicted: Array) -> Array:
    """Each class's recall; where each behaviour is a question of its own, the mean of the recall of yes and no."""
    recall = (truth & predicted).sum(axis=0) / truth.sum(axis=0)
    if not windows.multi_label:
        return np.asarray(recall)
    absent = (~truth).sum(axis=0)
    both: Array = np.where(absent, (recall + (~truth & ~predicted).sum(axis=0) / np.maximum(absent, 1)) / 2, recall)
    return both


def _auc(windows: Windows, folds: Sequence[FoldPredictions], behaviour: int) -> float | None:
    """The mean over the folds that have windows with and without the behaviour. Margins compare within a fold only."""
    from sklearn.metrics import roc_auc_score  # slow to load

    areas = []
    for fold in folds:
        truth = _holds(windows, windows.labels[fold.indices])[:, behaviour]
        if fold.margins is not None and truth.any() and not truth.all():
            areas.append(roc_auc_score(truth, fold.margins[:, behaviour]))
    return _mean(np.array(areas))


def _mean(values: Array) -> float | None:
    return float(values.mean()) if len(values) else None
