"""`aar.train`, `aar.predict` and `aar.evaluate`: the commands of those names, with frames in and out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl

from aar.clocks import Clock
from aar.dataset import Data, load_windows
from aar.scoring.scores import Scores
from aar.windows import Windowing
from aar_export.stored import open_export
from aar_host.predict import evaluate as evaluating
from aar_host.predict.predict import label_recordings
from aar_train.recipes import DEFAULT
from aar_train.runs import PREDICTIONS, check_free
from aar_train.schemes import Scheme
from aar_train.settings import Settings

Folder: TypeAlias = str | PathLike[str]


@dataclass(frozen=True)
class Predicted:
    """The tables of `aar-host predict`. Dated times are datetimes, and others are seconds."""

    summary: pl.DataFrame  # a row for each animal and behaviour
    budgets: pl.DataFrame = field(repr=False)  # for each animal, day and behaviour
    bouts: pl.DataFrame = field(repr=False)
    labels: pl.DataFrame = field(repr=False)  # for each window
    notes: list[str]


@dataclass(frozen=True)
class Scored:
    """The tables of `aar-host evaluate`."""

    measures: pl.DataFrame  # a row for each measure, of all behaviours or of one, with its 95% interval
    animals: pl.DataFrame = field(repr=False)  # for each animal and behaviour
    predictions: pl.DataFrame = field(repr=False)  # for each labelled window
    scores: Scores = field(repr=False)  # all that --json gives
    notes: list[str]


def train(
    data: Data,
    name: str,
    *,
    model: str = DEFAULT,
    window: float = Windowing.seconds,
    rate: float | None = None,
    channels: Sequence[str] | None = None,
    cv: Scheme = "holdout",
    runs: Folder = "runs",
    force: bool = False,
    **settings: Any,
) -> Scored | None:
    """Learn from labelled recordings, store the run `name`, and export it in int8, ready for `predict` or a collar.

    The options are those of aar-train. It gives the scores on held-out animals, or None if `cv` holds none out.
    """
    from aar_export.export import Request, export_run  # these two load torch
    from aar_train import training

    folder, chosen = Path(runs), Settings(model, **settings)
    check_free(folder, name, force)
    windowing = Windowing(window, rate, None if channels is None else tuple(channels))
    source = vars(windowing) | ({"data": str(data)} if isinstance(data, str | PathLike) else {})
    windows = load_windows(data, windowing, folder / ".cache")
    run = training.train(windows, chosen, cv, folder, name, force, source=source)
    export_run(folder, name, Request())
    if not (run.folder / PREDICTIONS).exists():
        return None
    scores = Scores.model_validate(run.description.scores)
    predictions = pl.read_csv(run.folder / PREDICTIONS, infer_schema=False).cast({"confidence": pl.Float64})
    return Scored(scores.measure_table(), scores.animal_table(), predictions, scores, run.description.scores["notes"])


def predict(name: str, data: Data, *, timezone: str | None = None, runs: Folder = "runs") -> Predicted:
    """Label recordings with the exported run `name`, as its collar would. `timezone` is where days begin."""
    activity, notes = label_recordings(open_export(Path(runs), name), data, Path(runs, ".cache"), timezone)
    bouts, labels = activity.bouts, activity.labels
    if activity.clock.dated:
        kind = pl.Datetime("ms", "UTC" if activity.clock is Clock.UTC else None)
        moments = (pl.col("start", "stop") * 1000).round().cast(pl.Int64).cast(kind)
        bouts, labels = bouts.with_columns(moments), labels.with_columns(moments)
    return Predicted(activity.summary, activity.budgets, bouts, labels, notes)


def evaluate(name: str, data: Data, *, events: Sequence[str] = (), runs: Folder = "runs") -> Scored:
    """Score the exported run `name` on labelled recordings. `events` are behaviours to score as events, if not rare."""
    found = evaluating.evaluate(open_export(Path(runs), name), data, Path(runs, ".cache"), events)
    tables = found.scores.measure_table(), found.table(), found.predictions.table()
    return Scored(*tables, found.scores, found.warnings + found.notes)
