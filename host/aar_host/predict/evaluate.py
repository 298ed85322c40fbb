"""From an export and labelled recordings to scores, of the labels that the device's own C gives."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from aar.arrays import Array
from aar.dataset import Data, TimedWindows, Truth
from aar.dataset.audit import Audit, listed
from aar.dataset.names import name_key
from aar.dataset.recording import is_synthetic
from aar.errors import AarError, DataError
from aar.graph.model import Model
from aar.io.sheets import write_sheet
from aar.scoring.predictions import Predictions
from aar.scoring.report import write_report
from aar.scoring.scores import Scores, score
from aar_export.stored import Export
from aar_host.predict.following import Followed, OnWindows, follow
from aar_host.predict.recordings import judgeable_windows, training_data
from aar_host.predict.results import written_together

FILES = {"report": "report.html", "scores": "scores.csv", "predictions": "predictions.csv"}

_SECONDS_OF = "seconds of "  # how the column of a label's time is named, before the label


@dataclass(frozen=True)
class Evaluation:
    predictions: Predictions  # of every animal
    scores: Scores  # of the animals that training did not see; of all, if it saw all
    seen: Scores | None  # of those that it saw, if there are both kinds
    seen_animals: list[str]
    held_out: bool  # whether `scores` is known to be of animals that training did not see
    model_hash: str
    synthetic: bool
    warnings: list[str]  # on what the scores mean
    notes: list[str]  # what reading dropped or doubted

    def table(self) -> pl.DataFrame:
        """A row for each animal and behaviour."""
        tables = [scores.animal_table() for scores in (self.scores, self.seen) if scores]
        seen = pl.col("animal").is_in(pl.Series(self.seen_animals, dtype=pl.String).implode())
        return pl.concat(tables, how="vertical_relaxed").with_columns(seen_in_training=seen)

    def as_json(self) -> dict[str, Any]:
        result = self.scores.model_dump()
        result["label_offset_seconds"] |= self.seen.label_offset_seconds if self.seen else {}
        facts = {key: getattr(self, key) for key in ("seen_animals", "held_out", "model_hash", "synthetic")}
        return result | facts | {"seen": self.seen and self.seen.model_dump(), "notes": self.warnings + self.notes}

    def write(self, title: str, paths: dict[str, Path]) -> None:
        """`paths` has the keys of FILES."""
        with written_together(paths) as scratch:
            write_report(title, self.scores, scratch["report"], self.warnings + self.notes, self.seen)
            write_sheet(self.table().with_columns(pl.col(pl.Float64).round(4)), scratch["scores"])
            write_sheet(self.predictions.table(), scratch["predictions"])


def default_folder(export: Export, data: Path) -> Path:
    """Inside the run, one for each place that recordings come from."""
    place = data.resolve()
    return export.folder.parent / "evaluations" / f"{place.stem[:40]}-{hashlib.sha256(bytes(place)).hexdigest()[:6]}"


def evaluate(
    export: Export, data: Data, cache: Path, events: Collection[str] = (), on_windows: OnWindows = lambda count: None
) -> Evaluation:
    """`events` names behaviours to score as events beside the rare ones."""
    model, audit, truth = export.model, Audit(), Truth()
    if unknown := [name for name in events if name not in model.classes]:
        raise AarError(f"--event names {listed(unknown)}, but the model's behaviours are {listed(model.classes, 30)}")

    def labelled_time(batch: TimedWindows) -> dict[str, pl.Series]:
        if batch.multi_label and not model.multi_label:
            raise DataError(
                f"Behaviours hold at once in {batch.file}, but the model gives one at a time. "
                "Under [labels] in dataset.toml, choose some with keep, and set multi_label = false."
            )
        columns = {_SECONDS_OF + name: own for name, own in zip(batch.classes, batch.seconds.T, strict=True)}
        return pl.DataFrame(columns | {"labelled": batch.labelled}).to_dict()

    followed = follow(export, judgeable_windows(export, data, audit, truth), cache, on_windows, labelled_time)
    predictions = _predictions(model, followed, truth)
    learned, animals = training_data(export).animals, np.array(predictions.animals)
    labelled = np.isin(animals, truth.animals)
    seen = labelled & np.isin([name_key(name) for name in animals], [name_key(name) for name in learned or ()])
    new = labelled & ~seen
    synthetic = export.manifest.synthetic or any(map(is_synthetic, animals))
    warnings = ["The model or the recordings are synthetic, so the scores say nothing about real animals."] * synthetic
    return Evaluation(
        predictions=predictions,
        scores=score(predictions.only(new if new.any() else seen), events),
        seen=score(predictions.only(seen), events) if new.any() and seen.any() else None,
        seen_animals=animals[seen].tolist(),
        held_out=learned is not None and bool(new.any()),
        model_hash=model.hash,
        synthetic=synthetic,
        warnings=warnings + _warnings(predictions.classes[len(model.classes) :], animals[seen], animals[new], learned),
        notes=audit.lines,
    )


def _predictions(model: Model, followed: Followed, truth: Truth) -> Predictions:
    """A label is the model's behaviour of that name, however it is spelled. Any other becomes a class of its own."""
    windows, labels = followed.windows, truth.classes
    if not truth.animals:
        raise DataError("No sample has a label, so there is nothing to score. aar-host predict labels such recordings.")
    known = {name_key(name): name for name in model.classes}
    if labels and known.keys().isdisjoint(map(name_key, labels)):
        raise DataError(
            f"The labels are {listed(labels)}, but the model's behaviours are {listed(model.classes)}. "
            "Match them with map under [labels] in dataset.toml."
        )
    classes = (*model.classes, *(name for name in labels if name_key(name) not in known))
    to_class = np.equal.outer([known.get(name_key(name), name) for name in labels], classes).astype(int)
    animals, files = sorted({*windows["animal"].unique(), *truth.animals}), list(followed.clocks)
    animal = _indices(windows["animal"], animals)
    own = (
        pl.col(column) if (column := _SECONDS_OF + name) in windows else pl.lit(0.0).alias(column) for name in labels
    )
    seconds = windows.select(*own, "labelled").fill_null(0).to_numpy()
    seconds = np.column_stack([seconds[:, :-1] @ to_class, seconds[:, -1]])
    totals, labelled, true_bouts = truth.totals(animals, labels)
    covered = np.column_stack([np.bincount(animal, column, len(animals)) for column in seconds.T])
    return Predictions(
        classes=classes,
        multi_label=model.multi_label,
        animals=tuple(animals),
        files=tuple(files),
        clocks=tuple(followed.clocks.values()),
        window_seconds=model.shape.seconds,
        animal=animal,
        file=_indices(windows["file"], files),
        time=windows["start"].to_numpy(),
        seconds=seconds,
        uncovered=(np.column_stack([totals @ to_class, labelled]) - covered).clip(min=0),
        true_bouts=true_bouts @ to_class,
        decisions=followed.decisions,
        calibrated=model.calibrated,
        bias=model.bias,
    )


def _indices(names: pl.Series, among: Sequence[str]) -> Array:
    return names.cast(pl.Enum(among)).to_physical().cast(pl.Int64).to_numpy()


def _warnings(unknown_labels: Sequence[str], seen: Array, new: Array, learned: list[str] | None) -> list[str]:
    warnings = []
    if learned is None:
        warnings.append("This model does not record which animals it learned from. Scores of those are too high.")
    elif not len(new):
        warnings.append(f"Training saw all of these animals, so the scores overstate those of new ones: {listed(seen)}")
    elif len(seen):
        warnings.append(f"Training saw these animals, so they are scored apart: {listed(seen)}")
    if unknown_labels:
        warnings.append(
            "The model has no such behaviour, so this time is a miss; [labels] in dataset.toml can map or drop it: "
            + listed(unknown_labels)
        )
    return warnings
