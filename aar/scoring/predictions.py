"""A model's decisions on whole recordings, beside the labels: what every measure is computed from."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from aar.arrays import Array
from aar.clocks import Clock
from aar.dataset.recording import changes
from aar.graph.decisions import FLAGS, NO_LABEL, Decisions
from aar.graph.heads.base import label_of, memberships
from aar.windows import Windows

SLACK = 0.1  # of a window: how far from the end of one the next may start, and still follow it


@dataclass(frozen=True)
class Predictions:
    """`m` windows in order of animal and time, cut as a collar cuts them, so one may span several labels or none.

    Labelled time has a column for each class and a last one for all labelled time. That is their sum unless classes
    can hold at once. `classes` starts with the model's, and may go on with labels that the model does not know.
    """

    classes: tuple[str, ...]
    multi_label: bool
    animals: tuple[str, ...]
    files: tuple[str, ...]
    clocks: tuple[Clock, ...]  # of each file
    window_seconds: float
    animal: Array  # int [m], an index into `animals`
    file: Array  # int [m], an index into `files`
    time: Array  # float64 [m], of the window's start, in seconds on its file's clock
    seconds: Array  # [m, classes + 1]: labelled time in each window
    uncovered: Array  # [animals, classes + 1]: labelled time that is in no window
    true_bouts: Array  # int [animals, classes]
    decisions: Decisions
    calibrated: bool = True  # whether the decisions have a confidence
    bias: tuple[int, ...] = ()  # the model's

    @classmethod
    def of(cls, windows: Windows, folds: Sequence[tuple[Array, Decisions]], calibrated: bool = True) -> Self:
        """Each fold gives rows of `windows.whole` and their decisions. Animals with no row are not scored."""
        whole, rows = windows.whole, np.concatenate([rows for rows, _ in folds])
        order = np.argsort(rows, kind="stable")
        rows = rows[order]
        scored = np.isin(np.arange(len(windows.animals)), whole.animal[rows])[:, None]
        return cls(
            classes=whole.classes,
            multi_label=windows.multi_label,
            animals=windows.animals,
            files=whole.files,
            clocks=whole.clocks,
            window_seconds=windows.shape.seconds,
            animal=whole.animal[rows],
            file=whole.file[rows],
            time=whole.time[rows],
            seconds=np.column_stack([whole.seconds[rows], whole.labelled[rows]]),
            uncovered=scored * np.column_stack([whole.uncovered, whole.uncovered_labelled]),
            true_bouts=scored * whole.true_bouts,
            decisions=gathered([decisions for _, decisions in folds], order),
            calibrated=calibrated,
        )

    def only(self, animals: Array) -> Self:
        """`animals` is bool, with an entry for each animal."""
        rows = np.flatnonzero(animals[self.animal])
        changed = {name: getattr(self, name)[rows] for name in ("animal", "file", "time", "seconds")}
        changed |= {name: getattr(self, name) * animals[:, None] for name in ("uncovered", "true_bouts")}
        return replace(self, decisions=gathered([self.decisions], rows), **changed)

    @property
    def labelled(self) -> Array:
        """The seconds of each window that have a label."""
        return self.seconds[:, -1]

    @property
    def answered(self) -> Array:
        """Bool [m]: the window was not flagged."""
        return np.asarray(self.decisions.labels != NO_LABEL)

    @cached_property
    def predicted(self) -> Array:
        """Bool [m, classes]."""
        return behaviours_of(self.decisions.labels, len(self.classes), self.multi_label)

    @cached_property
    def true_labels(self) -> Array:
        """Each window's commonest label, or a mask of those that hold in over half of its labelled time."""
        own = self.seconds[:, :-1]
        return label_of(2 * own - self.labelled[:, None], self.multi_label)

    @cached_property
    def right(self) -> Array:
        """The seconds of each window in which the prediction is the label: of the worst class, if several hold."""
        own = self.seconds[:, :-1]
        return np.asarray(np.where(self.predicted, own, self.labelled[:, None] - own).min(axis=1) * self.answered)

    @property
    def confidence(self) -> Array:
        """From 0 to 1."""
        return np.asarray(self.decisions.confidence / 255)

    @cached_property
    def new_clock(self) -> Array:
        """Bool [m]: the window's time cannot be compared with that of the one before it."""
        restarted = np.diff(self.time, prepend=np.inf) < 0
        undated = np.array([not clock.dated for clock in self.clocks], bool)[self.file]
        return np.asarray(changes(self.animal) | restarted | (changes(self.file) & undated))

    @cached_property
    def after_gap(self) -> Array:
        """Bool [m]."""
        steps = np.diff(self.time, prepend=np.inf) / self.window_seconds
        return np.asarray(self.new_clock | (abs(steps - 1) > SLACK))

    def written(self, rows: Array | slice) -> list[str]:
        """When these windows start, as their files' clocks show it."""
        pairs = zip(self.file[rows].tolist(), self.time[rows].tolist(), strict=True)
        return [self.clocks[file].written(time) for file, time in pairs]

    def table(self) -> pl.DataFrame:
        """A row for each window that has a label, with what is needed to find it in a video."""
        table = pl.DataFrame(
            {
                "animal": pl.Series(self.animals, dtype=pl.String).gather(self.animal),
                "file": pl.Series(self.files, dtype=pl.String).gather(self.file),
                "time": pl.Series(self.written(slice(None)), dtype=pl.String),
                "truth": label_names(self.true_labels, self.classes, self.multi_label),
                "prediction": label_names(self.decisions.labels, self.classes, self.multi_label),
                **decision_columns(self.decisions.confidence, self.decisions.flags, self.calibrated),
            }
        )
        return table.filter(self.labelled > 0)


def gathered(parts: Sequence[Decisions], rows: Array | slice = slice(None)) -> Decisions:
    """These rows of the parts laid end to end."""
    return Decisions(**{f.name: np.concatenate([getattr(p, f.name) for p in parts])[rows] for f in fields(Decisions)})


def behaviours_of(labels: Array, classes: int, multi_label: bool) -> Array:
    """Bool [labels, classes]: which classes each label names. A flagged window has none."""
    return np.asarray(memberships(labels, classes, multi_label) & (labels != NO_LABEL)[:, None])


def label_names(labels: Array, classes: Sequence[str], multi_label: bool) -> pl.Series:
    """Text such as "lying + ruminating"; null for a flagged window."""
    distinct, index = np.unique(labels, return_inverse=True)
    holds = behaviours_of(distinct, len(classes), multi_label)
    names = [None if x == NO_LABEL else " + ".join(np.array(classes)[h]) for x, h in zip(distinct, holds, strict=True)]
    return pl.Series(names, dtype=pl.String).gather(index)


def decision_columns(confidence: Array, flags: Array, calibrated: bool) -> dict[str, pl.Series]:
    """The `confidence` and `flag` columns of a table, from their codes. Each is null where there is none."""
    known = np.where((flags == 0) & calibrated, confidence / 255, np.nan)
    return {
        "confidence": pl.Series(known.round(3), nan_to_null=True),
        "flag": pl.Series([name or None for name in FLAGS]).gather(flags),
    }
