from dataclasses import replace

import numpy as np
import pytest

from aar.curation.simulate import simulate_herd
from aar.errors import DataError
from aar_train.model_labels import marked
from aar_train.splits import make_folds
from aar_train.study.grid import make_study
from aar_train.study.study import plan
from tests.support.herds import easy_windows, only

# The fourth is the first goat again, and the fifth a goat that nobody watched.
MIXED = replace(easy_windows(animals=5), animals=("Goat 0", "goat 1", "goat 2", marked("goat 0"), marked("goat 9")))


def test_grouped_folds_test_each_animal_once_and_apart_from_training():
    windows = easy_windows(animals=8, each=4)
    folds = make_folds(windows, "grouped", 42)
    assert [set(windows.animal[fold.test]) for fold in folds] == [{0, 3, 6}, {1, 4, 7}, {2, 5}]
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(len(windows)))
    for fold in folds:
        assert set(windows.animal[fold.test]).isdisjoint(windows.animal[np.r_[fold.train, fold.validation]])


@pytest.mark.parametrize("cv", ["holdout", "loso", "grouped", "kfold", "none"])
def test_model_labelled_windows_only_train_and_not_while_their_animal_is_tested(cv):
    for fold in make_folds(MIXED, cv, 42):
        tested, trained = set(MIXED.animal[fold.test]), set(MIXED.animal[fold.train])
        assert (tested | set(MIXED.animal[fold.validation])).isdisjoint({3, 4})
        assert 4 in trained
        assert (3 in trained) == (0 not in tested)


@pytest.mark.parametrize("cv", ["holdout", "loso", "kfold", "none"])
def test_balance_thins_training_and_nothing_else(cv):
    windows = easy_windows(animals=3, each=40)
    uneven = only(windows, (windows.labels != 0) | (np.arange(len(windows)) % 4 == 0))
    for plain, even in zip(*(make_folds(w, cv, 42) for w in (uneven, replace(uneven, balance=True))), strict=True):
        counts = np.bincount(uneven.labels[plain.train])
        assert counts.min() < counts.max()
        assert set(np.bincount(uneven.labels[even.train])) == {counts.min()}
        np.testing.assert_array_equal(np.r_[even.validation, even.test], np.r_[plain.validation, plain.test])


def test_model_labels_alone_are_refused():
    with pytest.raises(DataError, match="every window is model-labelled"):
        make_folds(replace(MIXED, animals=tuple(map(marked, MIXED.animals))), "kfold", 42)


def test_models_and_seeds_share_folds_and_what_the_data_cannot_support_is_noted(tmp_path):
    simulate_herd(herd := tmp_path / "herd.csv", animals=2, minutes=3)
    trials, notes = plan(make_study({"model": ["a", "b"], "window": [4, 900], "seed": [1, 2]}), herd, tmp_path)
    assert len(trials) == 2 * 2 * 2
    assert len({id(trial.split) for trial in trials}) == 1
    assert notes == ["Left out [a, window 900], [b, window 900]: No bout is as long as a window."]
    with pytest.raises(DataError, match="No bout is as long"):
        plan(make_study({"model": "a", "window": 900}), herd, tmp_path)
