"""Cuts one recording into windows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import numpy as np

from aar.arrays import Array
from aar.dataset.audit import Audit, listed
from aar.dataset.cleaning.resampling import resampled
from aar.dataset.description import Description
from aar.dataset.recording import Recording, Sensed, State, changes, class_names, counting, membership, runs
from aar.errors import DataError
from aar.sensor import WindowShape
from aar.windows import Windowing

_FULL_SCALE = 32767
_BATCH_SAMPLES = 1 << 18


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

    @property
    def stride(self) -> int:
        return max(round(self.shape.steps * (1 - self.overlap)), 1)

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
        windows = np.maximum((lengths - self.shape.steps) // self.stride + 1, 0)
        return np.asarray(np.repeat(first, windows) + counting(windows) * self.stride)

    def labelled(self, recording: Sensed, audit: Audit) -> tuple[Array, list[frozenset[str]]]:
        """The starts and the classes of the labelled windows."""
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

    def held(self, recording: Recording, starts: Array, classes: Sequence[str]) -> Array:
        """[windows, classes + 1]: in how many of each window's samples each class holds, and last any label."""
        since = starts[0] if len(starts) else 0
        state, starts = recording.state[since : starts.max(initial=0) + self.shape.steps], starts - since
        first, lengths = runs(changes(state))
        holds = membership(recording.states, classes)[state[first]]
        before = np.cumsum(holds * lengths[:, None], axis=0) - holds * lengths[:, None]

        def up_to(sample: Array) -> Array:
            bout = np.searchsorted(first, sample, side="right") - 1
            return np.asarray(before[bout] + holds[bout] * (sample - first[bout])[:, None])

        return np.asarray(up_to(starts + self.shape.steps) - up_to(starts))

    def prevailing(self, recording: Recording, starts: Array) -> list[State]:
        """For each window, the classes that hold in more than half of it."""
        classes = class_names(recording.states)
        rows = (2 * self.held(recording, starts, classes) > self.shape.steps).tolist()
        found = ((frozenset(compress(classes, row)), row[-1] and recording.multi_label) for row in rows)
        return [state if state or known else None for state, known in found]

    def sensed(self, recording: Recording, audit: Audit) -> Sensed:
        """The recording in the windows' counts, channels and rate, and without the labels of short bouts."""
        fitted = self._without_short_bouts(self.fitted(recording), audit)
        counts = np.empty(fitted.values.shape, np.int16)
        for at in range(0, len(counts), _BATCH_SAMPLES):
            part = slice(at, at + _BATCH_SAMPLES)
            counts[part] = self._counts(fitted.values[part], fitted.file, audit)
        return Sensed(**vars(replace(fitted, values=counts)))

    def samples(self, recording: Recording, starts: Array, audit: Audit) -> Array:
        """int16 counts, [windows, steps, channels]."""
        views = np.lib.stride_tricks.sliding_window_view(recording.values, (self.shape.steps, len(recording.channels)))
        windows = np.ascontiguousarray(views[starts, 0])
        return windows if isinstance(recording, Sensed) else self._counts(windows, recording.file, audit)

    def batches(self, starts: Array) -> list[Array]:
        """`starts` in parts whose samples take little memory."""
        size = max(_BATCH_SAMPLES // self.shape.steps, 1)
        return [starts[at : at + size] for at in range(0, len(starts), size)]

    def _counts(self, values: Array, file: str, audit: Audit) -> Array:
        counts: Array = values * np.array(self.shape.counts_per_unit, np.float32)
        if max(counts.max(), -counts.min()) > _FULL_SCALE + 1:
            audit.note("Readings beyond 16 g or 2,000 degrees a second were clipped in", file)
        np.rint(counts, out=counts)
        return counts.clip(-_FULL_SCALE - 1, _FULL_SCALE, out=counts).astype(np.int16)

    def _without_short_bouts(self, recording: Recording, audit: Audit) -> Recording:
        """Each class is judged by its own bouts. What is too short joins the rest class, or else is unlabelled."""
        if not self.shortest_bout:
            return recording
        states, state = list(recording.states), recording.state
        rest = next((n for s in states for n in s or () if n.casefold() == (self.rest or "").casefold()), self.rest)
        for name in [name for name in class_names(states) if name != rest]:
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
