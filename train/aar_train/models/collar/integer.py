"""A trained network as the graphs, head and memory that a device runs."""

import numpy as np
from torch import nn

from aar.arrays import Array
from aar.graph import build
from aar.graph.core import Graph, Node
from aar.graph.gptq import quantise_weights
from aar.graph.heads import Linear
from aar.graph.memory import GruMemory
from aar.graph.ops import BandStatistics, Conv
from aar.graph.ranges import relu_range
from aar_train.extractor import Extractor
from aar_train.models.collar.network import DELAY, Network

_RANGE_QUANTILE = 0.9995


def converted(network: Network, bands: Node, mean: Array, gain: Array, statistics: Array) -> Extractor:
    """`network` reads (statistics - mean) * gain. `statistics` are a sample, int8 [excerpts, windows, size]."""
    assert isinstance(bands.op, BandStatistics)
    as_trained = node = bands
    stored = statistics.reshape(-1, 1, statistics.shape[2])
    offset = mean  # with `gain`, from what `node` holds to what the next layer was trained on
    for name in ("first", "second"):
        layer = _arrays(getattr(network, name))
        weights = layer["weight"] * gain
        bias, x = layer["bias"] - weights @ offset, node.tensor.real(stored)
        like = build.dense(node, weights).tensor
        tensor, gain, _ = relu_range(like, np.maximum(x[:, 0] @ weights.T + bias, 0), _RANGE_QUANTILE, shared=False)
        weights, bias = (weights / gain[:, None])[:, None].astype(np.float32), (bias / gain).astype(np.float32)
        as_trained = build.apply(Conv(weights, bias, low=0), as_trained, name=name)
        rounded = Conv(*quantise_weights(weights, bias, x, node.tensor, tensor), low=tensor.zero_point, high=127)
        node, offset = Node(rounded, (node,), tensor, name), np.zeros(len(bias))
        stored = rounded.run(node, stored)
    head, gru = _arrays(network.head), _arrays(network.gru)
    gru["weight_ih_l0"] = (gru["weight_ih_l0"] * gain).astype(np.float32)
    sequences = stored.reshape(*statistics.shape[:2], -1)
    return Extractor(
        Graph(as_trained),
        Graph(node),
        sum(parameter.numel() for parameter in network.parameters()),
        head=Linear.of(head["weight"] * gain, head["bias"], node.tensor, stored[:, 0]),
        memory=GruMemory.of(gru, _arrays(network.readout), DELAY, node.tensor, sequences),
        reads_posture=bands.op.posture,
    )


def _arrays(module: nn.Module) -> dict[str, Array]:
    return {name: values.numpy() for name, values in module.state_dict().items()}
