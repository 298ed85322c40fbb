"""A trial's scores as tidy rows. They count single windows, as papers do, but for two of whole recordings."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from aar.arrays import Array
from aar.graph.heads.base import memberships
from aar.scoring.tally import MINUTES_A_DAY, Tally
from aar.windows import Windows
from aar_train.scores import FoldPredictions, held_out, window_scores


class Score(NamedTuple):
    """With no animal it is pooled over them, and with no behaviour it is of them all."""

    animal: str | None
    behaviour: str | None
    metric: str
    value: float | None


class Confusion(NamedTuple):
    truth: str
    predicted: str
    windows: int


def scores(windows: Windows, folds: Sequence[FoldPredictions]) -> Iterator[Score]:
    """A behaviour that no test window has gets no score, but for the minutes that are wrongly given to it."""
    pooled = window_scores(windows, folds)
    truth, predicted, animal = _outcomes(windows, folds)
    for metric in "test_windows", "macro_f1", "macro_f1_int8", "balanced_accuracy":
        yield Score(None, None, metric, pooled[metric])
    areas = [area for area in pooled["auc"].values() if area is not None]
    yield Score(None, None, "auc", float(np.mean(areas)) if areas else None)
    for name, macro_f1 in pooled["animals"].items():
        yield Score(name, None, "macro_f1", macro_f1)
    for index in np.flatnonzero(truth.any(axis=0)):
        name, right = windows.classes[index], (truth[:, index] & predicted[:, index]).sum()
        yield Score(None, name, "precision", right / max(predicted[:, index].sum(), 1))
        yield Score(None, name, "recall", right / truth[:, index].sum())
        yield Score(None, name, "f1", pooled["f1"][name])
        yield Score(None, name, "auc", pooled["auc"][name])
    yield from _minutes(windows, truth, predicted, animal)
    if whole := held_out(windows, folds):
        tally = Tally.of(whole)
        yield Score(None, None, "macro_f1_by_time", tally.macro_f1)
        yield Score(None, None, "bouts_over_true_bouts", float(tally.measures["bouts_over_true_bouts"]))
        for index, own in zip(np.flatnonzero(tally.tested), tally.measures_of_each["macro_f1"], strict=True):
            yield Score(windows.animals[index], None, "macro_f1_by_time", own)


def confusion(windows: Windows, folds: Sequence[FoldPredictions]) -> Iterator[Confusion]:
    """Every cell of the matrix. Where behaviours hold at once, each has its own two by two."""
    truth, predicted, _ = _outcomes(windows, folds)
    matrices = [(windows.classes, truth, predicted)]
    if windows.multi_label:
        matrices = [
            ((name, f"not {name}"), np.c_[holds, ~holds], np.c_[given, ~given])
            for name, holds, given in zip(windows.classes, truth.T, predicted.T, strict=True)
        ]
    for names, rows, columns in matrices:
        for (row, column), count in np.ndenumerate(rows.T.astype(np.float64) @ columns):
            yield Confusion(names[row], names[column], int(count))


def _minutes(windows: Windows, truth: Array, predicted: Array, animal: Array) -> Iterator[Score]:
    """The error in a day that had each behaviour in the shares of an animal's test windows."""
    animals = np.unique(animal)
    errors = MINUTES_A_DAY * np.array(
        [predicted[animal == i].mean(axis=0) - truth[animal == i].mean(axis=0) for i in animals]
    )
    yield Score(None, None, "minutes_error", np.abs(errors).mean())
    for name, error in zip(windows.classes, errors.T, strict=True):
        yield Score(None, name, "minutes_error", np.abs(error).mean())
        yield Score(None, name, "minutes_bias", error.mean())
        yield from (Score(windows.animals[i], name, "minutes_bias", own) for i, own in zip(animals, error, strict=True))


def _outcomes(windows: Windows, folds: Sequence[FoldPredictions]) -> tuple[Array, Array, Array]:
    """What holds and what was predicted, each bool [test windows, classes], and each window's animal."""
    indices = np.concatenate([fold.indices for fold in folds])
    truth, predicted = (
        memberships(labels, len(windows.classes), windows.multi_label)
        for labels in (windows.labels[indices], np.concatenate([fold.float_labels for fold in folds]))
    )
    return truth, predicted, windows.animal[indices]
