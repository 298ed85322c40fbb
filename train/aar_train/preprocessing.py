"""Joins a learner's network to the fixed graphs that it reads, for tracing."""

import torch
from torch import nn

from aar_train.blocks import Fixed
from aar_train.loop import Learner


def whole_network(learner: Learner) -> nn.Module:
    """The network behind any preprocessing, so that it takes the raw counts."""
    return _Preprocessed(learner) if learner.preprocessing else learner.network


class _Preprocessed(nn.Module):
    def __init__(self, learner: Learner) -> None:
        super().__init__()
        self.preprocessing = nn.ModuleList(Fixed(stage.graph) for stage in learner.preprocessing)
        self.network = learner.network

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        result: torch.Tensor = self.network(*(stage(x) for stage in self.preprocessing))
        return result
