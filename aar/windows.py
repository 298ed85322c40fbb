"""How recordings are cut, and the windows that training reads."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from aar.arrays import Array
from aar.clocks import Clock
from aar.errors import DataError
from aar.sensor import ACCELEROMETER, GYROSCOPE, WindowShape

MAX_STEPS = 65_535
MAX_OVERLAP = 0.95
MAX_RATE_HZ = 10_000


@dataclass(frozen=True)
class Windowing:
    """The rules for cutting. Where the last three are None, `[windows]` in dataset.toml decides."""

    seconds: float = 10.0
    rate_hz: float | None = None  # None: the recordings' own
    channels: tuple[str, ...] | None = None  # None: all that were recorded
    overlap: float = 0.0  # the share of a window that the next one repeats
    shortest_bout: float | None = None  # seconds; shorter bouts are dropped
    majority: bool | None = None  # windows may span labels, and take the one that fills more than half
    balance: bool | None = None  # train on as many windows of each class; see `Windows.to_train_on`

    def __post_init__(self) -> None:
        if not 0 < self.seconds <= MAX_STEPS:
            raise DataError(f"A window must last more than 0 and at most {MAX_STEPS:,} seconds, not {self.seconds:g}.")
        if self.rate_hz is not None and not 0 < self.rate_hz <= MAX_RATE_HZ:
            raise DataError(f"The rate must be above 0 and at most {MAX_RATE_HZ:,} Hz, not {self.rate_hz:g}.")
        if not 0 <= self.overlap <= MAX_OVERLAP:
            raise DataError(f"Overlap is a share of the window from 0 to {MAX_OVERLAP}, not {self.overlap:g}.")
        if self.shortest_bout is not None and not self.shortest_bout >= 0:
            raise DataError(f"The shortest bout must be 0 seconds or more, not {self.shortest_bout:g}.")
        known = ACCELEROMETER + GYROSCOPE
        if self.channels is not None and not 0 < len(self.channels) == len(set(self.channels) & set(known)):
            raise DataError(f"Choose channels from {', '.join(known)}, each once; got {', '.join(self.channels)}.")

    def shape(self, recorded_hz: float, recorded_channels: tuple[str, ...]) -> WindowShape:
        """The windows that these rules give for such recordings."""
        rate_hz = float(self.rate_hz or recorded_hz)
        steps = round(self.seconds * rate_hz)
        if not 2 <= steps <= MAX_STEPS:
            raise DataError(
                f"A window of {self.seconds:g} s at {rate_hz:g} Hz has {steps:,} samples; "
                f"it must have 2 to {MAX_STEPS:,}. Change the window or the rate."
            )
        return WindowShape(rate_hz, steps, tuple(self.channels or recorded_channels))


@dataclass(frozen=True)
class Timeline:
    """Labelled recordings as a collar cuts them: `m` windows end to end, across labels and unlabelled time.

    They are in order of animal and time. A sequence is a run of windows with no gap, so that its `samples` and
    `labels` reshape into one continuous recording. Those two may be mapped from disk and larger than memory.
    """

    animals: tuple[str, ...]
    classes: tuple[str, ...]  # those of the labelled windows, then any whose bouts are all shorter than a window
    files: tuple[str, ...]
    clocks: tuple[Clock, ...]  # of each file
    samples: Array  # int16 counts, [m, steps, channels]
    labels: Array  # int32 [m, steps]: each sample's, as in `Windows.labels`; -1 if it has none of those classes
    animal: Array  # int32 [m]: an index into `animals`
    starts: Array  # bool [m]: whether a sequence begins
    file: Array  # int32 [m]: an index into `files`, for the first sample
    time: Array  # float64 [m]: of the first sample, in seconds on its file's clock
    seconds: Array  # float32 [m, classes]: the time for which each class holds in the window
    labelled: Array  # float32 [m]: the seconds that have a label; the sum of `seconds` unless classes hold at once
    uncovered: Array  # float64 [animals, classes]: the seconds of each class that lie in no window
    uncovered_labelled: Array  # float64 [animals]
    true_bouts: Array  # int64 [animals, classes]: runs among the labelled samples, which no gap interrupts

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def sequences(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise([*np.flatnonzero(self.starts).tolist(), len(self)])]

    def written(self, indices: Iterable[int]) -> list[str]:
        """When these windows start, as their files' clocks show it."""
        return [self.clocks[self.file[index]].written(self.time[index]) for index in indices]

    @classmethod
    def of(cls, windows: "Windows") -> Self:
        """One sequence for each animal, of those of its windows that do not overlap."""
        shape, kept, end = windows.shape, [], (-1, 0)
        for index in np.lexsort((windows.start, windows.animal)):
            if (windows.animal[index], windows.start[index]) >= end:
                kept.append(index)
                end = (windows.animal[index], windows.start[index] + shape.steps)
        labels, animal, classes = windows.labels[kept], windows.animal[kept], np.arange(len(windows.classes))
        holds = labels[:, None] >> classes & 1 == 1 if windows.multi_label else labels[:, None] == classes
        starts = np.diff(animal, prepend=-1) != 0
        true_bouts = np.zeros((len(windows.animals), len(classes)), np.int64)
        np.add.at(true_bouts, animal, holds & (starts[:, None] | ~np.roll(holds, 1, axis=0)))
        return cls(
            animals=windows.animals,
            classes=windows.classes,
            files=("",),
            clocks=(Clock.ELAPSED,),
            samples=windows.samples[kept],
            labels=np.repeat(labels[:, None], shape.steps, axis=1),
            animal=animal,
            starts=starts,
            file=np.zeros(len(kept), np.int32),
            time=windows.start[kept] / shape.rate_hz,
            seconds=(holds * shape.seconds).astype(np.float32),
            labelled=np.full(len(kept), shape.seconds, np.float32),
            uncovered=np.zeros(true_bouts.shape),
            uncovered_labelled=np.zeros(len(windows.animals)),
            true_bouts=true_bouts,
        )


@dataclass(frozen=True)
class Windows:
    """`n` windows and what is known of each.

    `samples` may be mapped from disk and larger than memory, so index it in batches.
    """

    shape: WindowShape
    samples: Array  # int16 counts, [n, steps, channels]
    classes: tuple[str, ...]  # sorted
    labels: Array  # int32 [n]: an index into `classes`, or with `multi_label` a mask with bit i for class i
    animals: tuple[str, ...]  # sorted
    animal: Array  # int32 [n]: an index into `animals`
    start: Array  # int64 [n]: first sample on one axis through all segments; closer than `steps` means shared samples
    multi_label: bool = False
    synthetic: bool = False
    balance: bool = False
    timeline: Timeline | None = None  # set it to None in a copy that has other samples, labels or animals
    recorded_hz: float | None = None  # of the slowest recording, before it was resampled

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def whole(self) -> Timeline:
        """The recordings that these windows were cut from, or else these windows laid end to end."""
        return Timeline.of(self) if self.timeline is None else self.timeline

    def to_train_on(self, indices: Array, seed: int) -> Array:
        """`indices`, sorted. With `balance`, each class among them is thinned at random to the size of the smallest."""
        if self.balance:
            labels, counts = np.unique(self.labels[indices], return_counts=True)
            shuffled = np.random.default_rng(seed).permutation(indices)
            indices = np.concatenate([shuffled[self.labels[shuffled] == label][: counts.min()] for label in labels])
        return np.sort(indices)
