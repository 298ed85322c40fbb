"""Two dense layers on each window's statistics, and a GRU over the windows. Tensors are [windows, excerpts, ...]."""

import torch
from torch import nn
from torch.nn import functional

DELAY = 2
VECTOR, MEMORY = 30, 24
MIN_HIDDEN, MAX_HIDDEN = 24, 72

# Each is drawn once for an excerpt. Drawn for each window, the memory would average them away.
INPUT_NOISE, INPUT_DROPOUT, HIDDEN_DROPOUT = 0.3, 0.15, 0.1
FORGIVENESS = 0.3  # q. Near 0 it is cross-entropy; near 1 it also gives up windows that are merely hard
ALONE_WEIGHT = 0.5  # of the loss on each window alone, against that with the memory
STEADINESS = 0.5  # the weight of the penalty on answers that change where the labels do not

_FREE_BYTES = 15_300  # what code, the guard and the GRU leave of 32 KB, for the hidden units and the classes
_FILTER_BYTES = 12  # beside its weights
_DENSE_BLOCK = 6  # the dense kernel stores and computes filters in sixes


class Network(nn.Module):
    def __init__(self, statistics: int, classes: int) -> None:
        super().__init__()
        hidden = _hidden_units(statistics, classes)
        self.first, self.second = nn.Linear(statistics, hidden), nn.Linear(hidden, VECTOR)
        self.head = nn.Linear(VECTOR, classes)
        self.gru, self.readout = nn.GRU(VECTOR, MEMORY), nn.Linear(MEMORY, (DELAY + 1) * classes)

    @property
    def inner_matrices(self) -> list[torch.Tensor]:
        return [self.first.weight, self.second.weight, *(p for p in self.gru.parameters() if p.ndim == 2)]

    def forward(self, x: torch.Tensor) -> list[torch.Tensor]:
        """From standardised statistics, each window's scores: alone, and then after 0 to DELAY more windows.

        Each read-out adds to what the earlier ones gave, so the GRU need not keep their answers. The last few windows
        have no later scores.
        """
        if self.training:
            x = x + INPUT_NOISE * torch.randn_like(x[:1])
        hidden = functional.relu(self.first(self._dropped(x, INPUT_DROPOUT)))
        vectors = functional.relu(self.second(self._dropped(hidden, HIDDEN_DROPOUT)))
        newest, *earlier = self.readout(self.gru(vectors)[0]).chunk(DELAY + 1, dim=2)
        scores = [self.head(vectors), newest]
        for lag, addition in enumerate(earlier, 1):
            scores.append(scores[-1][:-1] + addition[lag:])
        return scores

    def _dropped(self, x: torch.Tensor, share: float) -> torch.Tensor:
        return x * functional.dropout(torch.ones_like(x[:1]), share, self.training)


def _hidden_units(statistics: int, classes: int) -> int:
    """As many as the flash has room for."""
    each_class = VECTOR + _FILTER_BYTES + (DELAY + 1) * (MEMORY + _FILTER_BYTES)
    units = (_FREE_BYTES - classes * each_class) // (statistics + _FILTER_BYTES + VECTOR)
    return min(max(units - units % _DENSE_BLOCK, MIN_HIDDEN), MAX_HIDDEN)


def loss(scores: list[torch.Tensor], targets: torch.Tensor) -> torch.Tensor:
    """Generalised cross-entropy, (1 - p^q) / q, against each class's weighted share of each window.

    It is bounded, so a wrong label is not learned by heart: people label bouts, and an animal that walks also stops.
    A second term keeps bouts whole. It also applies where there is no label.
    """
    weights = [ALONE_WEIGHT, *[1 / (DELAY + 1)] * (DELAY + 1)]
    wanted = torch.cat([weight * targets[: len(part)] for weight, part in zip(weights, scores, strict=True)])
    # Classes first: torch's softmax over a few neighbouring values is several times slower.
    log_odds = torch.cat(scores).permute(2, 0, 1).contiguous().log_softmax(dim=0)
    wrong = (wanted.permute(2, 0, 1) * -torch.expm1(FORGIVENESS * log_odds)).sum() / FORGIVENESS
    last = len(scores[-1])
    changes = log_odds[:, -last:].exp().diff(dim=1).square().sum(dim=0)
    steady = targets[:last].diff(dim=0).abs().sum(dim=2) < 1e-4
    return wrong / targets[..., 0].numel() + STEADINESS * (changes * steady).mean()
