"""What the network learns from: excerpts of the training animals' recordings, each a run of windows.

An excerpt is spliced from a few stretches of one animal. So the memory learns that behaviour lasts, and how a change
looks, but cannot count on the order in which the training animals happened to do things.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy.fft

from aar.arrays import Array
from aar.windows import Timeline
from aar_train.task import Task

LENGTH = 16  # windows
SPLICES = 0.02  # for each window
TEMPO = 0.2  # the limit of the logarithm of a change of speed: small animals step and chew faster than large ones

_SHORT_BOUT = 8  # windows


@dataclass(frozen=True)
class Recordings:
    """The part of a timeline that a fold may learn from."""

    timeline: Timeline
    classes: int
    rows: Array  # its windows that hold a label
    labels: Array  # the main one of each
    reach: Array  # the running sum of their chances of being drawn
    continuous: bool  # whether windows mostly join up, so that they can be cut elsewhere

    @classmethod
    def of(cls, task: Task) -> "Recordings":
        # Validation shares its animals with training, so it cannot tell what carries over to others. It is learned too.
        windows, known = task.windows, np.union1d(task.fold.train, task.fold.validation)
        animals = np.unique(windows.animal[task.fold.train])
        if np.isin(windows.animal[task.fold.test], animals).any():  # then whole recordings would show the test
            own = {name: getattr(windows, name)[known] for name in ("samples", "labels", "animal", "start")}
            windows = replace(windows, **own, timeline=None)
        timeline = windows.whole
        seconds = timeline.seconds[:, : task.classes]
        rows = np.flatnonzero(np.isin(timeline.animal, animals) & seconds.any(axis=1))
        labels = seconds[rows].argmax(axis=1)
        chances = _chances(labels, timeline.animal[rows], windows.balance)
        continuous = windows.timeline is not None and timeline.starts.mean() < 1 / _SHORT_BOUT
        return cls(timeline, task.classes, rows, labels, np.r_[0, np.cumsum(chances)], bool(continuous))

    def excerpts(self, count: int, random: np.random.Generator) -> tuple[Array, Array]:
        """Float32 counts, [count, LENGTH, steps, channels], and each class's share of each window's time."""
        _, steps, channels = self.timeline.samples.shape
        length = recorded = LENGTH * steps
        if self.continuous:
            recorded = round(length * np.exp(random.uniform(-TEMPO, TEMPO)))
        places = self._places(count, recorded, 1 if self.continuous else steps, random)
        samples = self.timeline.samples.reshape(-1, channels).take(places, axis=0).astype(np.float32)
        if recorded != length:  # by the spectrum, as interpolating in straight lines would dull the quickest movement
            samples = scipy.fft.irfft(scipy.fft.rfft(samples, axis=1, norm="forward"), length, axis=1, norm="forward")
        labels = self.timeline.labels.reshape(-1).take(places[:, np.arange(length) * recorded // length])
        cells = np.arange(labels.size) // steps * (self.classes + 1) + labels.ravel() + 1
        shares = np.bincount(cells, minlength=count * LENGTH * (self.classes + 1)).reshape(count, LENGTH, -1) / steps
        return samples.reshape(count, LENGTH, steps, channels), shares[..., 1:].astype(np.float32)

    def _places(self, count: int, length: int, grid: int, random: np.random.Generator) -> Array:
        """Indices of samples, [count, length], cut at multiples of `grid`. An animal's end leads to its beginning."""
        steps, all_animals = self.timeline.samples.shape[1], self.timeline.animal
        cuts = np.zeros((count, length), bool)
        cuts[:, ::grid] = random.random((count, length // grid), np.float32) < SPLICES * grid / steps
        cuts[:, 0] = True
        firsts = np.flatnonzero(cuts)
        lengths = np.diff(firsts, append=cuts.size)
        animal = all_animals[self._drawn(0, np.full(count, len(self.rows)), random)][firsts // length]
        begin, end = (np.searchsorted(all_animals, animal, side) for side in ("left", "right"))
        held = self._drawn(np.searchsorted(self.rows, begin), np.searchsorted(self.rows, end), random)
        start = (
            ((held - begin) * steps + random.integers(steps, size=len(held)) - random.integers(lengths)) // grid * grid
        )
        within = np.arange(cuts.size) + np.repeat(start - firsts, lengths)
        places = within % np.repeat((end - begin) * steps, lengths) + np.repeat(begin * steps, lengths)
        return np.asarray(places.reshape(count, length))

    def _drawn(self, first: Array | int, end: Array, random: np.random.Generator) -> Array:
        """One of `rows[first:end]` for each `end`."""
        places = np.searchsorted(self.reach, random.uniform(self.reach[first], self.reach[end]), "right") - 1
        return np.asarray(self.rows[np.minimum(places, end - 1)])


def _chances(labels: Array, animal: Array, balance: bool) -> Array:
    """A class counts as the root of its time. So does a bout, whose windows are alike and share any wrong label."""
    bout = np.cumsum((np.diff(labels, prepend=-1) != 0) | (np.diff(animal, prepend=-1) != 0))
    chances = np.maximum(np.bincount(bout)[bout], _SHORT_BOUT) ** -0.5
    of_class = 1.0 if balance else np.bincount(labels)[labels] ** 0.5
    return np.asarray(chances * of_class / np.bincount(labels, chances)[labels])
