"""A graph with its head: the whole path from a window to a label, and its two files."""

import hashlib
import json
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from pathlib import Path

import numpy as np
import safetensors.numpy

import aar.graph.ops  # noqa: F401  (a stored operator is found by the name of its class)
from aar.arrays import Array
from aar.errors import ModelError, StoreError
from aar.graph.core import Graph, Node
from aar.graph.decisions import NO_LABEL, Decisions, confidence_of, evidence_of, margins_of
from aar.graph.guard import HISTORY, Guard, flags_of, histories
from aar.graph.heads import Head
from aar.graph.heads.base import NAT, label_of
from aar.graph.memory import Memory
from aar.io.record import decode, encode, is_default
from aar.sensor import WindowShape

FORMAT = 2  # version 1 has none of the fields of a Model that follow `multi_label`

# An aar_state starts with the windows held back (two words), the windows seen, and the guard's three histories.
_STATE_HEADER = 6


@dataclass(frozen=True)
class Answers:
    """What a model says of `n` windows. With no head there are no scores, and each label is 0."""

    vectors: Array  # [n, length], in the graph's output type
    scores: Array  # int32 or float32, [n, the head's score_count]
    labels: Array  # int32 [n]: a class index, or with a multi-label model a mask with bit i for class i


@dataclass(frozen=True, eq=False)
class Model:
    """A float or a quantised model. `run` judges each window alone, and `decide` follows sequences as a collar does."""

    shape: WindowShape
    classes: tuple[str, ...]
    graph: Graph
    head: Head | None
    multi_label: bool = False
    memory: Memory | None = None
    guard: Guard | None = None
    gain: float = NAT  # from the head's scores, or the vector if it has none, to log odds in 1/NAT
    confidence: Array | None = None  # uint8: the share of right labels at each of CONFIDENCE_MARGINS, of 255
    bias: tuple[int, ...] = ()  # added to each class's score before the label is chosen: the operating point

    def __post_init__(self) -> None:
        if self.head is None:  # all that follows a head goes with it
            for field in _AFTER_HEAD:
                object.__setattr__(self, field.name, field.default)

    @property
    def delay(self) -> int:
        """Windows that a collar waits before it judges one."""
        return self.memory.delay if self.memory else 0

    @property
    def calibrated(self) -> bool:
        return self.confidence is not None

    @property
    def state_bytes(self) -> int:
        """Of an aar_state."""
        words = self.memory.words if self.memory else 0
        return 2 * (_STATE_HEADER + words + words % 2) if self.head else 0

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

    def decide(self, windows: Array, starts: Array | None = None, answers: Answers | None = None) -> Decisions:
        """Follow one unbroken sequence of windows, or several that begin where `starts` is true.

        `answers` saves running the graph again, where they are known.
        """
        places, remaining = _places(len(windows), starts)
        if self.head is None:
            raise ModelError("this model has no head, so it gives no labels")
        if not len(windows):
            none = np.empty(0, np.int32)
            return Decisions(none, none.astype("u1"), none.astype("u1"), none.reshape(0, len(self.classes)), none)
        answers, lag = answers or self.run(windows), np.minimum(remaining, self.delay)
        judged_at = np.arange(len(windows)) + lag
        labels, scores = answers.labels, self.evidence(answers)
        if self.memory:
            scores = self.memory.scores(self.memories(answers, places == 0))[judged_at, lag].astype(np.int32)
        if self.memory or self.bias:
            labels = label_of(scores + np.array(self.bias or 0), self.multi_label)
        flags = flags_of(self._histories(windows, places)[judged_at], places[judged_at] + 1, lag)
        margins = margins_of(scores, labels, self.multi_label)
        confidence = np.zeros_like(flags) if self.confidence is None else confidence_of(self.confidence, margins)
        return Decisions(np.where(flags, NO_LABEL, labels), confidence * (flags == 0), flags, scores, margins)

    def evidence(self, answers: Answers) -> Array:
        """Each window's own log odds, [n, classes]."""
        return evidence_of(answers.scores if answers.scores.size else answers.vectors, self.gain, self.multi_label)

    def memories(self, answers: Answers, starts: Array) -> Array:
        """The memory's state after each window: int16 [n, words]."""
        assert self.memory
        return self.memory.states(self.memory.inputs(answers.vectors, self.evidence(answers)), starts)

    def states(self, windows: Array, starts: Array | None = None, answers: Answers | None = None) -> Array:
        """The bytes of a device's aar_state after each step: [n, state_bytes]."""
        places = _places(len(windows), starts)[0]
        words = np.zeros((len(windows), self.state_bytes // 2), "<i2")
        words[:, 0], words[:, 2] = np.minimum(places + 1, self.delay), np.minimum(places + 1, HISTORY)
        words[:, 3:_STATE_HEADER] = self._histories(windows, places)
        if self.memory:
            memories = self.memories(answers or self.run(windows), places == 0)
            words[:, _STATE_HEADER : _STATE_HEADER + self.memory.words] = memories
        return words.view(np.uint8)

    def _histories(self, windows: Array, places: Array) -> Array:
        odd = self.guard.odd(windows, self.shape.channels) if self.guard else np.zeros((len(windows), 3), bool)
        return histories(odd, places)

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
        later = {field.name: decode(stored[field.name], arrays) for field in _AFTER_HEAD if field.name in stored}
        return cls(shape, tuple(stored["classes"]), Graph(nodes[-1]), head, stored["multi_label"], **later)

    def _contents(self) -> tuple[dict[str, object], dict[str, Array]]:
        arrays: dict[str, Array] = {}
        index = {node: i for i, node in enumerate(self.graph.nodes)}
        nodes = [(node.op, [index[source] for source in node.inputs], node.tensor, node.name) for node in index]
        later = {f.name: value for f in _AFTER_HEAD if not is_default(value := getattr(self, f.name), f.default)}
        description = {
            "format": FORMAT if later else 1,
            "shape": asdict(self.shape),
            "classes": self.classes,
            "multi_label": self.multi_label,
            "nodes": encode(nodes, arrays),
            "head": encode(self.head, arrays),
            **{name: encode(value, arrays) for name, value in later.items()},
        }
        return description, arrays


_AFTER_HEAD = fields(Model)[5:]


def _places(count: int, starts: Array | None) -> tuple[Array, Array]:
    """How many windows come before each in its sequence, and how many after."""
    index = np.arange(count)
    firsts = np.flatnonzero((index == 0) | (False if starts is None else np.asarray(starts, bool)))
    lengths = np.diff(firsts, append=count)
    places = index - firsts.repeat(lengths)
    return places, lengths.repeat(lengths) - 1 - places


def _digest(description: dict[str, object], arrays: dict[str, Array]) -> str:
    digest = hashlib.sha256(json.dumps(description).encode())
    for key, array in sorted(arrays.items()):
        digest.update(f"{key} {array.dtype} {array.shape}".encode() + array.tobytes())
    return digest.hexdigest()[:16]
