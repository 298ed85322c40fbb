"""Writes model.onnx."""

from pathlib import Path

import onnx
from onnx import helper

from aar.graph.core import Node
from aar.graph.model import Model
from aar.graph.ops import Conv
from aar.io.files import atomic_file
from aar_export.network import Network, describe, rule_for
from aar_export.onnx.builder import OnnxBuilder, element_type
from aar_export.onnx.heads import add_head
from aar_export.onnx.memory import add_memory
from aar_export.onnx.ops import RULES
from aar_export.onnx.stored import carry, stored

OPSETS = {"": 21, "ai.onnx.ml": 3}


def write_onnx(model: Model, path: Path) -> None:
    """Write the network, with the output `vector`; its head, with `label`; and its memory, as `memory.py` says."""
    network, vector = Network.of(model.graph), model.graph.output.tensor
    net = OnnxBuilder(ordered=not any(map(_is_for_a_pc, network.layers)))
    _add_network(net, network)
    inputs = [_port(name, x.tensor.dtype, x.tensor.rows, x.tensor.channels) for name, x in network.inputs.items()]
    outputs = [_port("vector", vector.dtype, vector.size)]
    if model.head is not None:
        scores = add_head(net, model.head)
        outputs.append(_port("label", "int64"))
        if memory := model.memory:
            add_memory(net, model, scores)
            state = _port("state", "int16", memory.words)
            inputs.append(helper.make_value_info("state", helper.make_optional_type_proto(state.type)))
            outputs += [
                _port("next_state", "int16", memory.words),
                _port("scores", "int16", memory.delay + 1, len(model.classes)),
            ]
    graph = helper.make_graph(net.nodes, "aar", inputs, outputs, net.constants)
    domains = {"", *(node.domain for node in graph.node)}
    opsets = [helper.make_opsetid(domain, version) for domain, version in OPSETS.items() if domain in domains]
    proto = helper.make_model_gen_version(graph, opset_imports=opsets, producer_name="aar-edge")
    helper.set_model_props(proto, describe(model))
    with atomic_file(path) as scratch:
        scratch.write_bytes(proto.SerializeToString())


def _is_for_a_pc(node: Node) -> bool:
    """Only a float model has such a layer, and its sums have no fixed order for the other layers to keep."""
    return isinstance(node.op, Conv) and node.tensor.is_float and not node.op.is_small_dense


def _port(name: str, dtype: str, *shape: int) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, element_type(dtype), ["n", *shape])


def _add_network(net: OnnxBuilder, network: Network) -> None:
    output = network.graph.output
    values = {node: carry(net, name, node.tensor.dtype) for name, node in network.inputs.items()}
    for node in network.layers:
        net.layer = node.name
        values[node] = rule_for(node, RULES, "ONNX")(net, node, node.op, *(values[source] for source in node.inputs))
    vector = stored(net, values[output], output.tensor, output.tensor.dtype)
    net.nodes.append(helper.make_node("Flatten", [vector], ["vector"]))
