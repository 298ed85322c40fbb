import copy

import numpy as np
import pytest
import torch
from torch import nn

from aar.errors import ModelError
from aar_train.batches import moments, tabulate
from aar_train.layers import ConvBlock, MeanOverTime
from aar_train.loop import Learner, Protocol, optimise, warm_cosine
from aar_train.objectives import BalancedSigmoidFocal, Focal
from aar_train.settings import Settings
from aar_train.splits import make_folds
from aar_train.task import Task
from tests.support.herds import easy_windows


def task_of(windows, epochs):
    return Task(windows, make_folds(windows, "none", 0)[0], Settings("b", epochs=epochs))


def small_learner(task):
    torch.manual_seed(0)
    return Learner(nn.Sequential(ConvBlock(6, 8, 3), MeanOverTime(), nn.Linear(8, 3)), Focal(task.class_counts, 2.0))


@pytest.mark.parametrize("options", [{"pool": 2}, {"pool": 6, "dilation": 3, "norm": False}, {}])
@pytest.mark.parametrize("channels", [1, 5])
def test_the_fast_convolution_is_the_one_that_is_traced(channels, options):
    fast = ConvBlock(channels, 4, 5, **options)
    plain, x = copy.deepcopy(fast), torch.randn(3, 19, channels)
    outputs = fast(x), plain._plain(x)
    for output in outputs:
        output.square().sum().backward()
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(fast.conv.weight.grad, plain.conv.weight.grad, atol=1e-3, rtol=1e-3)
    if fast.norm is not None:
        torch.testing.assert_close(fast.norm.running_var, plain.norm.running_var)


def test_batch_norm_has_the_datas_statistics_after_a_few_updates():
    task = task_of(easy_windows(each=8), epochs=1)
    learner = small_learner(task)
    optimise(learner, Protocol(), task)
    block = learner.network[0]
    sums = block.conv(torch.from_numpy(task.windows.samples[task.fold.train]).float().transpose(1, 2))
    torch.testing.assert_close(block.norm.running_mean, sums.mean(dim=(0, 2)), rtol=0.02, atol=1)
    torch.testing.assert_close(block.norm.running_var, sums.var(dim=(0, 2)), rtol=0.1, atol=0)


def test_training_stops_early_and_keeps_the_best_epoch():
    task = task_of(easy_windows(), epochs=50)
    task.windows.samples[:] //= 500
    task.windows.labels[task.fold.validation] = (task.windows.labels[task.fold.validation] + 1) % 3
    torch.manual_seed(0)
    learner = Learner(nn.Sequential(MeanOverTime(), nn.Linear(6, 3)), Focal(task.class_counts, 2.0))
    losses = optimise(learner, Protocol(rate=0.05, patience=3), task)
    assert len(losses) == np.argmin(losses) + 4 < 50
    windows, labels = (torch.from_numpy(x[task.fold.validation]) for x in (task.windows.samples, task.windows.labels))
    assert learner([windows.float()], labels.long()).item() == pytest.approx(min(losses), rel=1e-4)


def test_divergence_is_reported():
    task = task_of(easy_windows(), epochs=2)
    with pytest.raises(ModelError, match="diverged"):
        optimise(small_learner(task), Protocol(rate=1e38), task)


def test_the_rate_warms_up_for_five_epochs_and_decays_to_zero():
    assert [warm_cosine(epoch, 65) for epoch in (0, 2.5, 5, 35, 65)] == pytest.approx([0, 0.5, 1, 0.5, 0])


def test_focal_loss_follows_its_formula_and_bears_an_absent_class():
    logits, labels = torch.tensor([[2.0, 0.0, -1.0], [0.5, 0.0, 1.0]]), torch.tensor([0, 2])
    p = logits.softmax(dim=1)[[0, 1], labels]
    expected = (torch.tensor([40 / 60, 40 / 20]) * (1 - p) ** 2 * -p.log()).mean()
    torch.testing.assert_close(Focal(np.array([30, 0, 10]), 2.0)(logits, None, labels), expected)


def test_balanced_focal_loss_follows_its_formula():
    counts, logits, labels = np.array([9000, 10]), torch.tensor([[2.0, 0.3], [0.5, 1.0]]), torch.tensor([0, 1])
    weights = 1 / (1 - 0.9999**counts)
    weights *= counts.sum() / (weights @ counts)
    p = torch.sigmoid(logits * torch.tensor([[1, -1], [-1, 1]]))
    expected = (torch.tensor(weights) * ((1 - p) ** 0.5 * -p.log()).sum(dim=1)).mean().float()
    torch.testing.assert_close(BalancedSigmoidFocal(counts, 0.9999, 0.5)(logits, None, labels), expected)


@pytest.mark.parametrize(
    "objective",
    [Focal(np.array([5, 5]), 0.0), Focal(np.array([5, 5]), 2.0), BalancedSigmoidFocal(np.array([5, 5]), 0.9999, 0.5)],
)
def test_a_certain_answer_has_a_finite_gradient(objective):
    logits = torch.tensor([[200.0, -200.0], [200.0, -200.0]], requires_grad=True)
    objective(logits, None, torch.tensor([0, 1])).backward()
    assert logits.grad.isfinite().all()


def test_tables_are_read_in_batches_with_the_same_result(monkeypatch):
    monkeypatch.setattr("aar_train.batches._BATCH_VALUES", 500)
    samples, indices = easy_windows().samples, np.arange(3, 100, 2)
    samples[:, :, 1] = 2048
    mean, deviation = moments(samples, indices)
    np.testing.assert_allclose(mean, samples[indices].mean(axis=(0, 1)))
    np.testing.assert_allclose(np.delete(deviation, 1), np.delete(samples[indices].std(axis=(0, 1)), 1))
    assert deviation[1] == 1
    np.testing.assert_array_equal(tabulate(lambda batch: batch[:, 0], samples), samples[:, 0])
