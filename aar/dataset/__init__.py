"""Windows from a table, a folder or a dataset.toml: labelled ones for training, and all of them in order of time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

from aar.arrays import Array
from aar.dataset.audit import Audit, listed
from aar.dataset.cache import SAMPLES, folder_for, map_samples, read_cached, stamp_of, write_index
from aar.dataset.cleaning.animals import refuse_doubtful_animals
from aar.dataset.cleaning.timing import nominal_rate
from aar.dataset.clocks import Clock
from aar.dataset.cutting import Cutter
from aar.dataset.loading import read_recordings
from aar.dataset.recording import Recording, State, is_synthetic, runs
from aar.dataset.sources import Dataset, open_dataset
from aar.errors import DataError, StoreError
from aar.io.command import progress
from aar.io.files import atomic_folder, locked_folder
from aar.sensor import WindowShape
from aar.windows import Windowing, Windows

MAX_CLASSES = 255
MAX_CLASSES_AT_ONCE = 31  # the bits of a multi-label mask


@dataclass(frozen=True)
class TimedWindows:
    """Consecutive windows of one animal, labelled or not."""

    animal: str
    file: str
    clock: Clock
    time: Array  # float64 [n]: of each first sample, in seconds on `clock`
    samples: Array  # int16 counts, [n, steps, channels]
    labels: list[State]  # the classes that hold in more than half of each window


def load_windows(data: Path, windowing: Windowing, cache: Path) -> Windows:
    """The labelled windows of `data`, mapped from a folder in `cache`. What was left out is said on stderr."""
    dataset = open_dataset(data)
    folder, stamp = folder_for(data, windowing, cache), stamp_of(dataset)
    with locked_folder(folder):
        if not (cached := read_cached(folder, stamp)):
            with atomic_folder(folder) as new:
                audit = Audit()
                write_index(new, _cut(dataset, windowing, new, audit), stamp, audit.lines)
            cached = read_cached(folder, stamp)
    if not cached:
        raise StoreError(f"The windows just written to {folder} cannot be read back.")
    windows, remarks = cached
    for remark in remarks:
        progress.print(remark, soft_wrap=True)
    balance = dataset.description.windows.balance if windowing.balance is None else windowing.balance
    if balance and windows.multi_label:
        raise DataError("Classes that hold at once cannot be balanced by leaving windows out.")
    return replace(windows, balance=balance)


def timed_windows(
    data: Path, shape: WindowShape, overlap: float = 0.0, audit: Audit | None = None
) -> Iterator[TimedWindows]:
    """Every window of `shape` in `data`, as a collar would cut them: across labels, but never across a gap.

    They come file by file, in batches of bounded size. A fault in the data may be raised after some have come.
    `audit` collects what was dropped.
    """
    dataset, audit = open_dataset(data), audit or Audit()
    cutter = Cutter.of(shape, Windowing(overlap=overlap), dataset.description)
    for recording in map(cutter.fitted, read_recordings(dataset, audit)):
        every = cutter.starts(*runs(recording.after_gap))
        labels = iter(cutter.prevailing(recording, every))
        for starts in cutter.batches(every):
            samples, time = cutter.samples(recording, starts, audit), recording.time[starts]
            yield TimedWindows(
                recording.animal, recording.file, recording.clock, time, samples, [next(labels) for _ in starts]
            )


def _cut(dataset: Dataset, windowing: Windowing, folder: Path, audit: Audit) -> Windows:
    with (folder / SAMPLES).open("wb") as file:
        collection = _Collection(dataset, windowing, file, audit)
        for recording in read_recordings(dataset, audit):
            if any(state is not None for state in recording.states):
                collection.add(recording)
    refuse_doubtful_animals(audit)
    return collection.windows(folder)


class _Collection:
    """Writes windows to `file` as they come, and holds only their labels, animals and starts."""

    def __init__(self, dataset: Dataset, windowing: Windowing, file: BinaryIO, audit: Audit) -> None:
        self._description, self._windowing, self._file, self._audit = dataset.description, windowing, file, audit
        self._model: tuple[str, Cutter] | None = None  # the first file, which settles the shape
        self._states: dict[frozenset[str], int] = {}
        self._parts: list[tuple[str, Array, Array]] = []  # an animal, its windows' states and their starts
        self._seen_classes: set[str] = set()
        self._seen_animals: set[str] = set()
        self._multi_label = False
        self._samples_before = 0

    def add(self, recording: Recording) -> None:
        cutter = self._cutter_for(recording)
        self._seen_animals.add(recording.animal)
        self._seen_classes.update(name for state in recording.states for name in state or ())
        self._multi_label |= recording.multi_label
        if len(self._seen_classes) > (most := MAX_CLASSES_AT_ONCE if self._multi_label else MAX_CLASSES):
            raise DataError(
                f"There are more than {most} classes: {listed(sorted(self._seen_classes))}. "
                "Merge or choose them with map or keep under [labels] in dataset.toml."
            )
        recording = cutter.fitted(recording)
        starts, states = cutter.labelled(recording, self._audit)
        for batch in cutter.batches(starts):
            self._file.write(cutter.samples(recording, batch, self._audit).astype("<i2", copy=False).data)
        if len(starts):
            index = np.array([self._states.setdefault(state, len(self._states)) for state in states], np.int32)
            self._parts.append((recording.animal, index, starts + self._samples_before))
        self._samples_before += len(recording)

    def windows(self, folder: Path) -> Windows:
        if not self._model or not self._parts:
            cause = "No bout is as long as a window." if self._model else _NO_LABELS
            raise DataError("\n".join([cause, *self._audit.lines]))
        names, states, starts = zip(*self._parts, strict=True)
        classes, animals = sorted(frozenset().union(*self._states)), sorted(set(names))
        self._audit.note("Labels without a single window", *self._seen_classes.difference(classes))
        self._audit.note("Animals without a single window", *self._seen_animals.difference(animals))
        value = {name: 1 << index if self._multi_label else index for index, name in enumerate(classes)}
        labels = np.array([sum(value[name] for name in state) for state in self._states], np.int32)
        start, shape = np.concatenate(starts).astype(np.int64), self._model[1].shape
        return Windows(
            shape=shape,
            samples=map_samples(folder, len(start), shape),
            classes=tuple(classes),
            labels=labels[np.concatenate(states)],
            animals=tuple(animals),
            animal=np.repeat(np.searchsorted(animals, names), list(map(len, starts))).astype(np.int32),
            start=start,
            multi_label=self._multi_label,
            synthetic=any(map(is_synthetic, animals)),
        )

    def _cutter_for(self, recording: Recording) -> Cutter:
        own = self._windowing.shape(nominal_rate(recording.rate_hz), recording.channels)
        self._model = self._model or (recording.file, Cutter.of(own, self._windowing, self._description))
        first, cutter = self._model
        if abs(own.rate_hz / cutter.shape.rate_hz - 1) > 0.1:
            raise DataError(
                f"{first} has {cutter.shape.rate_hz:g} Hz, but {recording.animal} in {recording.file} has "
                f"{own.rate_hz:g} Hz. Choose one rate for all with --rate."
            )
        if own.channels != cutter.shape.channels:
            raise DataError(
                f"{first} has {listed(cutter.shape.channels)}, but {recording.file} has {listed(own.channels)}. "
                "Choose channels that all files have with --channels, or exclude files in dataset.toml."
            )
        return cutter


_NO_LABELS = (
    "No sample has a label. In dataset.toml, name the column under [columns], put {label} in the files pattern, "
    "or add [[annotations]]. `aar-data init FOLDER` drafts one."
)
