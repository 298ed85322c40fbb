"""Takes a device through sequences of windows, and holds its decisions and its state to the reference."""

from dataclasses import dataclass

import numpy as np

from aar.arrays import Array
from aar.graph.decisions import Decisions
from aar.graph.model import Answers, Model
from aar_host.bench.device import Device
from aar_host.link.layouts import PENDING, step_type


@dataclass(frozen=True)
class Step:
    before: bytes  # the state
    window: Array
    reply: Array


class Follower:
    """Keeps the device's replies. It asks when the reference would, so a device that is out of step shows as wrong."""

    def __init__(self, device: Device, model: Model) -> None:
        self._device, self._model = device, model
        self._steps: list[bytes] = []
        self._asked: list[Step] = []
        self._decided: list[bytes] = []  # for each window, the reply that should hold its decision
        self._pending: list[tuple[int, bytes]] = []  # replies that should hold none, each with the latest window
        self._ended: list[tuple[int, bytes]] = []  # the last flush of each sequence

    @property
    def steps(self) -> Array:
        return self._parsed(self._steps)

    @property
    def decided(self) -> int:
        return len(self._decided)

    def step(self, window: Array, starts: bool) -> None:
        if starts and self._steps:
            self.end()
        reply = self._step(window)
        self._steps.append(reply)
        if len(self._steps) - self.decided > self._model.delay:
            self._decided.append(reply)
        else:
            self._pending.append((len(self._steps) - 1, reply))

    def end(self) -> None:
        while self.decided < len(self._steps):
            self._decided.append(self._device.flush())
        self._ended.append((len(self._steps) - 1, self._device.flush()))

    def make_steady(self, window: Array) -> None:
        """After sequences that were all shorter than the delay, step on until there is a step to price."""
        if not self._steady:
            for _ in range(self._model.delay + 1):
                self._step(window)

    @property
    def priced(self) -> list[Step]:
        """The first steps of a sequence give no decision, and so cost less than a collar's usual one."""
        return self._steady or self._asked

    def differences(self, windows: Array, starts: Array, answers: Answers) -> dict[str, Array]:
        """For each part, whether it is wrong in each window. `answers` are what the graph and head should give."""
        model, steps, decided = self._model, self.steps, self._parsed(self._decided)
        expected, decision = model.decide(windows, starts, answers), np.zeros(len(windows), bool)
        decision[: len(decided)] = wrong_decisions(decided["decision"], decided["full"]["label"], expected)
        for index, reply in (*self._pending, *self._ended):
            decision[index] |= self._parsed([reply])["full"]["label"][0] != PENDING
        state = (steps["state"] != model.states(windows, starts, answers)).any(axis=1)
        for index, reply in self._ended:
            state[index] |= self._parsed([reply])["state"].any()
        quick = (steps["label_only"]["label"] != steps["full"]["label"]) | (steps["states_differ"] != 0)
        return {"decision": decision, "state": state, "label-only step": quick}

    @property
    def _steady(self) -> list[Step]:
        return [step for step in self._asked if step.reply["full"]["label"] != PENDING]

    def _step(self, window: Array) -> bytes:
        before, reply = self._device.state, self._device.step(window)
        self._asked.append(Step(before, window, self._parsed([reply])[0]))
        return reply

    def _parsed(self, replies: list[bytes]) -> Array:
        return np.frombuffer(b"".join(replies), step_type(self._model))


def wrong_decisions(written: Array, returned: Array, expected: Decisions) -> Array:
    """Of the first windows: `written` are the device's aar_decisions, and `returned` what its calls returned."""
    first = slice(len(written))
    wrong = (returned != expected.labels[first]) | (written["label"] != expected.labels[first])
    wrong |= (written["confidence"] != expected.confidence[first]) | (written["flag"] != expected.flags[first])
    return np.asarray(wrong | (written["scores"] != expected.scores[first]).any(axis=1))
