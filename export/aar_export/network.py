"""What model.onnx and model.tflite share: where they start, and what they say about themselves."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import TypeVar

import numpy as np

from aar.arrays import Array
from aar.errors import ModelError
from aar.graph.core import Graph, Node, Op
from aar.graph.model import Model

_Rule = TypeVar("_Rule")


@dataclass(frozen=True)
class Network:
    """The part of a graph that the files hold: all that follows the window and any handcrafted features."""

    inputs: dict[str, Node]  # `window`, `features` or `signals`; a second of one kind is `features_2`
    layers: tuple[Node, ...]  # each after its inputs
    graph: Graph

    @classmethod
    def of(cls, graph: Graph) -> "Network":
        needed = {graph.output}
        for node in reversed(graph.nodes):
            if node in needed and node.op.exact:
                needed.update(node.inputs)
        inputs: dict[str, Node] = {}
        layers = []
        for node in filter(needed.__contains__, graph.nodes):
            if node.op.exact and node is not graph.input:
                layers.append(node)
                continue
            kind = "window" if node is graph.input else type(node.op).__name__.lower()
            earlier = sum(name.startswith(kind) for name in inputs)
            inputs[f"{kind}_{earlier + 1}" if earlier else kind] = node
        return cls(inputs, tuple(layers), graph)

    def feed(self, windows: Array) -> dict[str, Array]:
        """Each input's values, [n, rows, channels], computed by the reference."""
        return {
            name: np.ascontiguousarray(Graph(node).run(windows)).reshape(-1, node.tensor.rows, node.tensor.channels)
            for name, node in self.inputs.items()
        }


def rule_for(node: Node, rules: Mapping[type[Op], _Rule], back_end: str) -> _Rule:
    if type(node.op) not in rules:
        raise ModelError(f"layer {node.name} ({type(node.op).__name__}) has no {back_end} form")
    return rules[type(node.op)]


def describe(model: Model) -> dict[str, str]:
    """The files' metadata. All but the hash is JSON."""
    vector = model.graph.output.tensor
    facts = {
        "classes": model.classes,
        "multi_label": model.multi_label,
        "vector_scale": float(vector.scale),
        "vector_zero_point": int(vector.zero_point),
    }
    if model.memory:
        facts |= {"delay": model.delay, "bias": model.bias}
    if model.reads_counts:
        facts |= {**asdict(model.shape), "counts_per_unit": model.shape.counts_per_unit}
    return {"model_hash": model.hash} | {key: json.dumps(value) for key, value in facts.items()}
