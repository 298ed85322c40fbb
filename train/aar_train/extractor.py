"""The part of a model before its head: window to vector, in float and quantised."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

import numpy as np

from aar.arrays import Array
from aar.graph.core import Graph
from aar.graph.heads import Head
from aar.graph.memory import Memory
from aar.graph.ops import Convert
from aar.graph.passes.quantise import on_grid, quantise
from aar_train.splits import draw
from aar_train.task import Task

if TYPE_CHECKING:
    from aar_train.loop import Learner, Protocol

CALIBRATION_WINDOWS = 512

_SCALER_WINDOWS = 2048
_STANDARD_STEP = 3 / 64  # of a deviation, so that int8 reaches six of them either way


@dataclass(frozen=True)
class Extractor:
    """A graph as it was trained, and its quantised form. For handcrafted features they are one."""

    graph: Graph
    int8_graph: Graph
    parameters: int = 0  # trained ones, with those that only training uses
    losses: tuple[float, ...] = ()  # on the validation windows, after each epoch
    table: Array | None = None  # every window's vector, where those are known already
    head: Head | None = None  # one that was trained with the network
    memory: Memory | None = None  # likewise
    reads_posture: bool = True  # whether turning the sensor changes its answers

    @property
    def float_graph(self) -> Graph:
        """`graph`, rounded at its end as `int8_graph` is, so that one head reads both."""
        rounded = not self.graph.output.tensor.is_float
        return self.graph if rounded else on_grid(self.graph, self.int8_graph.output.tensor)


def calibration_indices(task: Task) -> Array:
    """Training windows, as many of each label as there can be, so that a rare behaviour's range is kept."""
    labels = task.windows.labels[task.fold.train]
    kinds = np.unique(labels)
    each = max(1, CALIBRATION_WINDOWS // len(kinds))
    return np.sort(np.concatenate([draw(task.fold.train[labels == k], each, task.settings.seed) for k in kinds]))


def standardised(extractor: Extractor, task: Task) -> Extractor:
    """Each value of an int8 vector gets mean 0 and deviation 1 on the training windows, as part of its rounding."""
    grid = extractor.int8_graph.output.tensor
    windows = task.windows.samples[draw(task.fold.train, _SCALER_WINDOWS, task.settings.seed)]
    vectors = extractor.graph.output.tensor.real(extractor.graph.run(windows))
    mean, deviation = vectors.mean(axis=0), np.maximum(vectors.std(axis=0), grid.scale)

    def changed(graph: Graph) -> Graph:
        node, op = graph.output, graph.output.op
        assert isinstance(op, Convert)
        op = replace(op, offset=op.offset + mean / op.gain, gain=op.gain / deviation)
        return Graph(replace(node, op=op, tensor=replace(grid, scale=_STANDARD_STEP, zero_point=0)))

    return Extractor(
        changed(extractor.float_graph), changed(extractor.int8_graph), extractor.parameters, extractor.losses
    )


def learn(
    define: Callable[[Task], "Learner"], protocol: "Protocol", output: Literal["int8", "float32"], task: Task
) -> Extractor:
    """Train the network that `define` builds, trace it and quantise it."""
    # Torch takes seconds to load, which handcrafted features, a refit and a refusal can do without.
    import torch

    from aar_train.loop import optimise
    from aar_train.preprocessing import whole_network
    from aar_train.tracing.trace import trace

    with torch.random.fork_rng():
        torch.manual_seed(task.settings.seed)
        learner = define(task)
        losses = optimise(learner, protocol, task)
    task.progress("quantising", 1.0)
    graph = trace(whole_network(learner), task.windows.shape)
    quantised = quantise(graph, task.windows.samples[calibration_indices(task)], output)
    parameters = sum(parameter.numel() for parameter in learner.parameters())
    return Extractor(graph, quantised, parameters, tuple(losses))
