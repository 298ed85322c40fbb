"""Writes model.tflite."""

from pathlib import Path

from aar.graph import ops
from aar.graph.memory import GruMemory
from aar.graph.model import Model
from aar.graph.ops.recurrent import cell_tensor
from aar.io.files import atomic_file
from aar_export.network import Network, describe, rule_for
from aar_export.tflite.builder import TfliteBuilder, image
from aar_export.tflite.c_array import write_c_array
from aar_export.tflite.memory import add_memory
from aar_export.tflite.ops import RULES
from aar_export.tflite.steps import reshape


def write_tflite(model: Model, path: Path) -> bool:
    """Write the network and any GRU after it, without the head, and beside it the same as a C array.

    Returns False, and writes nothing, if features go into the head with no network between.
    """
    network = Network.of(model.graph)
    only_features = all(isinstance(node.op, ops.Convert | ops.Concat | ops.Reshape) for node in network.layers)
    if only_features and not model.exact:
        return False
    net, output = TfliteBuilder(), model.graph.output
    inputs, values = {}, {}
    for name, node in network.inputs.items():
        inputs[name] = net.tensor((1, node.tensor.rows, node.tensor.channels), node.tensor)
        values[node] = reshape(net, inputs[name], image(node.tensor.rows, node.tensor.channels))
    for node in network.layers:
        values[node] = rule_for(node, RULES, "TFLite")(net, node, node.op, *(values[source] for source in node.inputs))
    vector = reshape(net, values[output], (1, output.tensor.size))
    outputs = {"vector": vector}
    if isinstance(model.memory, GruMemory):
        inputs["state"] = net.tensor((1, model.memory.words), cell_tensor(1, 1))
        outputs |= add_memory(net, model.memory, vector, inputs["state"])
    flatbuffer = net.flatbuffer(inputs, outputs, describe(model))
    write_c_array(model, flatbuffer, net.kinds, path.parent)
    with atomic_file(path) as scratch:
        scratch.write_bytes(flatbuffer)
    return True
