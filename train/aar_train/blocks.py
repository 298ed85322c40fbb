"""Layers of our own. Tracing turns each into one operator. All take [batch, steps, channels]."""

import torch
from torch import nn

from aar.graph.core import Graph


class Normalise(nn.Module):
    """(x - mean) / deviation for each channel, with statistics of the training windows."""

    mean: torch.Tensor
    deviation: torch.Tensor

    def __init__(self, mean: torch.Tensor, deviation: torch.Tensor) -> None:
        super().__init__()
        self.register_buffer("mean", mean.float())
        self.register_buffer("deviation", deviation.float())

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return (x - self.mean) / self.deviation


class AttentionPool(nn.Module):
    """The mean over time, weighted by the softmax of a learned score: [batch, channels]."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.score = nn.Linear(channels, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        weights: torch.Tensor = self.score(x).softmax(dim=1)
        return (weights.transpose(1, 2) @ x).squeeze(1)


class Correlations(nn.Module):
    """The correlation of each pair of channels: [batch, pairs]. Give it the raw counts."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        shifted = x - x[:, :1]  # exact on counts, so a constant channel is exactly zero
        unit = nn.functional.normalize(shifted - shifted.mean(dim=1, keepdim=True), dim=1)
        i, j = torch.triu_indices(x.shape[2], x.shape[2], 1, device=x.device)
        return (unit.transpose(1, 2) @ unit)[:, i, j]


class Fixed(nn.Module):
    """A graph with nothing to learn, such as handcrafted features, run on the raw counts: [batch, rows, channels]."""

    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self.graph = graph

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        result = self.graph.output.tensor
        values = self.graph.run(x.to(torch.int16).cpu().numpy())
        return torch.from_numpy(values).to(x.device).view(-1, result.rows, result.channels)
