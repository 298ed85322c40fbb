"""What a float graph's tensors hold on the calibration windows."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from aar.arrays import Array
from aar.errors import ModelError
from aar.graph.core import Graph, Node

_PATCHES = 4096


@dataclass(frozen=True)
class Calibration:
    """Statistics by node."""

    peaks: dict[Node, Array]  # the largest magnitude in each window: [windows, channels]
    patches: dict[Node, Array]  # a sample of what each convolution reads: [n, taps, channels]
    outputs: Array  # [windows, output size]


def calibrate(graph: Graph, windows: Array) -> Calibration:
    random = np.random.default_rng(0)
    each = -(-_PATCHES // len(windows))
    peaks: dict[Node, list[Array]] = defaultdict(list)
    patches: dict[Node, list[Array]] = defaultdict(list)
    outputs = []
    for node, value in graph.values(windows):
        peaks[node].append(np.abs(value, dtype=np.float32).max(axis=1))
        if not np.isfinite(peaks[node][-1]).all():
            raise ModelError(f"layer {node.name} gives values that are not finite; training has diverged")
        for user in graph.users[node]:
            if node is user.inputs[0] and (read := user.op.patches(value)) is not None:
                patches[user].append(np.concatenate(read[:, random.permutation(read.shape[1])[:each]]))
        if node is graph.output:
            outputs.append(value.reshape(len(value), -1))
    return Calibration(_joined(peaks), _joined(patches), np.concatenate(outputs))


def _joined(parts: dict[Node, list[Array]]) -> dict[Node, Array]:
    return {node: np.concatenate(batches) for node, batches in parts.items()}
