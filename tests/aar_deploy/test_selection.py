from dataclasses import replace
from itertools import product
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from aar.curation.simulate import simulate_herd
from aar.errors import AarError, ModelError
from aar.scoring.tally import Tally
from aar_deploy.candidates import list_candidates
from aar_deploy.plan import first_windowing
from aar_deploy.request import Request
from aar_deploy.selection import Judge, blind_judges, finalists, options_of, tied
from aar_deploy.sensing import aliasing_notes, sensors_to_try
from aar_deploy.trial import Option
from aar_deploy.validation import plan_validation
from aar_train.model_labels import marked
from tests.support.herds import easy_windows, only

SHELF_DAYS = 3652
HERD = easy_windows(animals=6, each=40, steps=5, channels=1)
PLAN = plan_validation(HERD, 0)
OUTER, INNER = PLAN.folds(HERD, 0)
BLIND = blind_judges(PLAN.groups, HERD.animals)
CANDIDATES = list_candidates(easy_windows(steps=50), 5)
NAMED = {candidate.name: candidate for candidate in CANDIDATES}


def tally(accuracy, test, random):
    """Of a model that is right with this chance, which may differ between animals."""
    wrong = random.random(len(test)) >= np.broadcast_to(accuracy, 6)[HERD.animal[test]]
    seconds, truth = np.zeros((6, 4, 4)), HERD.labels[test]
    for row, column in product((truth, 3), ((truth + wrong) % 3, 3)):
        np.add.at(seconds, (HERD.animal[test], row, column), 1)
    return Tally(seconds, np.ones((6, 3)), np.ones((6, 3)))


def option(accuracy, days, seed=0, name="collar-10hz-3ch-5s"):
    random = np.random.default_rng(seed)
    cost = SimpleNamespace(current_ua=1e5 / days, battery=SimpleNamespace(days=min(days, SHELF_DAYS)))
    return Option(NAMED[name], None, cost, [tally(accuracy, fold.test, random) for fold in INNER], 0)


def outcomes(accuracies):
    return {NAMED[name]: [option(accuracy, 100, name=name)] for name, accuracy in accuracies.items()}


def test_the_longest_lived_of_those_that_accuracy_cannot_separate_is_chosen():
    options = best, close, _ = option(1, 100), option([1, 1, 1, 1, 1, 0.95], 500), option(0.9, 900)
    assert Judge().tally(close).macro_f1 < 0.995
    assert Judge().choice(options) is close
    assert tied({one: Judge().tally(one) for one in options}) == [best, close]


def test_accuracy_is_not_given_away_for_a_few_days():
    best, close = option(1, 1000), option([1, 1, 1, 1, 1, 0.95], 1010)
    assert Judge().choice([close, best]) is best


def test_current_that_adds_no_life_is_saved_only_at_no_cost_in_accuracy():
    best, as_good, close = option(1, 4000), option(1, 5000), option([1, 1, 1, 1, 1, 0.95], 9000)
    assert Judge().choice([close, best, as_good]) is as_good


def test_failing_on_one_animal_is_never_a_tie():
    best, erratic = option(1, 100), option([1, 1, 1, 1, 1, 0.3], 500)
    assert Judge().choice([best, erratic]) is best


def test_a_groups_own_results_have_no_say_in_what_is_chosen_for_it():
    first = BLIND[0].members
    steady, specialist = option(0.9, 100), option(np.where(first, 0.1, 1), 100)
    specialist.tallies[0] = tally(0, INNER[0].test, np.random.default_rng(0))  # the fit that learned from that group
    assert Judge().choice([steady, specialist]) is steady
    assert BLIND[0].choice([steady, specialist]) is specialist


def test_no_step_leads_on_from_a_weak_candidate():
    scored = outcomes({"collar-10hz-3ch-5s": 0.9, "a-10hz-3ch-5s": 0.6, "collar-10hz-3ch-10s": 0.7})
    admitted = {candidate.name for candidate in Judge().admitted(CANDIDATES, scored)}
    assert [name for name in admitted if name.startswith("a-")] == ["a-10hz-3ch-5s"]
    assert "collar-10hz-3ch-20s" not in admitted
    assert {"collar-10hz-3ch-1s", "collar-10hz-6ch-10s", "b-10hz-3ch-5s"} <= admitted


def test_a_groups_own_results_have_no_say_in_what_is_dropped_for_it():
    scored = outcomes({"collar-10hz-3ch-5s": 0.9, "a-10hz-3ch-5s": np.where(BLIND[0].members, 0.1, 1)})
    further = NAMED["a-10hz-3ch-2s"]
    assert [further in judge.admitted(CANDIDATES, scored) for judge in (Judge(), *BLIND)] == [False, True, False, False]


def test_a_candidate_over_its_budget_does_not_stop_smaller_ones():
    scored = outcomes({"collar-10hz-3ch-5s": 0.9}) | {NAMED["a-10hz-3ch-5s"]: "it needs more flash"}
    assert NAMED["a-5hz-3ch-5s"] in Judge().admitted(CANDIDATES, scored)


@pytest.mark.parametrize(("second", "count"), [(0.8, 2), (0.6, 1)])
def test_the_second_model_is_a_finalist_unless_it_is_hopeless(second, count):
    scored = outcomes({"collar-10hz-3ch-5s": 0.85, "a-10hz-3ch-5s": second, "collar-10hz-3ch-2s": 0.9})
    assert finalists(scored) == options_of(scored)[:0:-1][:count]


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


def test_unlike_models_come_first_and_then_windows_channels_and_rates():
    changes = ["10hz-3ch-2s", "10hz-3ch-10s", "10hz-6ch-5s", "5hz-3ch-5s"]
    assert list(NAMED)[:6] == ["collar-10hz-3ch-5s", "a-10hz-3ch-5s", *(f"collar-{change}" for change in changes)]
    assert not {"hcnn-10hz-6ch-5s", "collar-5hz-3ch-1s"} & NAMED.keys()
    assert {one.model for one in list_candidates(replace(HERD, multi_label=True), 5)} == {"act4behav"}


def test_only_names_candidates_with_or_without_their_window():
    herd = easy_windows(steps=50)
    assert [one.name for one in list_candidates(herd, 4, True, ("d-5hz-3ch",))] == ["d-5hz-3ch-4s"]
    assert [one.window_seconds for one in list_candidates(herd, 5, False, ("d-5hz-3ch",))] == [5, 2, 10, 20]
    with pytest.raises(AarError, match="cannot try b-50hz-6ch"):
        list_candidates(herd, 5, only=("b-50hz-6ch",))


@pytest.mark.parametrize(("bout_seconds", "first"), [(60, 10), (17, 5), (4.5, 2)])
def test_the_first_window_fits_inside_most_bouts(bout_seconds, first, tmp_path):
    simulate_herd(path := tmp_path / "herd.csv", 1, minutes=4)
    pl.read_csv(path).with_columns(label=pl.format("doing {}", pl.col("time") // bout_seconds % 2)).write_csv(path)
    assert first_windowing(Request(path, "mps2-an386"), tmp_path).seconds == first


def test_a_mode_with_no_filter_is_tried_only_if_it_saves_current_and_its_aliasing_shows():
    slow, fast = (replace(easy_windows(channels=3), recorded_hz=rate) for rate in (10, 100))
    assert all(sensor.filtered for sensor in sensors_to_try(fast, None) + sensors_to_try(slow, "lis2dw12"))
    assert not sensors_to_try(fast, "lis2dw12")[0].filtered
    sensor = sensors_to_try(slow, None)[0]
    assert "too slow to show" in aliasing_notes(slow, sensor)[0]
    assert not aliasing_notes(fast, sensor)
    with pytest.raises(ModelError, match="no gyroscope"):
        sensors_to_try(easy_windows(), "adxl362")
