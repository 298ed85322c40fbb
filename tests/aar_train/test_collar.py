from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from aar_export.c.library import Options, generate
from aar_train.fit import fit_model
from aar_train.models.collar import augment, network
from aar_train.models.collar.bouts import even_out_bouts
from aar_train.models.collar.muon import Muon
from aar_train.settings import Settings
from aar_train.splits import make_folds
from aar_train.task import Task
from aar_train.tracing.trace import trace
from tests.support.c_library import assert_same_bytes, run_on_m4
from tests.support.graphs import extreme_windows
from tests.support.herds import easy_windows, only


def task_of(windows, epochs=None, cv="holdout"):
    return Task(windows, make_folds(windows, cv, 0)[0], Settings("collar", epochs=epochs))


@pytest.fixture(scope="module")
def trained():
    task = task_of(easy_windows(each=24, steps=50), epochs=12)
    return task, fit_model(task).int8_model


def test_a_new_animal_is_recognised_however_its_collar_is_turned(trained):
    task, model = trained
    samples, labels = task.windows.samples[task.fold.test], task.windows.labels[task.fold.test]
    turned = samples.reshape(len(samples), -1, 3) @ Rotation.random(len(samples), 0).as_matrix()
    np.testing.assert_array_equal(model.run(samples).labels, labels)
    np.testing.assert_array_equal(model.run(np.rint(turned).astype(np.int16).reshape(samples.shape)).labels, labels)


def test_the_device_gives_the_references_bytes_from_under_16_kb(trained, tmp_path):
    task, model = trained
    windows = np.concatenate([task.windows.samples[::30], extreme_windows(50, 6)])
    assert_same_bytes(run_on_m4(model, windows, tmp_path), model.run(windows))
    assert generate(model, Options())[0].flash_bytes < 16 << 10


@pytest.mark.parametrize("rate", [5, 12.5, 25, 100])
@pytest.mark.parametrize(("steps", "channels"), [(5, 3), (6, 1), (23, 6), (500, 3)])
def test_any_rate_and_window_trains_and_traces(rate, steps, channels):
    windows = easy_windows(each=4, classes=4, steps=steps, channels=channels)
    windows = replace(windows, shape=replace(windows.shape, rate_hz=rate))
    module, samples = network.Network(task_of(windows)), torch.from_numpy(windows.samples).float()
    assert module(samples[:1]).isfinite().all()
    expected = module.eval()(samples).detach()
    np.testing.assert_allclose(trace(module, windows.shape).run(windows.samples), expected, atol=2e-4)


def test_a_stage_computes_the_same_in_training_as_in_evaluation():
    stage, x = network.Stage(3, 4, 5, 2), torch.randn(2, 20, 3)
    expected = stage.eval()(x)
    stage.training = True
    torch.testing.assert_close(stage(x), expected)


def test_a_behaviour_that_training_lacks_is_never_answered_and_test_animals_leave_no_trace():
    windows = easy_windows(each=12, channels=3)
    task = task_of(only(windows, (windows.labels != 1) | (windows.animal == 0)), epochs=15, cv="loso")
    model, samples = fit_model(task).int8_model, task.windows.samples.copy()
    assert set(model.run(windows.samples).labels) == {0, 2}
    samples[task.fold.test] = 7
    assert fit_model(replace(task, windows=replace(task.windows, samples=samples))).int8_model.hash == model.hash


def test_augmentation_keeps_gravity_and_stays_within_the_sensors_range():
    module = augment.Augment(easy_windows(steps=50).shape, 1)
    still = torch.tensor([100.0, -2000, 300, 5, 0, -5]).expand(8, 50, 6)
    torch.testing.assert_close(module(still), still[:, : module.steps])
    assert module(torch.from_numpy(extreme_windows(50, 6)).float()).abs().max() == 32768


def test_a_bout_counts_as_the_root_of_its_length():
    windows = easy_windows(animals=2, each=64, classes=2)
    short, long, other = np.arange(4), np.arange(128, 192), np.arange(64, 128)
    train = even_out_bouts(windows, np.r_[short, other, long])
    assert [np.isin(train, bout).sum() for bout in (short, long)] == [14, 54]  # 68 windows, shared as 2 to 8
    np.testing.assert_array_equal(train[windows.labels[train] == 1], other)


def test_muon_moves_filters_about_equally_in_every_direction():
    filters, bias = torch.zeros(3, 1, 3, requires_grad=True), torch.zeros(3, requires_grad=True)
    filters.grad, bias.grad = torch.diag(torch.tensor([1.0, 0.3, 0.05]))[:, None], torch.ones(3)
    Muon([filters, bias], lr=0.25).step()
    np.testing.assert_allclose(filters.detach()[:, 0].diag(), -1, atol=0.35)
    assert (bias < 0).all()
