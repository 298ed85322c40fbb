"""What the labels say, exact to the sample and whatever windows are cut."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from aar.arrays import Array
from aar.dataset.recording import Recording, State, changes, class_names, membership, runs


class _Bout(NamedTuple):
    file: str
    start: float
    stop: float
    seconds: float
    state: State


class Truth:
    """Collects the labelled bouts of recordings, which must come in order of time."""

    def __init__(self) -> None:
        self._bouts: dict[str, list[_Bout]] = defaultdict(list)

    def add(self, recording: Recording) -> None:
        first, lengths = runs(changes(recording.state) | recording.after_gap)
        stops = recording.time[first + lengths - 1] + 1 / recording.rate_hz
        for at, stop, length in zip(first, stops, lengths, strict=True):
            if (state := recording.states[recording.state[at]]) is not None:
                bout = _Bout(recording.file, recording.time[at], stop, length / recording.rate_hz, state)
                self._bouts[recording.animal].append(bout)

    @property
    def animals(self) -> list[str]:
        return sorted(self._bouts)

    @property
    def classes(self) -> list[str]:
        return class_names(bout.state for bouts in self._bouts.values() for bout in bouts)

    def bouts(self) -> pl.DataFrame:
        """A row for each run of samples with the same labels, in one file and with no gap."""
        times = dict.fromkeys(("start", "stop", "seconds"), pl.Float64())
        schema = {"animal": pl.String(), "file": pl.String()} | times | {"labels": pl.List(pl.String())}
        rows = [
            (animal, *bout[:-1], sorted(bout.state or ())) for animal in self.animals for bout in self._bouts[animal]
        ]
        return pl.DataFrame(rows, schema, orient="row")

    def totals(self, animals: Sequence[str], classes: Sequence[str]) -> tuple[Array, Array, Array]:
        """Seconds [animals, classes], labelled seconds [animals], and bouts [animals, classes].

        Neither a gap nor unlabelled time ends a bout here, since nobody saw the behaviour change.
        """
        seconds = np.zeros((len(animals), len(classes) + 1))
        counts = np.zeros(seconds.shape, np.int64)
        for row, animal in enumerate(animals):
            bouts = self._bouts.get(animal, [])
            holds = membership([bout.state for bout in bouts], classes)
            seconds[row] = np.array([bout.seconds for bout in bouts]) @ holds
            counts[row] = (np.diff(holds.astype(np.int8), axis=0, prepend=0) > 0).sum(axis=0)
        return seconds[:, :-1], seconds[:, -1], counts[:, :-1]
