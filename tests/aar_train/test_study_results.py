from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as sk

from aar_train.scores import FoldPredictions
from aar_train.study import metrics
from aar_train.study.statistics import compare
from tests.support.herds import easy_windows


def guesses(windows, kinds):
    """One fold for each animal, right about half the time."""
    rng = np.random.default_rng(1)
    predicted = np.where(rng.random(len(windows)) < 0.4, windows.labels, rng.integers(kinds, size=len(windows)))
    margins = rng.normal(size=(len(windows), len(windows.classes)))
    folds = [np.flatnonzero(windows.animal == i) for i in range(len(windows.animals))]
    return (
        predicted,
        margins,
        [FoldPredictions(test, predicted[test], predicted[test], margins[test]) for test in folds],
    )


def scored(windows, folds):
    return {(row.animal, row.behaviour, row.metric): row.value for row in metrics.scores(windows, folds)}


def test_metrics_agree_with_scikit_learn():
    windows = easy_windows(classes=4)
    predicted, margins, folds = guesses(windows, 3)  # the last class is never predicted
    ours, truth = scored(windows, folds), windows.labels
    assert ours[None, None, "macro_f1"] == pytest.approx(sk.f1_score(truth, predicted, average="macro"))
    assert ours[None, None, "balanced_accuracy"] == pytest.approx(sk.balanced_accuracy_score(truth, predicted))
    theirs = sk.precision_recall_fscore_support(truth, predicted, zero_division=0)
    for metric, values in zip(("precision", "recall", "f1"), theirs, strict=False):
        assert [ours[None, name, metric] for name in windows.classes] == pytest.approx(values)
    for name, fold in zip(windows.animals, folds, strict=True):
        expected = sk.f1_score(truth[fold.indices], predicted[fold.indices], average="macro")
        assert ours[name, None, "macro_f1"] == pytest.approx(expected)
    areas = [sk.roc_auc_score(np.eye(4)[truth[fold.indices]], margins[fold.indices]) for fold in folds]
    assert ours[None, None, "auc"] == pytest.approx(np.mean(areas))
    assert [cell.windows for cell in metrics.confusion(windows, folds)] == list(
        sk.confusion_matrix(truth, predicted).flat
    )


def test_multi_label_metrics_agree_with_scikit_learn():
    windows = replace(easy_windows(classes=4), classes=("lying", "chewing"), multi_label=True)
    predicted, _, folds = guesses(windows, 4)
    truth, predicted = (np.c_[masks & 1, masks >> 1] for masks in (windows.labels, predicted))
    ours = scored(windows, folds)
    assert ours[None, None, "macro_f1"] == pytest.approx(sk.f1_score(truth, predicted, average="macro"))
    assert ours[None, "chewing", "precision"] == pytest.approx(sk.precision_score(truth[:, 1], predicted[:, 1]))
    cells = {(cell.truth, cell.predicted): cell.windows for cell in metrics.confusion(windows, folds)}
    names = ("not lying", "lying")
    assert [[cells[a, b] for b in names] for a in names] == sk.multilabel_confusion_matrix(truth, predicted)[0].tolist()


def test_errors_in_minutes_cancel_within_an_animal_and_not_between_animals():
    windows = easy_windows(animals=2, each=12, classes=2)
    predicted = windows.labels.copy()
    predicted[[0, 1, 2, 12]] = 1, 1, 1, 0  # the first goat loses 2 of its 24 windows of behaviour 0
    predicted[[36, 37, 38, 39]] = 0  # the second gains 4
    ours = scored(windows, [FoldPredictions(np.arange(48), predicted, predicted, np.zeros((48, 2)))])
    assert [ours[goat, "behaviour 0", "minutes_bias"] for goat in windows.animals] == pytest.approx([-120, 240])
    assert (ours[None, "behaviour 0", "minutes_bias"], ours[None, "behaviour 0", "minutes_error"]) == pytest.approx(
        (60, 180)
    )


def herd_scores(effects, animals=9, between=0.1, seeds=1, seed=0):
    rng = np.random.default_rng(seed)
    return 0.7 + rng.normal(0, between, (animals, 1)) + effects + rng.normal(0, 0.02, (seeds, animals, len(effects)))


def test_two_models_compare_as_in_the_paired_t_test():
    scores = herd_scores([0.03, 0])
    (pair,) = compare("ab", scores).pairs
    paired = stats.ttest_rel(*scores[0].T)
    assert (pair.low, pair.high, pair.p) == pytest.approx((*paired.confidence_interval(), paired.pvalue), rel=2e-3)
    assert pair.d_z == pytest.approx(paired.statistic / np.sqrt(9))


@pytest.mark.parametrize("between", [0.03, 0.3])
def test_intervals_are_tukeys_for_a_block_design(between):
    table = herd_scores([0.05, 0.04, 0.01, 0], animals=11, between=between)[0]
    residuals = table - table.mean(axis=0) - table.mean(axis=1, keepdims=True) + table.mean()
    variance = np.square(residuals).sum() / 30
    comparison = compare("abcd", table[None])
    reach = 3.845 * np.sqrt(variance / 11)  # the studentised range of 4 means with 30 degrees of freedom
    assert [pair.high - pair.difference for pair in comparison.pairs] == pytest.approx([reach] * 6, rel=1e-3)
    assert all((pair.p < 0.05) == (pair.low > 0 or pair.high < 0) for pair in comparison.pairs)
    assert comparison.animal_sd**2 == pytest.approx(table.mean(axis=1).var(ddof=1) - variance / 4, rel=1e-2)
    assert list(comparison.means.values()) == pytest.approx(table.mean(axis=0))


def test_seeds_are_averaged_and_also_judged_alone():
    scores = herd_scores([0.2, 0, 0], seeds=3)
    scores[2, :, 0] -= 0.2
    comparison = compare("abc", scores)
    assert comparison.animals == 9
    assert [pair.seeds_apart for pair in comparison.pairs] == [2, 2, 0]


def test_animals_that_do_not_differ_still_give_intervals():
    scores = herd_scores([0.1, 0, 0])
    comparison = compare("abc", scores - scores.mean(axis=2, keepdims=True))
    assert comparison.animal_sd < 1e-3
    assert 0 < comparison.pairs[0].low < 0.1 < comparison.pairs[0].high


@pytest.mark.parametrize("scores", [np.ones((1, 5, 2)), herd_scores([0.1, 0], animals=2), herd_scores([0])])
def test_too_little_to_compare_gives_no_statistics(scores):
    assert compare("ab"[: scores.shape[2]], scores) is None
