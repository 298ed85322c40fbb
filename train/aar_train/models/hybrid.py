"""The CNN, the MLP and their hybrid (paper 2, section 2.3)."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

import torch
from torch import nn

from aar.features.graphs import signal_graph
from aar_train.batches import tabulate
from aar_train.extractor import Extractor, learn
from aar_train.layers import ConvBlock
from aar_train.loop import Learner, Preprocessing, Protocol
from aar_train.models.handcrafted import input_signals, significant
from aar_train.objectives import Focal
from aar_train.splits import draw
from aar_train.task import Task

DROPOUT = 0.6
PROTOCOL = Protocol(
    epochs=400, batch=128, schedule=lambda epoch, epochs: 1.0, optimiser=torch.optim.Adam, weight_decay=0.01, clip=None
)

_SCALING_WINDOWS = 4096

# What a branch reads, its layers, and the length of what they give.
Branch: TypeAlias = tuple[Preprocessing, nn.Module, int]


class Interleave(nn.Module):
    """[batch, steps, axes] to one channel, x0 y0 z0 x1 y1 z1 and so on."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x.reshape(len(x), -1, 1)


def cnn_branch(task: Task) -> Branch:
    """On interleaved axes, a dilated filter is the paper's 3 x 1 kernel, and pooling by 6 is its 2 x 3."""
    samples, settings = task.windows.samples, task.settings
    fit_on = samples[draw(task.fold.train, _SCALING_WINDOWS, settings.seed)]
    graph = signal_graph(task.windows.shape, input_signals(settings), settings.domain == "dft", fit_on)
    rows, axes = graph.output.tensor.rows // 2, graph.output.tensor.channels
    pool = min(3, rows)
    layers = nn.Sequential(
        Interleave(),
        ConvBlock(1, 64, 3, pool=2 * axes, dilation=axes, norm=False),
        nn.Dropout(DROPOUT),
        ConvBlock(64, 16, 5, pool, norm=False),
        nn.Dropout(DROPOUT),
        nn.Flatten(),
        nn.Linear(rows // pool * 16, 5),
        nn.ReLU(),
        nn.Linear(5, 10),
        nn.ReLU(),
    )
    return Preprocessing(graph, tabulate(graph.run, samples)), layers, 10


def mlp_branch(task: Task) -> Branch:
    features = significant(task)
    assert features.table is not None
    layers = nn.Sequential(nn.Flatten(), nn.Linear(features.table.shape[1], 16), nn.ReLU(), nn.Dropout(DROPOUT))
    return Preprocessing(features.graph, features.table), layers, 16


class Joined(nn.Module):
    """A dense layer on the outputs of all branches."""

    def __init__(self, branches: Sequence[nn.Module], width: int, classes: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(branches)
        self.classify = nn.Linear(width, classes)

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        outputs = [branch(x) for branch, x in zip(self.branches, inputs, strict=True)]
        logits: torch.Tensor = self.classify(torch.cat(outputs, dim=1) if len(outputs) > 1 else outputs[0])
        return logits


def define(builders: Sequence[Callable[[Task], Branch]], task: Task) -> Learner:
    preprocessing, branches, widths = zip(*(build(task) for build in builders), strict=True)
    return Learner(Joined(branches, sum(widths), task.classes), Focal(task.class_counts, gamma=0.0), preprocessing)


def cnn(task: Task) -> Extractor:
    return learn(partial(define, [cnn_branch]), PROTOCOL, "float32", task)


def mlp(task: Task) -> Extractor:
    return learn(partial(define, [mlp_branch]), PROTOCOL, "float32", task)


def hcnn(task: Task) -> Extractor:
    return learn(partial(define, [cnn_branch, mlp_branch]), PROTOCOL, "float32", task)
