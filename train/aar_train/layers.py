"""Layers that several models share. All take [batch, steps, channels], and tracing sees through them."""

import torch
from torch import nn
from torch.nn import functional

from aar.arrays import Array
from aar_train.batches import moments
from aar_train.blocks import Normalise


class ConvBlock(nn.Module):
    """Convolution that keeps the length, batch normalisation, ReLU and max pooling. `taps` is odd."""

    def __init__(
        self, inputs: int, filters: int, taps: int, pool: int = 1, dilation: int = 1, norm: bool = True
    ) -> None:
        super().__init__()
        self.conv = nn.Conv1d(inputs, filters, taps, padding=taps // 2 * dilation, dilation=dilation)
        self.norm = nn.BatchNorm1d(filters) if norm else None
        self.pool = pool

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self._channels_last(x) if self.training else self._plain(x)

    def _plain(self, x: torch.Tensor) -> torch.Tensor:
        y = self.conv(x.transpose(1, 2))
        y = functional.relu(y if self.norm is None else self.norm(y))
        return (y if self.pool == 1 else functional.max_pool1d(y, self.pool)).transpose(1, 2)

    def _channels_last(self, x: torch.Tensor) -> torch.Tensor:
        """The same function, about twice as fast: torch's 1-D layers copy to channels-first, its 2-D ones do not."""
        image = x.unsqueeze(1).permute(0, 3, 1, 2)
        weight = self.conv.weight.unsqueeze(2).to(memory_format=torch.channels_last)
        padding, dilation = (0, int(self.conv.padding[0])), (1, self.conv.dilation[0])
        y = functional.conv2d(image, weight, self.conv.bias, padding=padding, dilation=dilation)
        y = y.contiguous(memory_format=torch.channels_last)
        if (norm := self.norm) is not None:
            statistics = norm.running_mean, norm.running_var
            y = functional.batch_norm(y, *statistics, norm.weight, norm.bias, True, norm.momentum or 0.0, norm.eps)
        if self.pool > 1:
            y = functional.max_pool2d(y, (1, self.pool))
        return functional.relu(y).permute(0, 2, 3, 1).squeeze(1)


class MeanOverTime(nn.Module):
    """Global average pooling: [batch, channels]."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x.mean(dim=1)


def two_layers(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    """Dense, ReLU, dense."""
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))


def z_score(table: Array, indices: Array) -> Normalise:
    """Standardises each channel with the statistics of the windows `indices` of `table`."""
    mean, deviation = moments(table, indices)
    return Normalise(torch.from_numpy(mean), torch.from_numpy(deviation))
