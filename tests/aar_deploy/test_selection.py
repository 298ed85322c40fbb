from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.metrics import f1_score

from aar.errors import AarError
from aar_deploy.candidates import list_candidates
from aar_deploy.selection import select
from aar_deploy.tally import Tally, uncertainty
from aar_deploy.trial import CandidateTrial
from aar_deploy.validation import plan_validation
from aar_train.model_labels import marked
from tests.support.herds import easy_windows, only

HERD = easy_windows(animals=6, each=40, steps=5, channels=1)
PLAN = plan_validation(HERD, 0)
OUTER, INNER = PLAN.folds(HERD, 0)


def trial(accuracy, days, seed=0):
    """A candidate that is right with this chance, which may differ between animals."""
    random = np.random.default_rng(seed)

    def tally(test):
        wrong = random.random(len(test)) >= np.broadcast_to(accuracy, 6)[HERD.animal[test]]
        return Tally.of(HERD, test, (HERD.labels[test] + wrong) % 3)

    held_out, cost = tally(np.arange(len(HERD))), SimpleNamespace(battery=SimpleNamespace(days=days), cycles=1)
    return CandidateTrial(None, cost, held_out, held_out, [tally(fold.test) for fold in INNER], 0)


def test_a_tally_scores_as_scikit_learn_does():
    predicted = np.random.default_rng(0).integers(3, size=len(HERD))
    tally, others = Tally.of(HERD, np.arange(len(HERD)), predicted), HERD.animal != 2
    assert tally.macro_f1 == pytest.approx(f1_score(HERD.labels, predicted, average="macro"))
    assert tally.without_each[2] == pytest.approx(f1_score(HERD.labels[others], predicted[others], average="macro"))


def test_the_jackknife_of_a_mean_is_students_interval():
    values = np.array([1.0, 2, 4, 9])
    assert uncertainty((values.sum() - values) / 3, 0.975) == pytest.approx(3.182 * values.std(ddof=1) / 2, rel=1e-3)


def test_the_longest_lived_of_those_that_accuracy_cannot_separate_is_chosen():
    best, close, poor = trial(1, 100), trial([1, 1, 1, 1, 1, 0.95], 500), trial(0.9, 900)
    selection = select([best, close, poor], PLAN, HERD.animals)
    assert close.held_out.macro_f1 < 0.995
    assert selection.chosen is close
    assert len(selection.tied) == 2


def test_failing_on_one_animal_is_never_a_tie():
    best, erratic = trial(1, 100), trial([1, 1, 1, 1, 1, 0.3], 500)
    assert select([best, erratic], PLAN, HERD.animals).chosen is best


def test_choosing_among_many_equal_candidates_does_not_inflate_the_score():
    selections = [select([trial(0.6, 100, (k, i)) for i in range(30)], PLAN, HERD.animals) for k in range(8)]
    assert np.mean([one.chosen.held_out.macro_f1 for one in selections]) > 0.62
    assert np.mean([one.held_out.macro_f1 for one in selections]) == pytest.approx(0.6, abs=0.012)


def test_a_groups_own_results_have_no_say_in_what_is_chosen_for_it():
    first = np.isin(HERD.animals, PLAN.groups[0])
    steady, specialist = trial(0.9, 100), trial(np.where(first, 0.1, 1), 100)
    selection = select([steady, specialist], PLAN, HERD.animals)
    assert selection.chosen is steady
    assert selection.for_groups[0] is specialist


def test_outer_folds_test_on_one_group_and_inner_folds_train_on_it_alone():
    assert sorted(name for group in PLAN.groups for name in group) == list(HERD.animals)
    for group, outer, inner in zip(PLAN.groups, OUTER, INNER, strict=True):
        members = np.flatnonzero(np.isin(np.array(HERD.animals)[HERD.animal], group))
        np.testing.assert_array_equal(outer.test, members)
        np.testing.assert_array_equal(np.union1d(inner.train, inner.validation), members)
        np.testing.assert_array_equal(np.union1d(outer.train, outer.validation), inner.test)


def test_model_labelled_windows_are_never_tested_and_never_train_for_their_own_animal():
    herd = replace(HERD, animals=(*HERD.animals[:5], marked(HERD.animals[0])))
    outer, inner = plan_validation(herd, 0).folds(herd, 0)
    for fold in outer + inner:
        assert 5 not in herd.animal[fold.test]
        assert (5 in herd.animal[fold.train]) == (0 not in herd.animal[fold.test])


@pytest.mark.parametrize(("animals", "scheme", "folds"), [(1, "same-animal", 5), (2, "held-out", 2), (3, "nested", 3)])
def test_a_choice_takes_three_animals(animals, scheme, folds):
    herd = easy_windows(animals)
    plan = plan_validation(herd, 0)
    assert (plan.scheme, len(plan.folds(herd, 0)[0])) == (scheme, folds)


def test_an_animal_of_one_behaviour_among_three_is_scored_without_a_choice():
    herd = easy_windows(3)
    assert plan_validation(only(herd, (herd.animal > 0) | (herd.labels == 0)), 0).scheme == "held-out"


def test_candidates_cover_models_lower_rates_and_the_accelerometer_alone():
    names = [candidate.name for candidate in list_candidates(easy_windows(steps=50))]
    assert names[:4] == ["collar-10hz-6ch", "collar-10hz-3ch", "collar-5hz-3ch", "a-10hz-3ch"]
    assert "hcnn-10hz-6ch" not in names
    assert {one.model for one in list_candidates(replace(HERD, multi_label=True))} == {"act4behav"}
    assert [one.name for one in list_candidates(easy_windows(steps=50), ("d-5hz-3ch",))] == ["d-5hz-3ch"]
    with pytest.raises(AarError, match="cannot try b-50hz-6ch"):
        list_candidates(easy_windows(), ("b-50hz-6ch",))
