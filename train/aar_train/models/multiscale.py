"""The multi-scale extractor of models E and F (paper 1, section 2.4.5)."""

from math import comb

import torch
from torch import nn

from aar.sensor import WindowShape
from aar_train.blocks import Correlations
from aar_train.extractor import Extractor, learn
from aar_train.layers import ConvBlock, MeanOverTime, z_score
from aar_train.loop import Learner, Protocol
from aar_train.objectives import Focal, Reconstruction
from aar_train.task import Task

FEATURES = 24
TAPS = (3, 7, 15)


class MultiScale(nn.Module):
    """Three branches of different reach, and the correlation of each pair of channels."""

    def __init__(self, task: Task) -> None:
        super().__init__()
        channels = len(task.windows.shape.channels)
        self.normalise = z_score(task.windows.samples, task.fold.train)
        self.branches = nn.ModuleList(
            nn.Sequential(ConvBlock(channels, 40, taps), ConvBlock(40, 32, taps), MeanOverTime()) for taps in TAPS
        )
        self.pearson = Correlations()
        self.project = nn.Linear(32 * len(TAPS) + comb(channels, 2), FEATURES)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        normalised = self.normalise(x)
        parts = [branch(normalised) for branch in self.branches]
        if x.shape[2] > 1:
            parts.append(self.pearson(x))
        vector: torch.Tensor = self.project(torch.cat(parts, dim=1))
        return vector


class Decoder(nn.Module):
    """From the vector back to a normalised window."""

    def __init__(self, shape: WindowShape) -> None:
        super().__init__()
        self.steps = shape.steps
        rows = -(-shape.steps // 4)
        self.layers = nn.Sequential(
            nn.Linear(FEATURES, 96 * rows),
            nn.ReLU(),
            nn.Unflatten(1, (96, rows)),
            nn.ConvTranspose1d(96, 48, 4, stride=2, padding=1),
            nn.ReLU(),
            nn.ConvTranspose1d(48, 24, 4, stride=2, padding=1),
            nn.ReLU(),
            nn.ConvTranspose1d(24, len(shape.channels), 7, padding=3),
        )

    def forward(self, vector: torch.Tensor) -> torch.Tensor:
        window: torch.Tensor = self.layers(vector)
        return window[:, :, : self.steps].transpose(1, 2)


def define_supervised(task: Task) -> Learner:
    return Learner(MultiScale(task), Focal(task.class_counts, 2.0, nn.Linear(FEATURES, task.classes)))


def define_autoencoder(task: Task) -> Learner:
    network = MultiScale(task)
    return Learner(network, Reconstruction(Decoder(task.windows.shape), network.normalise))


def supervised(task: Task) -> Extractor:
    return learn(define_supervised, Protocol(), "int8", task)


def autoencoder(task: Task) -> Extractor:
    return learn(define_autoencoder, Protocol(), "int8", task)
