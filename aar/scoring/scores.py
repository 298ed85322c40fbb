"""Every measure of a set of predictions, as JSON."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Generic, TypeVar

import numpy as np
import polars as pl
from pydantic import BaseModel

from aar.arrays import Array
from aar.graph.decisions import FLAGS
from aar.scoring.events import Events, score_events
from aar.scoring.label_audit import DoubtfulBout, doubtful_bouts, label_offsets
from aar.scoring.predictions import Predictions
from aar.scoring.tally import MINUTES_A_DAY, Tally, interval

RARE = 0.2  # a behaviour with less than this share of the labelled time is also scored as events
CALIBRATION_BINS = 10

_HIGHEST = dict.fromkeys(("macro_f1", "f1", "precision", "recall"), 1) | dict.fromkeys(
    ("minutes_a_day", "true_minutes_a_day"), MINUTES_A_DAY
)
_T = TypeVar("_T")


class Measures(BaseModel, Generic[_T]):
    """All by labelled time. The tables are by behaviour, and None stands where a measure is not defined."""

    macro_f1: _T | None
    budget_error_minutes_a_day: _T | None  # the mean of `budget_errors`
    bouts_over_true_bouts: _T | None
    f1: dict[str, _T | None]
    precision: dict[str, _T | None]
    recall: dict[str, _T | None]
    true_minutes_a_day: dict[str, _T | None]  # the mean over animals
    minutes_a_day: dict[str, _T | None]
    budget_errors: dict[str, _T | None]  # the mean over animals of the size of each one's error, in minutes a day
    bout_ratios: dict[str, _T | None]


class Scores(Measures[float]):
    intervals: Measures[tuple[float, float]]  # 95%, over animals
    by_animal: dict[str, Measures[float]]
    multi_label: bool
    labelled_minutes: float
    confusion_minutes: list[list[float]]  # as `Tally.pooled`, in the order of `f1`
    flagged_minutes: dict[str, float]  # of the labelled time, by flag
    calibration_error: float | None
    events: dict[str, Events]
    label_offset_seconds: dict[str, float]
    doubtful_bouts: list[DoubtfulBout]

    def measure_table(self) -> pl.DataFrame:
        """A row for each measure, of all behaviours or of one, with its interval."""
        rows = []
        for key, intervals in self.intervals:
            values = getattr(self, key)
            for name in self.f1 if isinstance(values, dict) else [None]:
                value, ends = (values, intervals) if name is None else (values[name], intervals[name])
                rows.append((key, name, value, *(ends or (None, None))))
        schema = dict.fromkeys(("measure", "behaviour"), pl.String) | dict.fromkeys(
            ("value", "low", "high"), pl.Float64
        )
        return pl.DataFrame(rows, schema, orient="row")

    def animal_table(self) -> pl.DataFrame:
        """A row for each animal and behaviour."""
        rows = [
            {"animal": animal, "behaviour": name} | {key: by[name] for key, by in own if isinstance(by, dict)}
            for animal, own in self.by_animal.items()
            for name in self.f1
        ]
        return pl.DataFrame(rows, infer_schema_length=None)


def score(predictions: Predictions, events: Collection[str] = ()) -> Scores:
    """`events` names behaviours to score as events beside the rare ones."""
    tally, classes = Tally.of(predictions), predictions.classes
    intervals = {
        key: interval(value, tally.measures_without_each[key], _HIGHEST.get(key, np.inf))
        for key, value in tally.measures.items()
    }
    by_animal = {
        predictions.animals[animal]: _named({key: own[at] for key, own in tally.measures_of_each.items()}, classes)
        for at, animal in enumerate(np.flatnonzero(tally.tested))
    }
    flagged = np.bincount(predictions.decisions.flags, predictions.labelled, len(FLAGS)) / 60
    shares = predictions.seconds.sum(axis=0) / max(predictions.labelled.sum(), 1)
    known, offsets = classes[: predictions.decisions.scores.shape[1]], label_offsets(predictions)
    return Scores(
        **_named(tally.measures, classes),
        intervals=Measures[tuple[float, float]](**_named(intervals, classes, per_class_axes=2)),
        by_animal={animal: Measures[float](**own) for animal, own in by_animal.items()},
        multi_label=predictions.multi_label,
        labelled_minutes=tally.pooled[-1, -1] / 60,
        confusion_minutes=(tally.pooled / 60).round(3).tolist(),
        flagged_minutes=dict(zip(FLAGS[1:], flagged[1:].round(3), strict=True)),
        calibration_error=calibration_error(predictions),
        events={
            name: score_events(predictions, index)
            for index, name in enumerate(known)
            if shares[index] > 0 and (shares[index] < RARE or name in events)
        },
        label_offset_seconds=offsets,
        doubtful_bouts=doubtful_bouts(predictions.only(np.array([not offsets.get(a) for a in predictions.animals]))),
    )


def calibration_error(predictions: Predictions) -> float | None:
    """Expected calibration error: how far confidence is from the share of time that was right, in bins of it."""
    labelled, confidence = predictions.labelled * predictions.answered, predictions.confidence
    if not predictions.calibrated or not labelled.any():
        return None
    bins = np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    return float(abs(np.bincount(bins, confidence * labelled - predictions.right)).sum() / labelled.sum())


def _named(measures: Mapping[str, Array], classes: Sequence[str], per_class_axes: int = 1) -> dict[str, Any]:
    """The fields of `Measures`."""

    def plain(value: Array) -> Any:
        return None if np.isnan(value).any() else value.tolist()

    return {
        key: dict(zip(classes, map(plain, value), strict=True)) if value.ndim == per_class_axes else plain(value)
        for key, value in measures.items()
    }
