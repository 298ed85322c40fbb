from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from aar.windows import Timeline
from aar_export.c.library import Options, generate
from aar_train.fit import fit_extractor, fit_model
from aar_train.models.collar import network, posture
from aar_train.models.collar.augment import NOISE, augmented, loosened
from aar_train.models.collar.excerpts import LENGTH, Recordings
from aar_train.models.collar.integer import converted
from aar_train.models.collar.muon import Muon
from aar_train.settings import Settings
from aar_train.splits import make_folds
from aar_train.task import Task
from tests.aar_export.test_bands import statistics
from tests.support.c_library import assert_same_bytes, run_on_m4
from tests.support.graphs import extreme_windows, random_windows
from tests.support.herds import easy_windows, only


def task_of(windows, epochs=None, cv="holdout"):
    return Task(windows, make_folds(windows, cv, 0)[0], Settings("collar", epochs=epochs))


def recorded(windows):
    """As if they had been cut from continuous recordings."""
    return replace(windows, timeline=Timeline.of(windows))


def turned(samples, rotations):
    vectors = samples.reshape(len(samples), -1, 3) @ rotations.as_matrix()
    return np.rint(vectors).astype(np.int16).reshape(samples.shape)


def still_in_postures(animals=4, worn_alike=True):
    """Behaviours that differ only in the direction of gravity."""
    windows = easy_windows(animals, each=24, channels=3)
    samples = 2048 * np.eye(3)[windows.labels, None] + np.random.default_rng(0).normal(0, 20, windows.samples.shape)
    collars = Rotation.identity(animals) if worn_alike else Rotation.from_rotvec(np.outer(range(animals), [1.21] * 3))
    return replace(windows, samples=turned(samples, collars[windows.animal]))


@pytest.fixture(scope="module")
def trained():
    task = task_of(recorded(easy_windows(each=24, steps=50)))
    return task, fit_model(task).int8_model


def test_a_new_animal_is_recognised_however_its_collar_is_turned(trained):
    task, model = trained
    samples, labels = task.windows.samples[task.fold.test], task.windows.labels[task.fold.test]
    for worn in (samples, turned(samples, Rotation.random(len(samples), 0))):
        np.testing.assert_array_equal(model.run(worn).labels, labels)
        np.testing.assert_array_equal(model.decide(worn).labels, labels)


def test_the_device_gives_the_references_bytes(trained, tmp_path):
    task, model = trained
    windows = np.concatenate([task.windows.samples[::30], extreme_windows(50, 6)])
    assert_same_bytes(run_on_m4(model, windows, tmp_path), model.run(windows))


def test_no_value_on_the_way_is_a_float_and_all_fits_32_kb(trained):
    model = trained[1]
    assert not any(node.tensor.is_float for node in model.graph.nodes)
    assert generate(model, Options())[0].flash_bytes < 32 << 10


def test_behaviours_that_differ_only_in_posture_are_told_apart():
    task = task_of(still_in_postures(), epochs=6)
    fit, test = fit_model(task), task.fold.test
    assert fit.extractor.reads_posture
    np.testing.assert_array_equal(fit.int8_model.decide(task.windows.samples[test]).labels, task.windows.labels[test])


@pytest.mark.parametrize(("animals", "worn_alike"), [(1, True), (3, True), (3, False)])
def test_posture_is_trusted_only_if_it_carries_over_between_animals(animals, worn_alike):
    windows = still_in_postures(animals, worn_alike)
    gain = posture.posture_gain(Recordings.of(task_of(windows, cv="none")), windows.shape)
    assert (gain >= posture.MIN_GAIN) == worn_alike


@pytest.mark.parametrize(("rate", "steps", "channels"), [(1, 5, 3), (12.5, 6, 1), (100, 23, 6), (100, 2100, 3)])
def test_any_rate_and_window_trains(rate, steps, channels):
    windows = recorded(easy_windows(each=4, classes=4, steps=steps, channels=channels))
    windows = replace(windows, shape=replace(windows.shape, rate_hz=rate))
    extractor = fit_extractor(task_of(windows, epochs=1))
    in_float, in_int8 = (graph.run(windows.samples) for graph in (extractor.float_graph, extractor.int8_graph))
    assert np.abs(in_float.astype(int) - in_int8).mean() < 2 < in_int8.std()


def test_the_integer_model_gives_the_networks_scores_for_the_same_windows(trained):
    task, model = trained
    graph, windows = statistics(task.windows.shape).graph, random_windows(64)
    values = graph.run(windows)
    mean, gain = values.mean(axis=0), 1 / np.maximum(values.std(axis=0), 4)
    torch.manual_seed(0)
    module = network.Network(len(mean), 3).eval()
    made = converted(module, graph.output, mean, gain, values.reshape(4, 16, -1))
    model = replace(model, graph=made.int8_graph, head=made.head, memory=made.memory)
    with torch.no_grad():
        alone, *_, late = module(torch.from_numpy((values - mean) * gain).float()[:, None])
    np.testing.assert_allclose(model.run(windows).scores / 256, alone[:, 0], atol=0.02)
    np.testing.assert_allclose(model.decide(windows).scores[: -model.delay] / 256, late[:, 0], atol=0.03)


@pytest.mark.parametrize("cv", ["loso", "kfold"])
def test_test_windows_leave_no_trace_in_the_network(cv):
    windows = easy_windows(each=24, channels=3)
    task, samples = task_of(recorded(windows), epochs=1, cv=cv), windows.samples.copy()
    samples[task.fold.test] = 7
    blind = replace(task, windows=recorded(replace(windows, samples=samples)))
    np.testing.assert_array_equal(*(fit_extractor(one).int8_graph.run(samples) for one in (task, blind)))


def test_a_behaviour_that_training_lacks_is_never_answered():
    windows = easy_windows(each=12, channels=3)
    task = task_of(only(windows, (windows.labels != 1) | (windows.animal == 0)), epochs=5, cv="loso")
    assert set(replace(fit_model(task).int8_model, guard=None).decide(windows.samples).labels) == {0, 2}


@pytest.mark.parametrize("continuous", [False, True])
def test_an_excerpt_is_of_one_training_animal_and_its_labels_follow_its_samples(continuous):
    windows = easy_windows(each=24, channels=3)
    marks = np.stack([windows.animal, windows.labels == 1, windows.labels == 2], axis=1)[:, None] * np.int16(1000)
    windows = replace(windows, samples=np.broadcast_to(marks, windows.samples.shape).astype(np.int16))
    recordings = Recordings.of(task_of(recorded(windows) if continuous else windows, cv="loso"))
    samples, shares = recordings.excerpts(40, np.random.default_rng(0))
    assert samples.shape == (40, LENGTH, 20, 3)
    assert {tuple(np.unique(np.rint(excerpt[..., 0]))) for excerpt in samples} == {(1000,), (2000,)}
    np.testing.assert_allclose(samples[..., 1:].mean(axis=2) / 1000, shares[..., 1:], atol=0.06)
    assert ((shares > 0) & (shares < 1)).any() == continuous


@pytest.mark.parametrize(("balance", "ratio"), [(False, 3), (True, 1)])
def test_a_class_is_drawn_by_the_root_of_its_time_or_if_balanced_equally(balance, ratio):
    windows = easy_windows(animals=1, each=90, classes=2)
    windows = replace(only(windows, np.arange(180) < 100), balance=balance)
    recordings = Recordings.of(task_of(windows, cv="none"))
    common, rare = np.bincount(recordings.labels, np.diff(recordings.reach))
    assert common / rare == pytest.approx(ratio)


def test_augmentation_keeps_gravitys_length_and_stays_within_the_sensors_range():
    channels, random = easy_windows().shape.channels, np.random.default_rng(0)
    still = np.broadcast_to(np.float32([0, 0, 2048, 0, 0, 0]), (8, 2, 50, 6))
    means = augmented(still, channels, random).mean(axis=2)
    np.testing.assert_allclose(np.linalg.norm(means, axis=2), 2048, atol=NOISE)
    assert 100 < np.abs(means[..., :2]).max() < 1000
    assert augmented(extreme_windows(50, 6)[:, None].astype(np.float32), channels, random).max() == 32767


def test_a_collars_fit_changes_quick_movement_and_keeps_slow_movement():
    waves = np.sin(2 * np.pi * np.outer(np.arange(100) / 25, [0.5, 6])).astype(np.float32)
    slow, quick = loosened(np.broadcast_to(waves, (200, 1, 100, 2)), 25, np.random.default_rng(0)).std(axis=2)[:, 0].T
    assert np.log(slow).std() < 0.1 < 0.4 < np.log(quick).std()


def test_muon_moves_a_matrix_about_equally_in_every_direction():
    matrix = torch.zeros(3, 3, requires_grad=True)
    matrix.grad = torch.diag(torch.tensor([1.0, 0.3, 0.05]))
    Muon([matrix], weight_decay=0).step(1.0)
    np.testing.assert_allclose(matrix.detach().diag(), -1, atol=0.35)
