"""The one training loop."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from aar.arrays import Array
from aar.errors import ModelError
from aar.graph.core import Graph
from aar_train.objectives import Objective
from aar_train.splits import draw
from aar_train.task import Task

# The papers' batch sizes suit their 10,000 to 130,000 windows. With fewer, an epoch would be a handful of updates.
_UPDATES_AN_EPOCH = 48
_SMALLEST_BATCH = 32
_STATISTICS_WINDOWS = 2048


def warm_cosine(epoch: float, epochs: int) -> float:
    """A linear rise over five epochs (a quarter of a short run), then a cosine to zero."""
    warm = min(5, epochs / 4)
    return epoch / warm if epoch < warm else (1 + math.cos(math.pi * (epoch - warm) / (epochs - warm))) / 2


@dataclass(frozen=True)
class Protocol:
    """How a network is optimised. The defaults are paper 1's."""

    epochs: int = 60
    batch: int = 256
    rate: float = 1e-3
    schedule: Callable[[float, int], float] = warm_cosine  # the share of `rate`, from epochs begun and in all
    optimiser: type[torch.optim.Adam] = torch.optim.AdamW
    weight_decay: float = 1e-4
    patience: int = 15
    clip: float | None = 1.0  # the gradient's greatest norm


@dataclass(frozen=True)
class Preprocessing:
    """A graph with nothing left to learn, and what it gives for every window: float32 [n, output size]."""

    graph: Graph
    table: Array


class Learner(nn.Module):
    """A network with its objective. The network takes the raw counts, or else each `preprocessing` output."""

    def __init__(self, network: nn.Module, objective: Objective, preprocessing: Sequence[Preprocessing] = ()) -> None:
        super().__init__()
        self.network, self.objective, self.preprocessing = network, objective, preprocessing

    def forward(self, inputs: Sequence[torch.Tensor], labels: torch.Tensor) -> torch.Tensor:
        loss: torch.Tensor = self.objective(self.network(*inputs), inputs[0], labels)
        return loss


def optimise(learner: Learner, protocol: Protocol, task: Task) -> list[float]:
    """Leave `learner` on the CPU, as it was at its best epoch, and return each epoch's validation loss.

    A fold without validation windows keeps its last epoch. Randomness comes from torch's global generator.
    """
    loop = _Loop(learner, protocol, task)
    losses: list[float] = []
    best, validates = None, len(task.fold.validation) > 0
    for epoch in range(loop.epochs):
        kind, loss = "training", loop.train(epoch)
        if validates:
            kind, loss = "validation", loop.validate()
        if not math.isfinite(loss):
            raise ModelError(f"training diverged in epoch {epoch + 1}; try another --seed")
        task.progress(f"epoch {epoch + 1}, {kind} loss {loss:.4f}", (epoch + 1) / loop.epochs)
        if not validates:
            continue
        losses.append(loss)
        stale = epoch - int(np.argmin(losses))
        if stale == 0:
            best = copy.deepcopy(learner.state_dict())
        elif stale >= protocol.patience:
            break
    if best is not None:
        learner.load_state_dict(best)
    loop.settle_statistics()
    learner.cpu().eval()
    return losses


class _Loop:
    def __init__(self, learner: Learner, protocol: Protocol, task: Task) -> None:
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.learner, self.protocol, self.task = learner.to(self.device), protocol, task
        self.inputs = [
            stage.table.reshape(-1, stage.graph.output.tensor.rows, stage.graph.output.tensor.channels)
            for stage in learner.preprocessing
        ] or [task.windows.samples]
        self.epochs = task.settings.epochs or protocol.epochs
        self.batch = min(protocol.batch, max(_SMALLEST_BATCH, len(task.fold.train) // _UPDATES_AN_EPOCH))
        self.parameters = list(learner.parameters())
        self.optimiser = protocol.optimiser(self.parameters, weight_decay=protocol.weight_decay, fused=True)
        self.norms = [part for part in learner.modules() if isinstance(part, nn.BatchNorm1d)]

    def train(self, epoch: int) -> float:
        """Returns the mean of the batches' losses."""
        self.learner.train()
        total = torch.zeros((), device=self.device)
        batches = self._shuffled(self.task.fold.train)
        for step, batch in enumerate(batches):
            share = self.protocol.schedule(epoch + (step + 0.5) / len(batches), self.epochs)
            self.optimiser.param_groups[0]["lr"] = self.protocol.rate * share
            self._set_momentum(max(0.1, 1 / (step + 1)))  # so that a short epoch ends with statistics of its own
            self.optimiser.zero_grad()
            loss = self._loss(batch)
            loss.backward()  # type: ignore[no-untyped-call]
            total += loss.detach()
            if self.protocol.clip:
                nn.utils.clip_grad_norm_(self.parameters, self.protocol.clip, foreach=True)
            self.optimiser.step()
        return total.item() / len(batches)

    @torch.no_grad()
    def validate(self) -> float:
        self.learner.eval()
        indices = self.task.fold.validation
        return sum(self._loss(batch).item() * len(batch) for batch in self._cut(indices)) / len(indices)

    @torch.no_grad()
    def settle_statistics(self) -> None:
        """Measure batch normalisation's statistics again, with the final weights and without dropout."""
        if not self.norms:
            return
        for part in self.learner.modules():
            part.training = not isinstance(part, nn.Dropout | nn.MultiheadAttention)
        indices = draw(self.task.fold.train, _STATISTICS_WINDOWS, self.task.settings.seed)
        for step, batch in enumerate(self._shuffled(indices)):
            self._set_momentum(1 / (step + 1))
            self._loss(batch)

    def _set_momentum(self, momentum: float) -> None:
        for norm in self.norms:
            norm.momentum = momentum

    def _shuffled(self, indices: Array) -> list[Array]:
        return self._cut(indices[torch.randperm(len(indices)).numpy()])

    def _cut(self, indices: Array) -> list[Array]:
        """Batches of even size, so that the last is never a lone window."""
        return np.array_split(indices, -(-len(indices) // self.batch))

    def _loss(self, batch: Array) -> torch.Tensor:
        inputs = [torch.from_numpy(table[batch]).to(self.device, torch.float32) for table in self.inputs]
        labels = torch.from_numpy(self.task.windows.labels[batch]).to(self.device, torch.int64)
        loss: torch.Tensor = self.learner(inputs, labels)
        return loss
