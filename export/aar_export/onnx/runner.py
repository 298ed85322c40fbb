"""Runs model.onnx in ONNX Runtime, as a user would."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnxruntime

from aar.arrays import Array
from aar.graph.model import Model
from aar_export.network import Network

# Windows in one call: few enough that a layer's values stay in the processor's cache.
_BATCH = 8


@dataclass(frozen=True)
class OnnxAnswers:
    """What the file gives for each window."""

    vectors: Array
    labels: Array
    scores: Array | None = None  # of a memory, with the windows as one sequence: [n, delay + 1, classes]


def run_onnx(path: Path, model: Model, windows: Array) -> OnnxAnswers:
    """Answer int16 `windows` with the file that was written for `model`."""
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # leaves idle cores to other work
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    feed, vector = Network.of(model.graph).feed(windows), model.graph.output.tensor
    vectors, labels = np.empty((len(windows), vector.size), vector.dtype), np.zeros(len(windows), np.int32)
    size, scores = 1 if model.memory else _BATCH, []
    state: dict[str, Array] = {}
    for first in range(0, len(windows), size):
        batch = slice(first, first + size)
        vectors[batch], *rest = session.run(None, {name: values[batch] for name, values in feed.items()} | state)
        if model.head:
            labels[batch] = rest[0]
        if model.memory:
            state = {"state": rest[1]}
            scores.append(rest[2])
    return OnnxAnswers(vectors, labels, np.concatenate(scores) if scores else None)
