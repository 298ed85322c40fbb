"""One animal's samples from one file."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self, TypeAlias

import numpy as np

from aar.arrays import Array
from aar.clocks import Clock

SYNTHETIC = "synthetic-"  # how the name of a simulated animal starts

State: TypeAlias = frozenset[str] | None  # the behaviours that hold at a moment; None where nobody said


def is_synthetic(animal: str) -> bool:
    return animal.lower().startswith(SYNTHETIC)


@dataclass(frozen=True)
class Rows:
    """Samples in the order and with the times that the file gives them."""

    file: str
    animal: str
    clock: Clock
    channels: tuple[str, ...]
    time: Array  # float64 [n], seconds on `clock`
    values: Array  # float32 [n, channels], g and degrees a second
    state: Array  # int32 [n], an index into `states`
    states: tuple[State, ...]
    multi_label: bool

    def __len__(self) -> int:
        return len(self.time)

    def take(self, rows: Array | slice) -> Self:
        return replace(self, time=self.time[rows], values=self.values[rows], state=self.state[rows])


@dataclass(frozen=True)
class Recording(Rows):
    """Samples in order of time, evenly spaced but for the gaps between segments."""

    rate_hz: float
    after_gap: Array  # bool [n]: the first sample of each segment
    max_step: float  # seconds from one time stamp to the next; a longer step is a gap

    @property
    def segments(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise([*np.flatnonzero(self.after_gap).tolist(), len(self)])]

    @property
    def labelled(self) -> Array:
        return np.asarray(np.array([state is not None for state in self.states])[self.state])

    def part(self, samples: slice) -> Self:
        return replace(self.take(samples), after_gap=self.after_gap[samples])

    def without(self, dropped: Array) -> Self:
        """Leave gaps in place of the `dropped` samples."""
        if not dropped.any():
            return self
        after_gap = self.after_gap | np.roll(dropped, 1)
        return replace(self.take(~dropped), after_gap=after_gap[~dropped])


@dataclass(frozen=True)
class Sensed(Recording):
    """A recording as a collar's sensor gives it: `values` are int16 counts, at a model's rate."""


def class_names(states: Iterable[State]) -> list[str]:
    return sorted({name for state in states for name in state or ()})


def membership(states: Sequence[State], classes: Sequence[str]) -> Array:
    """bool [states, classes + 1]: whether each class holds, and last whether the state is labelled at all."""
    rows = [[*(name in (state or ()) for name in classes), state is not None] for state in states]
    return np.array(rows, bool).reshape(len(states), len(classes) + 1)


def changes(values: Array) -> Array:
    """Whether each value starts a run of equal ones."""
    starts = np.ones(len(values), bool)
    starts[1:] = values[1:] != values[:-1]
    return starts


def runs(starts: Array) -> tuple[Array, Array]:
    """The first index and the length of each run, from whether each sample starts one."""
    first = np.flatnonzero(starts)
    return first, np.diff(first, append=len(starts))


def counting(lengths: Array) -> Array:
    """0, 1, 2 and so on, starting again after each of `lengths`."""
    return np.asarray(np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths))
