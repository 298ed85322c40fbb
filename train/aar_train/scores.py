"""A fit's predictions for what tests it, and the scores of all folds together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from aar.arrays import Array
from aar.dataset.recording import changes
from aar.graph.decisions import Decisions
from aar.graph.heads.base import memberships
from aar.graph.model import Answers, Model
from aar.scoring import scores as by_time
from aar.scoring.f1 import f1, macro_f1
from aar.scoring.predictions import Predictions, gathered
from aar.scoring.tally import Tally
from aar.windows import Timeline, Windows
from aar_train.batches import apply, batches
from aar_train.fit import Fit
from aar_train.task import Task


@dataclass(frozen=True)
class FoldPredictions:
    """Labels for one fold's test windows, each alone; and if it tests whole animals, for their whole recordings."""

    indices: Array
    float_labels: Array
    int8_labels: Array
    margins: Array | None = None  # [windows, classes]: larger where the float model is surer of the class
    rows: Array | None = None  # of `Windows.whole`
    float_decisions: Decisions | None = None
    int8_decisions: Decisions | None = None


def predict(fit: Fit, task: Task) -> FoldPredictions:
    """Run both models on what the fold tests."""
    windows, test, one_graph = task.windows, task.fold.test, fit.int8_model.graph is fit.float_model.graph
    answers = [fit.float_model.run(batch) for batch in batches(windows.samples, test)]
    float_labels = np.concatenate([answer.labels for answer in answers])
    int8_labels = float_labels if one_graph else apply(lambda x: fit.int8_model.run(x).labels, windows.samples, test)
    margins = np.concatenate([_margins(answer, windows.multi_label) for answer in answers])
    alone = FoldPredictions(test, float_labels, int8_labels, margins)
    if np.isin(windows.animal[test], windows.animal[task.fold.train]).any():
        return alone
    rows = np.flatnonzero(np.isin(windows.whole.animal, windows.animal[test]))
    decisions = decide(fit.float_model, windows.whole, rows)
    int8_decisions = decisions if one_graph else decide(fit.int8_model, windows.whole, rows)
    return replace(alone, rows=rows, float_decisions=decisions, int8_decisions=int8_decisions)


def decide(model: Model, whole: Timeline, rows: Array, read: Callable[[slice], Array] | None = None) -> Decisions:
    """Follow these rows as a collar would. A row that is left out is a gap. `read` gives other samples for them."""
    stretches = np.split(rows, np.flatnonzero(changes(rows - np.arange(len(rows))) | changes(whole.animal[rows]))[1:])
    slices = (slice(stretch[0], stretch[-1] + 1) for stretch in stretches)  # so that mapped samples are not copied
    return gathered([model.decide(read(part) if read else whole.samples[part], whole.starts[part]) for part in slices])


def held_out(windows: Windows, folds: Sequence[FoldPredictions], int8: bool = False) -> Predictions | None:
    """The folds' decisions on whole recordings, beside the labels. None if the folds share animals."""
    parts = [(fold.rows, fold.int8_decisions if int8 else fold.float_decisions) for fold in folds]
    whole = [(rows, decisions) for rows, decisions in parts if rows is not None and decisions]
    calibrated = any(decisions.confidence.any() for _, decisions in whole)
    return Predictions.of(windows, whole, calibrated) if whole and len(whole) == len(folds) else None


def score(windows: Windows, folds: Sequence[FoldPredictions], predictions: Predictions | None = None) -> dict[str, Any]:
    """By labelled time, and of single windows as `per_window`. Folds that share animals have only the latter.

    `predictions` takes the place of `held_out(windows, folds)`.
    """
    alone = window_scores(windows, folds)
    scores = alone | {"per_window": {key: alone[key] for key in ("macro_f1", "macro_f1_int8", "f1", "animals")}}
    if (predictions := predictions or held_out(windows, folds)) and (int8 := held_out(windows, folds, int8=True)):
        measured = by_time.score(predictions)
        animals = {name: own.macro_f1 for name, own in measured.by_animal.items()}
        scores |= measured.model_dump(mode="json") | {"macro_f1_int8": Tally.of(int8).macro_f1, "animals": animals}
    return scores


def _margins(answers: Answers, multi_label: bool) -> Array:
    """Each class's own score where several can hold at once, or else its lead over the best of the others."""
    if multi_label:
        return answers.scores
    scores = (answers.scores if answers.scores.size else answers.vectors).astype(np.float64)
    second, best = np.sort(scores)[:, -2:, None].swapaxes(0, 1)
    return np.asarray(scores - np.where(scores == best, second, best))


def window_scores(windows: Windows, folds: Sequence[FoldPredictions]) -> dict[str, Any]:
    """Of the test windows, pooled, as papers give them. A class that no test window has is left out of every mean."""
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
