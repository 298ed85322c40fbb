"""A model's memory in ONNX: from `state`, zeros if it is left out, to `next_state` and the `scores` of each lag."""

import numpy as np
from onnx import helper

from aar.graph.memory import FLOOR, GruMemory, HiddenMarkov
from aar.graph.model import Model
from aar.graph.ops.recurrent import LIMIT
from aar_export.onnx.builder import OnnxBuilder, element_type, int64
from aar_export.onnx.heads import vector_row
from aar_export.onnx.ops.recurrent import dense, step


def add_memory(net: OnnxBuilder, model: Model, head_scores: str) -> None:
    memory = model.memory
    assert isinstance(memory, GruMemory | HiddenMarkov)
    net.layer = "memory"
    state = net.cast(_given_or_zeros(net, memory.words), "int32")
    if isinstance(memory, GruMemory):
        state, scores = _gru(net, memory, net.reshape(state, 1, -1))
    else:
        state, scores = _markov(net, memory, _evidence(net, head_scores, model.gain), state)
    for name, x in ("next_state", net.reshape(state, -1)), ("scores", net.reshape(scores, memory.delay + 1, -1)):
        net.nodes.append(helper.make_node("Cast", [x], [name], to=element_type("int16")))


def _given_or_zeros(net: OnnxBuilder, words: int) -> str:
    size = net.op("Concat", net.op("Shape", "vector", end=1), int64(words), axis=0)
    branches = {
        "then_branch": helper.make_node("OptionalGetElement", ["state"], ["given"]),
        "else_branch": helper.make_node("Expand", [net.name(np.int16(0)), size], ["zeros"]),
    }
    graphs = {
        name: helper.make_graph(
            [node], name, [], [helper.make_tensor_value_info(node.output[0], element_type("int16"), None)]
        )
        for name, node in branches.items()
    }
    return net.op("If", net.op("OptionalHasElement", "state"), **graphs)


def _gru(net: OnnxBuilder, memory: GruMemory, state: str) -> tuple[str, str]:
    gates, width = dense(net, memory.gates_node, vector_row(net, memory.vector)), memory.gru.width
    (hidden,) = step(net, memory.gru, gates, net.slice(state, 2, 0, width))
    held = net.slice(state, 2, width, memory.delay * memory.classes)
    scores = net.op(
        "Add", dense(net, memory.readout_node, hidden), net.op("Pad", held, int64(memory.classes, 0), "", int64(2))
    )
    scores = net.op("Clip", scores, np.int32(-LIMIT), np.int32(LIMIT))
    return net.op("Concat", hidden, scores, axis=2), scores


def _evidence(net: OnnxBuilder, scores: str, gain: float) -> str:
    x = net.cast(scores, "float32")
    x = net.op("Mul", net.op("Sub", x, net.reduce("Max", x, 1)), np.float32(gain))
    return net.cast(net.op("Max", x, np.float32(FLOOR)), "int32")


def _below_best(net: OnnxBuilder, scores: str) -> str:
    return net.op("Max", net.op("Sub", scores, net.reduce("Max", scores, 1)), np.int32(FLOOR))


def _markov(net: OnnxBuilder, memory: HiddenMarkov, evidence: str, state: str) -> tuple[str, str]:
    classes, transitions = len(memory.transitions), memory.transitions.astype(np.int32)

    def part(index: int) -> str:
        return net.slice(state, 1, index * classes, classes)

    paths = net.reduce("Max", net.op("Add", net.reshape(part(0), classes, 1), transitions), 1, keep=False)
    paths = _below_best(net, net.op("Add", paths, evidence))
    state = net.op("Concat", paths, evidence, net.slice(state, 1, 0, 2 * classes * memory.delay), axis=1)
    scores, onward = [paths], evidence
    for lag in range(1, memory.delay + 1):
        ahead = net.reduce("Max", net.op("Add", net.reshape(onward, 1, classes), transitions), 2, keep=False)
        scores.append(_below_best(net, net.op("Add", part(2 * lag), ahead)))
        onward = net.op("Add", part(2 * lag + 1), ahead)
    return state, net.op("Concat", *scores, axis=1)
