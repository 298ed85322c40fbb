"""Runs the labeller over recordings, and writes what it is sure of as a table that training reads."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl
from pydantic import BaseModel

from aar.arrays import Array
from aar.curation.tidy import tidy_tables
from aar.dataset.audit import Audit
from aar.dataset.cutting import Cutter
from aar.dataset.loading import read_recordings
from aar.dataset.recording import Recording, changes, runs
from aar.dataset.sources import open_dataset
from aar.errors import AarError, DataError, StoreError
from aar.io.files import atomic_folder, locked_folder
from aar_train.labeller.review import SHEET, write_review
from aar_train.labeller.stages import Labeller
from aar_train.model_labels import marked
from aar_train.task import Progress, silent

TABLE = "model-labelled.csv"


@dataclass(frozen=True)
class Rules:
    """The defaults are paper 1's."""

    shortest_bout: float = 180.0  # seconds
    sample: int = 200  # windows of each behaviour, to check against video
    seed: int = 42

    def __post_init__(self) -> None:
        if not self.shortest_bout >= 0 or self.sample < 1:
            raise AarError("--shortest-bout must be 0 seconds or more, and --sample at least 1")


class Labelled(BaseModel):
    """What became of the windows that had no label."""

    windows: int
    disputed: int  # the neighbours disagreed
    in_short_bouts: int
    kept: dict[str, int]
    to_review: int
    table: str
    review: str


def check_empty(out: Path) -> None:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise StoreError(f"{out} is not empty, and may hold somebody's review; choose another --out")


def label(labeller: Labeller, data: Path, out: Path, rules: Rules, progress: Progress = silent) -> Labelled:
    """Label the stretches of `data` that have no label, into the new folder `out`."""
    labelling, dataset = _Labelling(labeller, rules, progress), open_dataset(data)
    with locked_folder(out.resolve()) as target:
        check_empty(target)
        with atomic_folder(target) as folder:
            with (folder / TABLE).open("wb") as file:
                for table in tidy_tables(labelling.of(read_recordings(dataset, Audit()))):
                    table.write_csv(file, include_header=not file.tell())
            kept = labelling.kept_windows()
            to_review = write_review(kept, labeller.classes, rules.sample, rules.seed, folder)
    return Labelled(
        **labelling.counts,
        kept={name: len(kept.filter(label=name)) for name in labeller.classes},
        to_review=to_review,
        table=str(out / TABLE),
        review=str(out / SHEET),
    )


def in_long_bouts(labels: Array, after_gap: Array, windows: float) -> Array:
    """Whether each window is in an unbroken run of at least `windows` with its label."""
    _, lengths = runs(changes(labels) | after_gap)
    return np.repeat(lengths >= windows - 1e-9, lengths)


@dataclass
class _Labelling:
    labeller: Labeller
    rules: Rules
    progress: Progress
    counts: Counter[str] = field(default_factory=Counter)
    parts: list[pl.DataFrame] = field(default_factory=list)

    def of(self, recordings: Iterator[Recording]) -> Iterator[Recording]:
        """Each recording's kept windows, under its animal's marked name."""
        shape = self.labeller.screen.shape
        cutter, states = Cutter(shape), tuple(frozenset([name]) for name in self.labeller.classes)
        for recording in map(cutter.fitted, recordings):
            starts, labels = self._kept(recording, cutter)
            self.progress(f"{self.counts['windows']:,} windows, up to {recording.file}", 1.0)
            if len(starts):
                self._remember(recording, starts, labels)
                yield replace(
                    recording.take((starts[:, None] + np.arange(shape.steps)).ravel()),
                    animal=marked(recording.animal),
                    state=np.repeat(labels, shape.steps),
                    states=states,
                    multi_label=False,
                )

    def kept_windows(self) -> pl.DataFrame:
        if not self.counts["windows"]:
            raise DataError("there is nothing to label: no stretch without a label is as long as a window")
        if not self.parts:
            raise DataError(
                f"none of {self.counts['windows']:,} windows was kept: the neighbours disagreed on "
                f"{self.counts['disputed']:,}, and the others are in bouts below --shortest-bout"
            )
        return pl.concat(self.parts)

    def _kept(self, recording: Recording, cutter: Cutter) -> tuple[Array, Array]:
        """A disputed window is never kept, but it does not break a bout that most of its neighbours name."""
        first, lengths = runs(changes(recording.labelled) | recording.after_gap)
        free = ~recording.labelled[first]
        starts, shape = cutter.starts(first[free], lengths[free]), cutter.shape
        if not len(starts):
            return starts, starts
        votes = (self.labeller.vote(cutter.samples(recording, batch, Audit())) for batch in cutter.batches(starts))
        labels, sure = map(np.concatenate, zip(*votes, strict=True))
        long = in_long_bouts(labels, np.isin(starts, first), self.rules.shortest_bout / shape.seconds)
        kept = sure & (long | (labels == self.labeller.rest))
        self.counts.update(windows=len(starts), disputed=int((~sure).sum()), in_short_bouts=int((sure & ~kept).sum()))
        return starts[kept], labels[kept]

    def _remember(self, recording: Recording, starts: Array, labels: Array) -> None:
        """Times are on the recording's own clock, by which one finds them in the video."""
        times, seconds = recording.time[starts], self.labeller.screen.shape.seconds
        columns = {
            "animal": recording.animal,
            "file": recording.file,
            "start": list(map(recording.clock.written, times)),
            "stop": list(map(recording.clock.written, times + seconds)),
            "label": np.array(self.labeller.classes)[labels],
        }
        self.parts.append(pl.DataFrame(columns))
