"""A graph with its head: the whole path from a window to a label, and its two files."""

import hashlib
import json
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import safetensors.numpy

import aar.graph.ops  # noqa: F401  (a stored operator is found by the name of its class)
from aar.arrays import Array
from aar.errors import ModelError, StoreError
from aar.graph.core import Graph, Node
from aar.graph.heads import Head
from aar.io.record import decode, encode
from aar.sensor import WindowShape

FORMAT = 1


@dataclass(frozen=True)
class Answers:
    """What a model says of `n` windows. With no head there are no scores, and each label is 0."""

    vectors: Array  # [n, length], in the graph's output type
    scores: Array  # int32 or float32, [n, the head's score_count]
    labels: Array  # int32 [n]: a class index, or with a multi-label model a mask with bit i for class i


@dataclass(frozen=True, eq=False)
class Model:
    """A float or a quantised model."""

    shape: WindowShape
    classes: tuple[str, ...]
    graph: Graph
    head: Head | None
    multi_label: bool = False

    @property
    def exact(self) -> bool:
        """Whether a device gives the reference's bytes; if not, its vector is only close."""
        return all(node.op.exact for node in self.graph.nodes)

    @property
    def reads_counts(self) -> bool:
        """Whether the input is a sensor's window. An imported model takes its own int8 or float32 values instead."""
        return self.graph.input.tensor.dtype == "int16"

    def require_counts(self) -> None:
        if not self.reads_counts:
            raise ModelError("an imported model does not say how to make its input from a sensor's samples")

    def run(self, windows: Array) -> Answers:
        """Answer `windows`, [n, steps, channels] in the type of the graph's input."""
        vectors = self.graph.run(windows)
        if self.head is None:
            return Answers(vectors, np.empty((len(vectors), 0), np.int32), np.zeros(len(vectors), np.int32))
        return Answers(vectors, *self.head.decide(vectors))

    @cached_property
    def hash(self) -> str:
        """Sixteen hex digits that change with anything that changes an answer or its meaning."""
        return _digest(*self._contents())

    def save(self, stem: Path) -> None:
        """Write `stem`.json and `stem`.safetensors."""
        description, arrays = self._contents()
        stem.with_suffix(".json").write_text(json.dumps({"hash": self.hash, **description}), encoding="utf-8")
        stem.with_suffix(".safetensors").write_bytes(safetensors.numpy.save(arrays))

    @classmethod
    def load(cls, stem: Path, expected_hash: str | None = None) -> "Model":
        try:
            stored = json.loads(stem.with_suffix(".json").read_bytes())
            if stored["format"] > FORMAT:
                raise StoreError(f"{stem}.json has format {stored['format']}; upgrade aar-edge to open it")
            arrays = safetensors.numpy.load(stem.with_suffix(".safetensors").read_bytes())
            if expected_hash not in (None, stored["hash"]):
                raise StoreError(f"the files in {stem.parent} are from different runs; train it again")
            if stored.pop("hash") != _digest(stored, arrays):
                raise ValueError("the contents do not match their hash")
        except (OSError, ValueError, KeyError, TypeError, safetensors.SafetensorError) as error:
            raise StoreError(f"{stem}.json or {stem}.safetensors is missing or damaged: {error}") from error
        nodes: list[Node] = []
        for op, inputs, tensor, name in decode(stored["nodes"], arrays):
            nodes.append(Node(op, tuple(nodes[i] for i in inputs), tensor, name))
        shape = WindowShape(**{key: decode(value, arrays) for key, value in stored["shape"].items()})
        head = decode(stored["head"], arrays)
        return cls(shape, tuple(stored["classes"]), Graph(nodes[-1]), head, stored["multi_label"])

    def _contents(self) -> tuple[dict[str, object], dict[str, Array]]:
        arrays: dict[str, Array] = {}
        index = {node: i for i, node in enumerate(self.graph.nodes)}
        nodes = [(node.op, [index[source] for source in node.inputs], node.tensor, node.name) for node in index]
        description = {
            "format": FORMAT,
            "shape": asdict(self.shape),
            "classes": self.classes,
            "multi_label": self.multi_label,
            "nodes": encode(nodes, arrays),
            "head": encode(self.head, arrays),
        }
        return description, arrays


def _digest(description: dict[str, object], arrays: dict[str, Array]) -> str:
    digest = hashlib.sha256(json.dumps(description).encode())
    for key, array in sorted(arrays.items()):
        digest.update(f"{key} {array.dtype} {array.shape}".encode() + array.tobytes())
    return digest.hexdigest()[:16]
