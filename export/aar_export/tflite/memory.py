"""A GRU memory in TFLite, with the reference's bytes: from `state` to `next_state` and the `scores` of each lag."""

import numpy as np

from aar.graph.memory import GruMemory
from aar.graph.ops.recurrent import LIMIT, IntegerGates
from aar_export.tflite.builder import TfliteBuilder, Value, image
from aar_export.tflite.ops.recurrent import FloatArithmetic, dense
from aar_export.tflite.steps import CHANNELS, as_float, join, reshape


def add_memory(net: TfliteBuilder, memory: GruMemory, vector: Value, state: Value) -> dict[str, Value]:
    on, gru = FloatArithmetic(net), memory.gru
    vector, state = (reshape(net, x, image(1, x.channels)) for x in (vector, state))
    hidden = on.channels(state, 0, gru.width)
    operands = dense(net, memory.gates_node, vector), dense(net, gru.recurrent_node(), hidden), hidden
    (hidden,) = gru.cell(IntegerGates(on), *(as_float(net, x) for x in operands))
    amendments = dense(net, memory.readout_node, net.op("CAST", hidden, like=state))
    scores = as_float(net, amendments)
    if memory.delay:
        held = as_float(net, on.channels(state, gru.width, memory.delay * memory.classes))
        zeros = net.constant(np.zeros(image(1, memory.classes), np.float32))
        scores = on.clip(on.add(scores, join(net, [zeros, held], CHANNELS)), LIMIT)
    next_state = net.op("CAST", join(net, [hidden, scores], CHANNELS), like=state)
    return {
        "next_state": reshape(net, next_state, (1, memory.words)),
        "scores": reshape(net, net.op("CAST", scores, like=amendments), (1, memory.delay + 1, memory.classes)),
    }
