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
from aar_export.onnx.heads import head_graph
from aar_export.onnx.ops import RULES
from aar_export.onnx.stored import carry, stored

OPSETS = {"": 21, "ai.onnx.ml": 3}


def write_onnx(model: Model, path: Path) -> None:
    """Write the network and its head, with the outputs `vector` and, if there is a head, `label`."""
    graph = _network_graph(Network.of(model.graph))
    if model.head is not None:
        head = head_graph(model.head, model.graph.output.tensor)
        graph.node.extend(head.node)
        graph.initializer.extend(head.initializer)
        graph.output.append(helper.make_tensor_value_info("label", element_type("int64"), ["n"]))
    domains = {"", *(node.domain for node in graph.node)}
    opsets = [helper.make_opsetid(domain, version) for domain, version in OPSETS.items() if domain in domains]
    proto = helper.make_model_gen_version(graph, opset_imports=opsets, producer_name="aar-edge")
    helper.set_model_props(proto, describe(model))
    with atomic_file(path) as scratch:
        scratch.write_bytes(proto.SerializeToString())


def _is_for_a_pc(node: Node) -> bool:
    """Only a float model has such a layer, and its sums have no fixed order for the other layers to keep."""
    return isinstance(node.op, Conv) and node.tensor.is_float and not node.op.is_small_dense


def _network_graph(network: Network) -> onnx.GraphProto:
    net, output = OnnxBuilder(ordered=not any(map(_is_for_a_pc, network.layers))), network.graph.output
    values = {node: carry(net, name, node.tensor.dtype) for name, node in network.inputs.items()}
    for node in network.layers:
        net.layer = node.name
        values[node] = rule_for(node, RULES, "ONNX")(net, node, node.op, *(values[source] for source in node.inputs))
    vector = stored(net, values[output], output.tensor, output.tensor.dtype)
    net.nodes.append(helper.make_node("Flatten", [vector], ["vector"]))
    inputs = [
        helper.make_tensor_value_info(name, element_type(x.tensor.dtype), ["n", x.tensor.rows, x.tensor.channels])
        for name, x in network.inputs.items()
    ]
    outputs = [helper.make_tensor_value_info("vector", element_type(output.tensor.dtype), ["n", output.tensor.size])]
    return helper.make_graph(net.nodes, "aar", inputs, outputs, net.constants)
