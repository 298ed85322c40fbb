"""Cuts one recording into windows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from aar.arrays import Array
from aar.dataset.audit import Audit, listed
from aar.dataset.cleaning.resampling import resampled
from aar.dataset.description import Description
from aar.dataset.recording import Recording, State, changes, counting, runs
from aar.errors import DataError
from aar.sensor import WindowShape
from aar.windows import Windowing

_FULL_SCALE = 32767


@dataclass(frozen=True)
class Cutter:
    shape: WindowShape
    overlap: float = 0.0
    shortest_bout: float = 0.0
    majority: bool = False
    rest: str | None = None

    @classmethod
    def of(cls, shape: WindowShape, windowing: Windowing, description: Description) -> Self:
        rules = description.windows
        shortest_bout = rules.shortest_bout if windowing.shortest_bout is None else windowing.shortest_bout
        majority = rules.majority if windowing.majority is None else windowing.majority
        return cls(shape, windowing.overlap, shortest_bout, majority, description.labels.rest)

    def fitted(self, recording: Recording) -> Recording:
        """The recording with the windows' channels and rate."""
        channels = self.shape.channels
        if missing := [channel for channel in channels if channel not in recording.channels]:
            raise DataError(f"{recording.file} has no {listed(missing)}; it has {listed(recording.channels)}.")
        if channels != recording.channels:
            values = recording.values[:, [recording.channels.index(channel) for channel in channels]]
            recording = replace(recording, channels=channels, values=values)
        return resampled(recording, self.shape.rate_hz)

    def starts(self, first: Array, lengths: Array) -> Array:
        """Where the windows inside these stretches of samples start."""
        stride = max(round(self.shape.steps * (1 - self.overlap)), 1)
        windows = np.maximum((lengths - self.shape.steps) // stride + 1, 0)
        return np.asarray(np.repeat(first, windows) + counting(windows) * stride)

    def labelled(self, recording: Recording, audit: Audit) -> tuple[Array, list[frozenset[str]]]:
        """The starts and the classes of a fitted recording's labelled windows."""
        recording = self._without_short_bouts(recording, audit)
        labelled = recording.labelled
        mixed = self.majority or recording.multi_label
        first, lengths = runs(changes(labelled if mixed else recording.state) | recording.after_gap)
        first, lengths = first[labelled[first]], lengths[labelled[first]]
        short = lengths < self.shape.steps
        audit.drop(f"bouts shorter than the {self.shape.seconds:.3g} s window", lengths[short].sum(), recording.file)
        starts = self.starts(first, lengths)
        covered = np.minimum(np.diff(starts, append=len(recording) + self.shape.steps), self.shape.steps).sum()
        audit.drop("the ends of bouts, less than a window", lengths[~short].sum() - covered, recording.file)
        states = self.prevailing(recording, starts) if mixed else [recording.states[s] for s in recording.state[starts]]
        audit.drop(
            "windows that no label fills by more than half", states.count(None) * self.shape.steps, recording.file
        )
        return starts[[state is not None for state in states]], [state for state in states if state is not None]

    def prevailing(self, recording: Recording, starts: Array) -> list[State]:
        """For each window, the classes that hold in more than half of it."""
        names = sorted({name for state in recording.states for name in state or ()})
        holding = np.array([[name in (state or ()) for state in recording.states] for name in names], bool)
        over_half = np.array([self._over_half(holds[recording.state], starts) for holds in holding], bool)
        known = self._over_half(recording.labelled, starts) & recording.multi_label
        found = (
            frozenset(names[i] for i in np.flatnonzero(row)) for row in over_half.reshape(len(names), len(starts)).T
        )
        return [state if state or sure else None for state, sure in zip(found, known, strict=True)]

    def samples(self, recording: Recording, starts: Array, audit: Audit) -> Array:
        """int16 counts, [windows, steps, channels]."""
        windows = np.lib.stride_tricks.sliding_window_view(recording.values, self.shape.steps, axis=0)
        counts: Array = windows[starts].transpose(0, 2, 1) * np.array(self.shape.counts_per_unit, np.float32)
        if max(counts.max(), -counts.min()) > _FULL_SCALE + 1:
            audit.note("Readings beyond 16 g or 2,000 degrees a second were clipped in", recording.file)
        np.rint(counts, out=counts)
        return counts.clip(-_FULL_SCALE - 1, _FULL_SCALE).astype(np.int16, order="C")

    def batches(self, starts: Array) -> list[Array]:
        """`starts` in parts whose samples take little memory."""
        size = max((1 << 18) // self.shape.steps, 1)
        return [starts[at : at + size] for at in range(0, len(starts), size)]

    def _over_half(self, holds: Array, starts: Array) -> Array:
        total = np.concatenate([[0], np.cumsum(holds)])
        return np.asarray(2 * (total[starts + self.shape.steps] - total[starts]) > self.shape.steps)

    def _without_short_bouts(self, recording: Recording, audit: Audit) -> Recording:
        """Each class is judged by its own bouts. What is too short joins the rest class, or else is unlabelled."""
        if not self.shortest_bout:
            return recording
        states, state = list(recording.states), recording.state
        rest = next((n for s in states for n in s or () if n.casefold() == (self.rest or "").casefold()), self.rest)
        for name in sorted({name for held in states for name in held or ()} - {rest}):
            holds = np.array([name in (held or ()) for held in states])[state]
            _, lengths = runs(changes(holds) | recording.after_gap)
            short = holds & np.repeat(lengths < round(self.shortest_bout * recording.rate_hz), lengths)
            if not short.any():
                continue
            instead = [_without(held, name, rest, recording.multi_label) for held in states]
            states += [held for held in dict.fromkeys(instead) if held not in states]
            state = np.where(short, np.array([states.index(held) for held in instead], np.int32)[state], state)
            if rest or recording.multi_label:
                audit.note(f"Bouts shorter than {self.shortest_bout:g} s lost their label", name)
            else:
                audit.drop(f"bouts shorter than {self.shortest_bout:g} s", short.sum(), recording.file)
        return replace(recording, state=state, states=tuple(states))


def _without(state: State, name: str, rest: str | None, multi_label: bool) -> State:
    others = (state or frozenset()) - {name}
    return others or (frozenset([rest]) if rest else others if multi_label else None)
