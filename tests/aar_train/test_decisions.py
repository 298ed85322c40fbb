"""What is fitted after the head: the guard, the smoother and the confidence."""

from dataclasses import replace

import numpy as np
import pytest

from aar.errors import DataError, ModelError
from aar.graph.decisions import FLAGS, NAT, confidence_of
from aar.sensor import ACCELEROMETER
from aar_train import fit as fitting
from aar_train.decisions.confidence import confidence_table, fit_gain
from aar_train.decisions.guard import fit_guard
from aar_train.decisions.smoother import fit_smoother
from aar_train.settings import Settings
from aar_train.splits import make_folds
from aar_train.task import Task
from tests.support.herds import easy_windows

ANIMAL = np.arange(300) // 100


def upright(seed, noise=60):
    random = np.random.default_rng(seed)
    return (random.normal((0, 300, 2000), 150, (300, 1, 3)) + random.normal(0, noise, (300, 20, 3))).astype(np.int16)


def commonest_oddity(guard, windows):
    odd = guard.odd(windows, ACCELEROMETER).mean(axis=0)
    return FLAGS[np.argmax(odd > 0.9) + 1] if odd.max() > 0.02 else ""


@pytest.mark.parametrize(
    ("windows", "with_posture", "without"),
    [
        (upright(1), "", ""),
        (-upright(1), "turned", ""),
        (upright(1, noise=0), "frozen", "frozen"),
        (upright(1, noise=900), "unfamiliar", "unfamiliar"),
    ],
)
def test_the_guard_names_each_fault_and_passes_a_new_animal(windows, with_posture, without):
    guards = (fit_guard(upright(0), ACCELEROMETER, ANIMAL, reads_posture) for reads_posture in (True, False))
    assert [commonest_oddity(guard, windows) for guard in guards] == [with_posture, without]


def test_one_training_animal_with_its_tag_askew_does_not_excuse_every_turn():
    windows, animal = upright(0), np.arange(300) // 50
    windows[animal == 0] = np.roll(windows[animal == 0], 1, axis=2)
    guard = fit_guard(windows, ACCELEROMETER, animal, reads_posture=True)
    assert commonest_oddity(guard, np.roll(upright(1), 2, axis=2)) == "turned"


def test_a_coarse_logger_may_repeat_its_readings_and_a_fault_in_training_does_not_excuse_one():
    assert not fit_guard(upright(0, noise=6) // 64 * 64, ACCELEROMETER, ANIMAL, True).frozen
    assert fit_guard(np.concatenate([upright(0)[:290], upright(0, noise=0)[:10]]), ACCELEROMETER, ANIMAL, True).frozen


def test_the_gain_undoes_the_scale_of_true_log_odds():
    random = np.random.default_rng(0)
    odds = random.normal(0, 1.5, (4000, 3))
    holds = np.eye(3, dtype=bool)[(odds + random.gumbel(size=odds.shape)).argmax(axis=1)]
    assert fit_gain(odds * 1000, holds, multi_label=False) == pytest.approx(NAT / 1000, rel=0.1)


def test_confidence_follows_how_often_each_margin_is_right():
    random = np.random.default_rng(0)
    margins = random.integers(0, 10 * NAT, 5000)
    chance = 0.85 / (1 + np.exp(-margins / NAT / 2))
    right = (random.random(5000) < chance).astype(float)
    many, two = (confidence_of(confidence_table(margins, right, animals), margins) / 255 for animals in (100, 2))
    np.testing.assert_allclose(many, chance, atol=0.04)
    np.testing.assert_allclose(two, (chance + 0.95 / (1 + np.exp(-margins / NAT))) / 2, atol=0.04)


def test_the_smoother_drops_a_stray_window_and_keeps_a_bout_in_its_place():
    labels = np.arange(600) // 20 % 3
    smoother = fit_smoother(np.eye(3)[labels], np.arange(600) == 0, np.zeros((1, 3)))
    noisy = np.where(np.arange(60) == 30, 0, labels[:60])
    scores = smoother.scores(smoother.states(3 * NAT * (np.eye(3, dtype=int)[noisy] - 1), np.arange(60) == 0))
    np.testing.assert_array_equal(scores[smoother.delay :, -1].argmax(axis=1), labels[: 60 - smoother.delay])


def test_confidence_comes_from_animals_that_neither_the_test_nor_its_fit_has(monkeypatch):
    windows = easy_windows(animals=4, channels=3)
    fold = make_folds(windows, "loso", 0)[0]
    task, seen = Task(windows, fold, Settings("rf", smoother="hmm")), []
    fit, fit_model = fitting.fit_model(task), fitting.fit_model
    monkeypatch.setattr(fitting, "fit_model", lambda task: seen.append(task.fold) or fit_model(task))
    model = fitting.calibrated(fit, task).int8_model
    assert set(windows.animal[np.r_[seen[0].train, seen[0].validation]]) < set(windows.animal[fold.train])
    decided = model.decide(windows.samples[fold.test])
    assert model.delay
    assert (decided.labels == windows.labels[fold.test]).all()
    assert np.median(decided.confidence) > 230


def test_a_smoother_is_refused_where_it_cannot_work():
    with pytest.raises(ModelError, match="none or hmm"):
        Settings("a", smoother="crf")
    with pytest.raises(DataError, match="several behaviours"):
        fitting.check_suits(replace(easy_windows(), multi_label=True), Settings("act4behav", smoother="hmm"))
