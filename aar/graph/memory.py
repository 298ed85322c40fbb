"""What a model carries from one window to the next, so that a label can rest on the windows around it."""

import numpy as np

from aar.arrays import Array
from aar.errors import ModelError
from aar.graph.core import Node, Tensor
from aar.graph.heads.linear import score_tensor
from aar.graph.ops.conv import Conv
from aar.graph.ops.recurrent import LIMIT, Gru, Recurrent, cell_tensor, dense_node, quantised_dense
from aar.io.record import Record

MAX_DELAY = 8
# Scores are held above this, in 1/NAT. It is certainty enough, and sums of a few still fit int16.
FLOOR = -8192


class Memory(Record):
    """A state of int16 words, all zero at the start of a sequence."""

    delay: int  # a window is judged once so many more have come

    def __post_init__(self) -> None:
        if not 0 <= self.delay <= MAX_DELAY:
            raise ModelError(f"a model may answer at most {MAX_DELAY} windows late, not {self.delay}")

    @property
    def words(self) -> int:
        raise NotImplementedError

    def inputs(self, vectors: Array, evidence: Array) -> Array:
        """What `step` takes from each window: from its vector, or from its head's scores in 1/NAT."""
        raise NotImplementedError

    def step(self, inputs: Array, state: Array) -> Array:
        """The next state of each of a batch of sequences."""
        raise NotImplementedError

    def scores(self, states: Array) -> Array:
        """[n, delay + 1, classes], in 1/NAT: of the newest window, of the one before it, and so on."""
        raise NotImplementedError

    def states(self, inputs: Array, starts: Array) -> Array:
        """The state after each window. All sequences advance together, longest first."""
        firsts = np.flatnonzero(starts)
        lengths = np.diff(firsts, append=len(starts))
        order = np.argsort(-lengths, kind="stable")
        firsts, lengths = firsts[order], lengths[order]
        states, state = np.empty((len(starts), self.words), np.int16), np.zeros((len(firsts), self.words), np.int16)
        for place in range(lengths.max(initial=0)):
            rows = firsts[: np.count_nonzero(lengths > place)] + place
            states[rows] = state = self.step(inputs[rows], state[: len(rows)])
        return states


class GruMemory(Memory):
    """One GRU over the windows' vectors. Each hidden state scores the newest window and amends those held back.

    The state is the hidden vector, then the scores so far: [delay + 1, classes], newest window first.
    """

    vector: Tensor
    gates: Conv
    gru: Recurrent
    readout: Conv  # to [delay + 1, classes]

    @classmethod
    def of(
        cls, gru: dict[str, Array], readout: dict[str, Array], delay: int, vector: Tensor, sequences: Array
    ) -> "GruMemory":
        """From the `state_dict`s of torch's GRU and Linear, and some stored vectors, [sequences, windows, length]."""
        x = vector.real(sequences)
        cell = Gru(Conv(gru["weight_hh_l0"][:, None], gru["bias_hh_l0"]))
        weights, bias = gru["weight_ih_l0"], gru["bias_ih_l0"]
        hidden = cell.patches(x @ weights.T + bias)
        scores = score_tensor(len(readout["bias"]))
        return cls(
            delay,
            vector,
            quantised_dense(weights, bias, x, vector, cell_tensor(1, len(bias))),
            cell.in_integers(hidden),
            quantised_dense(readout["weight"], readout["bias"], hidden, cell_tensor(1, cell.width), scores),
        )

    @property
    def words(self) -> int:
        return self.gru.width + len(self.readout.bias)

    @property
    def classes(self) -> int:
        return len(self.readout.bias) // (self.delay + 1)

    @property
    def gates_node(self) -> Node:
        return dense_node(self.gates, self.vector, cell_tensor(1, len(self.gates.bias)), "gates")

    @property
    def readout_node(self) -> Node:
        return dense_node(self.readout, cell_tensor(1, self.gru.width), score_tensor(len(self.readout.bias)), "readout")

    def inputs(self, vectors: Array, evidence: Array) -> Array:
        return self.gates.run(self.gates_node, vectors[:, None])

    def step(self, inputs: Array, state: Array) -> Array:
        width = self.gru.width
        (hidden,) = self.gru.step(inputs, state[:, None, :width])
        scores = self.readout.run(self.readout_node, hidden)[:, 0].astype(np.int32)
        scores[:, self.classes :] += state[:, width : -self.classes]
        return np.hstack([hidden[:, 0], scores.clip(-LIMIT, LIMIT)]).astype(np.int16)

    def scores(self, states: Array) -> Array:
        return states[:, self.gru.width :].reshape(len(states), self.delay + 1, -1)


class HiddenMarkov(Memory):
    """A fixed-lag smoother: a class scores as the best path of labels through it does (max-product, as in Viterbi).

    The state is [delay + 1, 2, classes], newest first: for each window, its best paths so far and its own evidence.
    """

    transitions: Array  # int16 [from, to]: log odds in 1/NAT, none below FLOOR

    @property
    def words(self) -> int:
        return (self.delay + 1) * 2 * len(self.transitions)

    def inputs(self, vectors: Array, evidence: Array) -> Array:
        return evidence

    def step(self, inputs: Array, state: Array) -> Array:
        classes = len(self.transitions)
        paths = (state[:, :classes, None].astype(np.int32) + self.transitions).max(axis=1) + inputs
        return np.hstack([below_best(paths), inputs, state[:, : -2 * classes]]).astype(np.int16)

    def scores(self, states: Array) -> Array:
        paths, evidence = states.reshape(len(states), self.delay + 1, 2, -1).astype(np.int32).transpose(2, 1, 0, 3)
        ahead = np.zeros_like(paths)  # the best paths on from each class to the newest window
        for lag in range(self.delay):
            ahead[lag + 1] = (self.transitions + (evidence[lag] + ahead[lag])[:, None]).max(axis=2)
        return below_best(paths + ahead).swapaxes(0, 1)


def below_best(scores: Array) -> Array:
    """With the best class at zero, and none below FLOOR."""
    return np.asarray(np.maximum(scores - scores.max(axis=-1, keepdims=True), FLOOR))
