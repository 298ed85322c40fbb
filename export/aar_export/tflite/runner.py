"""Runs model.tflite in the TFLite Micro interpreter."""

from pathlib import Path

import joblib
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from aar.arrays import Array
from aar.graph.model import Model
from aar_export.network import Network
from aar_export.tflite.arena import SIZES, has_tflite_micro

# The interpreter holds Python's lock, so long runs are shared between processes. This much work repays starting one.
_MACS_PER_PROCESS = 10**9


def run_tflite(path: Path, model: Model, windows: Array) -> Array | None:
    """The vectors, [n, length], for int16 `windows`; None where `tflite-micro` cannot be imported."""
    if not has_tflite_micro():
        return None
    processes = min(joblib.cpu_count(), 1 + model.graph.macs * len(windows) // _MACS_PER_PROCESS)
    inputs = [np.array_split(values, processes) for values in Network.of(model.graph).feed(windows).values()]
    calls = (joblib.delayed(_interpret)(path.read_bytes(), share) for share in zip(*inputs, strict=True))
    vector = model.graph.output.tensor
    shares = joblib.Parallel(processes, max_nbytes=None)(calls)
    return np.array([row for share in shares for row, *_ in share], vector.dtype).reshape(-1, vector.size)


def tflite_scores(path: Path, model: Model, windows: Array) -> Array:
    """The scores of a GRU memory, with the windows as one sequence: [n, delay + 1, classes]."""
    inputs = tuple(Network.of(model.graph).feed(windows).values())
    return np.concatenate([scores for _, _, scores in _interpret(path.read_bytes(), inputs)])


def _interpret(flatbuffer: bytes, inputs: tuple[Array, ...]) -> list[list[Array]]:
    """Each call's outputs. An input after `inputs` is the state, which the second output gives."""
    from tflite_micro import runtime

    interpreter = runtime.Interpreter.from_bytes(flatbuffer, arena_size=SIZES[-1])
    graph = schema.Model.GetRootAs(flatbuffer).Subgraphs(0)
    state = [
        np.zeros(interpreter.get_input_details(i)["shape"], np.int16) for i in range(len(inputs), graph.InputsLength())
    ]
    outputs = []
    for example in zip(*inputs, strict=True):
        for position, values in enumerate([*example, *state]):
            interpreter.set_input(values.reshape(interpreter.get_input_details(position)["shape"]), position)
        interpreter.invoke()
        outputs.append([interpreter.get_output(i).copy() for i in range(graph.OutputsLength())])
        state = outputs[-1][1 : 1 + len(state)]
    return outputs
