"""How recordings are cut, and the labelled windows that training reads."""

from dataclasses import dataclass

import numpy as np

from aar.arrays import Array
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

    def __len__(self) -> int:
        return len(self.labels)

    def to_train_on(self, indices: Array, seed: int) -> Array:
        """`indices`, sorted. With `balance`, each class among them is thinned at random to the size of the smallest."""
        if self.balance:
            labels, counts = np.unique(self.labels[indices], return_counts=True)
            shuffled = np.random.default_rng(seed).permutation(indices)
            indices = np.concatenate([shuffled[self.labels[shuffled] == label][: counts.min()] for label in labels])
        return np.sort(indices)
