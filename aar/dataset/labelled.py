"""The labelled windows of a dataset, for training."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import numpy as np

from aar.arrays import Array
from aar.dataset.audit import Audit, listed
from aar.dataset.cache import SAMPLES, cached
from aar.dataset.cleaning.animals import refuse_doubtful_animals
from aar.dataset.cleaning.timing import nominal_rate
from aar.dataset.cutting import Cutter
from aar.dataset.loading import read_recordings
from aar.dataset.recording import Recording, class_names, is_synthetic
from aar.dataset.sources import Data, Dataset, open_dataset
from aar.dataset.whole import TimelineBuilder, label_values
from aar.errors import DataError
from aar.io.command import RUNS, progress
from aar.windows import Windowing, Windows

MAX_CLASSES = 255
MAX_CLASSES_AT_ONCE = 31  # the bits of a multi-label mask


def load_windows(
    data: Data, windowing: Windowing | None = None, cache: str | PathLike[str] = RUNS / ".cache"
) -> Windows:
    """The labelled windows of `data`, mapped from a folder in `cache`. What was left out is said on stderr."""
    dataset, rules = open_dataset(data), windowing or Windowing()
    windows, remarks = cached(dataset, rules, Path(cache), lambda folder: _cut(dataset, rules, folder))
    for remark in remarks:
        progress.print(remark, soft_wrap=True)
    balance = dataset.description.windows.balance if rules.balance is None else rules.balance
    if balance and windows.multi_label:
        raise DataError("Classes that hold at once cannot be balanced by leaving windows out.")
    return replace(windows, balance=balance)


def _cut(dataset: Dataset, windowing: Windowing, folder: Path) -> tuple[Windows, list[str]]:
    audit = Audit()
    with (folder / SAMPLES).open("wb") as file, TemporaryFile(dir=folder) as spool:
        timeline = TimelineBuilder(spool)
        collection = _Collection(dataset, windowing, file, timeline, audit)
        for recording in read_recordings(dataset, audit):
            if any(state is not None for state in recording.states):
                collection.add(recording)
        refuse_doubtful_animals(audit)
        windows = collection.windows()
        return replace(windows, timeline=timeline.build(windows, folder)), audit.lines


class _Collection:
    """Writes windows to `file` as they come, and holds only their labels, animals and starts."""

    def __init__(
        self, dataset: Dataset, windowing: Windowing, file: IO[bytes], timeline: TimelineBuilder, audit: Audit
    ) -> None:
        self._description, self._windowing, self._file, self._audit = dataset.description, windowing, file, audit
        self._model: tuple[str, Cutter] | None = None  # the first file, which settles the shape
        self._states: dict[frozenset[str], int] = {}
        self._parts: list[tuple[str, Array, Array]] = []  # an animal, its windows' states and their starts
        self._seen_classes: set[str] = set()
        self._seen_animals: set[str] = set()
        self._multi_label = False
        self._samples_before = 0
        self._timeline, self._slowest_hz = timeline, np.inf

    def add(self, recording: Recording) -> None:
        cutter = self._cutter_for(recording)
        self._seen_animals.add(recording.animal)
        self._seen_classes.update(class_names(recording.states))
        self._multi_label |= recording.multi_label
        if len(self._seen_classes) > (most := MAX_CLASSES_AT_ONCE if self._multi_label else MAX_CLASSES):
            raise DataError(
                f"There are more than {most} classes: {listed(sorted(self._seen_classes))}. "
                "Merge or choose them with map or keep under [labels] in dataset.toml."
            )
        self._slowest_hz = min(self._slowest_hz, recording.rate_hz)
        recording = cutter.sensed(recording, self._audit)
        self._timeline.add(recording, cutter.shape.steps)
        starts, states = cutter.labelled(recording, self._audit)
        for batch in cutter.batches(starts):
            self._file.write(cutter.samples(recording, batch, self._audit).data)
        if len(starts):
            index = np.array([self._states.setdefault(state, len(self._states)) for state in states], np.int32)
            self._parts.append((recording.animal, index, starts + self._samples_before))
        self._samples_before += len(recording)

    def windows(self) -> Windows:
        """All but their samples, which are in the file."""
        if not self._model or not self._parts:
            cause = "No bout is as long as a window." if self._model else _NO_LABELS
            raise DataError("\n".join([cause, *self._audit.lines]))
        names, states, starts = zip(*self._parts, strict=True)
        classes, animals = sorted(frozenset().union(*self._states)), sorted(set(names))
        self._audit.note("Labels without a single window", *self._seen_classes.difference(classes))
        self._audit.note("Animals without a single window", *self._seen_animals.difference(animals))
        labels = label_values(list(self._states), classes, self._multi_label)
        start, shape = np.concatenate(starts).astype(np.int64), self._model[1].shape
        return Windows(
            shape=shape,
            samples=np.zeros(0, np.int16),
            classes=tuple(classes),
            labels=labels[np.concatenate(states)],
            animals=tuple(animals),
            animal=np.repeat(np.searchsorted(animals, names), list(map(len, starts))).astype(np.int32),
            start=start,
            multi_label=self._multi_label,
            synthetic=any(map(is_synthetic, animals)),
            recorded_hz=self._slowest_hz,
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
