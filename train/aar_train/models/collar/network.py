"""Three small convolutions on movement as it looks from gravity."""

from dataclasses import replace

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from aar.arrays import Array
from aar.graph import build, ops
from aar.graph.core import Graph
from aar.sensor import WindowShape
from aar_train.blocks import Fixed
from aar_train.extractor import Extractor, calibration_indices, learn
from aar_train.layers import MeanOverTime, z_score
from aar_train.loop import Learner, Protocol
from aar_train.models.collar.augment import Augment
from aar_train.models.collar.bouts import even_out_bouts
from aar_train.models.collar.muon import Muon
from aar_train.objectives import Objective
from aar_train.task import Task

WIDTHS = (16, 24, 24)
TAPS = 5
ROWS_A_SECOND = 11  # about so many leave the first layer at any rate, so that the others span the same time
DROPOUT = 0.1
FORGIVENESS = 0.3  # q. Near 0 it is cross-entropy; near 1 it also gives up windows that are merely hard

PROTOCOL = Protocol(epochs=20, batch=128, rate=0.01, optimiser=Muon, weight_decay=0.05, clip=None)
# Windows shown in all. A small data set needs more epochs than the protocol's, and a large one fewer.
_MIN_SHOWN, _MAX_SHOWN = 8_000, 300_000
_MAX_EPOCHS = 200


class Stage(nn.Module):
    """A strided convolution without padding, batch normalisation and ReLU."""

    def __init__(self, inputs: int, filters: int, taps: int, stride: int) -> None:
        super().__init__()
        self.conv, self.norm = nn.Conv1d(inputs, filters, taps, stride, bias=False), nn.BatchNorm1d(filters)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if not self.training:
            return functional.relu(self.norm(self.conv(x.transpose(1, 2)))).transpose(1, 2)
        # The same function as one product of matrices, which torch differentiates faster at these sizes.
        patches = x.unfold(1, self.conv.kernel_size[0], self.conv.stride[0]).flatten(2)
        y = self.norm(functional.linear(patches.flatten(0, 1), self.conv.weight.flatten(1)))
        return functional.relu(y).unflatten(0, patches.shape[:2])  # type: ignore[no-untyped-call, no-any-return]


class Network(nn.Module):
    """It ends in a mean over time, so it can learn from stretches that are shorter than its window."""

    def __init__(self, task: Task) -> None:
        super().__init__()
        shape = task.windows.shape
        stride = max(1, round(shape.rate_hz / ROWS_A_SECOND))
        self.augment = Augment(shape, stride)
        self.gravity, self.of_stretch = (Fixed(_split(shape, n, stride)) for n in (shape.steps, self.augment.steps))
        signals = self.gravity(torch.from_numpy(task.windows.samples[calibration_indices(task)])).numpy()
        self.normalise = z_score(signals, np.arange(len(signals)))
        self.stages = nn.Sequential(*_stages(self.augment.steps, signals.shape[2], stride))
        self.mean, self.dropout, self.classify = (
            MeanOverTime(),
            nn.Dropout(DROPOUT),
            nn.Linear(WIDTHS[-1], task.classes),
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        signals = self.of_stretch(self.augment(x)) if self.training else self.gravity(x)
        logits: torch.Tensor = self.classify(self.dropout(self.mean(self.stages(self.normalise(signals)))))
        return logits


class Forgiving(Objective):
    """Generalised cross-entropy, (1 - p^q) / q. It is bounded, so windows with a wrong label are not learned by heart.

    People label bouts, and an animal that walks also stops. Each class is weighted by the root of its inverse
    frequency: between accuracy, which gives rare classes up, and balanced recall, which sees them everywhere.
    """

    weights: torch.Tensor

    def __init__(self, counts: Array) -> None:
        super().__init__()
        weights = np.maximum(counts, 1) ** -0.5
        self.register_buffer("weights", torch.from_numpy(weights / np.average(weights, weights=counts)).float())

    def forward(self, output: torch.Tensor, _: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        surprise = functional.cross_entropy(output, labels, reduction="none")
        return (self.weights[labels] * -torch.expm1(-FORGIVENESS * surprise)).mean() / FORGIVENESS


def _split(shape: WindowShape, steps: int, lag: int) -> Graph:
    return Graph(build.apply(ops.GravitySplit.of(shape.channels, lag), build.window(steps, len(shape.channels))))


def _stages(rows: int, channels: int, first_stride: int) -> list[Stage]:
    """Filters shrink to what a short window leaves, and each layer keeps two rows for batch normalisation."""
    stages = []
    for filters, taps, stride in zip(WIDTHS, (TAPS * first_stride, TAPS, TAPS), (first_stride, 2, 2), strict=True):
        taps = min(taps, (rows + 1) // 2)
        stride = min(stride, rows - taps)
        stages.append(Stage(channels, filters, taps, stride))
        rows, channels = (rows - taps) // stride + 1, filters
    return stages


def define(task: Task) -> Learner:
    return Learner(Network(task), Forgiving(task.class_counts))


def extract(task: Task) -> Extractor:
    # Validation shares its animals with training, so it cannot tell when augmentation has done its work.
    # Its windows are better spent on learning.
    known = task.windows.to_train_on(np.union1d(task.fold.train, task.fold.validation), task.settings.seed)
    fold, count = replace(task.fold, train=even_out_bouts(task.windows, known), validation=known[:0]), len(known)
    shown = min(max(PROTOCOL.epochs * count, _MIN_SHOWN), _MAX_SHOWN)
    epochs = min(-(-shown // count), _MAX_EPOCHS)
    return learn(define, replace(PROTOCOL, epochs=epochs), "float32", replace(task, fold=fold))
