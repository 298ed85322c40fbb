"""From windows to a scored, stored run."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from aar.errors import ModelError
from aar.io.sheets import write_sheet
from aar.scoring.predictions import Predictions
from aar.scoring.report import write_report
from aar.scoring.scores import Scores
from aar.training_data import TrainingData
from aar.windows import Windows
from aar_train.confidence import learned_confidence, with_confidence
from aar_train.crossval.jobs import sharing_task
from aar_train.crossval.pools import local_cores
from aar_train.crossval.runner import Split, Trial, fit_all
from aar_train.crossval.store import Store
from aar_train.extractor import calibration_indices
from aar_train.fit import Fit, calibrated, check_suits, fit_model
from aar_train.model_labels import identity, model_labelled
from aar_train.runs import PREDICTIONS, REPORT, Run, RunDescription, check_free, run_folder, save_run
from aar_train.schemes import TESTED_ON, Scheme
from aar_train.scores import FoldPredictions, held_out, predict, score
from aar_train.settings import Settings
from aar_train.splits import draw, fold_notes, make_folds
from aar_train.task import Progress, Task, silent

CHECK_WINDOWS = 1000
VALIDATION_WINDOWS = 2000
NO_SCORES = {"macro_f1": None, "macro_f1_int8": None}


@dataclass(frozen=True)
class Validated:
    """The fit to store, its task, and what all the folds gave."""

    fit: Fit
    task: Task
    scores: dict[str, Any]
    predictions: Predictions | None

    def files(self, name: str) -> dict[str, str | Callable[[Path], None]]:
        """For `save_run`."""
        if not self.predictions:
            return {**self.fit.files}
        notes = [f"Scores of the float model on {TESTED_ON[self.scores['cv']]}.", *self.scores["notes"]]
        notes += ["The data is synthetic. These scores say nothing about real animals."] * self.task.windows.synthetic
        return self.fit.files | {
            PREDICTIONS: partial(write_sheet, self.predictions.table()),
            REPORT: partial(write_report, f"Run {name}", Scores.model_validate(self.scores), notes=notes),
        }


def train(
    windows: Windows,
    settings: Settings,
    cv: Scheme = "holdout",
    runs: Path = Path("runs"),
    name: str | None = None,
    force: bool = False,
    progress: Progress = silent,
    source: dict[str, Any] | None = None,
    jobs: int | None = 1,
) -> Run:
    """Score a model by `cv` and store it. Unless `cv` is `holdout`, the stored model is trained on all animals.

    `source` is any JSON data that says where the windows came from; the run keeps it. Folds run in `jobs`
    processes at once; None is one for each core.
    """
    name = settings.model if name is None else name
    check_free(runs, name, force)
    validated = cross_validate(windows, settings, cv, runs / ".cache", progress, jobs)
    run = as_run(validated.fit, validated.task, run_folder(runs, name), validated.scores, source)
    save_run(run, validated.files(name), force)
    return run


def cross_validate(
    windows: Windows,
    settings: Settings,
    cv: Scheme,
    cache: Path,
    progress: Progress = silent,
    jobs: int | None = 1,
    seen: Collection[str] = (),
) -> Validated:
    """`seen` is as for `make_folds`."""
    check_suits(windows, settings)
    folds = make_folds(windows, cv, settings.seed, seen)
    task, results = Task(windows, folds[0], settings, progress), []
    tested = [np.unique(windows.animal[fold.test]) for fold in folds]
    if cv not in ("holdout", "none"):
        trial = Trial(settings.model, Split(windows, {cv: folds}), cv, settings)
        results = _fit_folds(trial, cache, progress, jobs)
        folds = [*folds, *make_folds(windows, "none", settings.seed)]
        task = replace(sharing_task(windows, trial.split.key, folds[-1], settings, cache), progress=progress)
    fit = fit_model(task)
    if predictions := held_out(windows, results):
        fit, predictions = fit.changed(confidence=learned_confidence(predictions)), with_confidence(predictions, tested)
    else:
        fit = calibrated(fit, task)
    if cv == "holdout":
        results = [predict(fit, task)]
        predictions = held_out(windows, results)
    scores = score(windows, results, predictions) if results else NO_SCORES
    return Validated(fit, task, {"cv": cv, **scores, "notes": fold_notes(windows, folds)}, predictions)


def _fit_folds(trial: Trial, cache: Path, progress: Progress, jobs: int | None) -> list[FoldPredictions]:
    with TemporaryDirectory() as forgotten:  # no key covers the code of a user's own model
        store = Store(Path(forgotten) if trial.settings.own else cache / "fits")
        for why in fit_all([trial], store, local_cores(cache, jobs), progress).failed.values():
            raise ModelError(f"training failed when {why}")
        return trial.predictions(store)


def as_run(fit: Fit, task: Task, folder: Path, scores: dict[str, Any], source: dict[str, Any] | None = None) -> Run:
    """A fit with the windows that its export needs, ready for `save_run`."""
    windows, fold, seed = task.windows, task.fold, task.settings.seed
    learned = np.r_[fold.train, fold.validation]
    animals = sorted({identity(windows.animals[i]) for i in np.unique(windows.animal[learned])})
    unseen = len(fold.test) > 0 and not np.isin(windows.animal[fold.test], windows.animal[fold.train]).any()
    check = draw(fold.test if len(fold.test) else np.flatnonzero(~model_labelled(windows)), CHECK_WINDOWS, seed)
    validation = draw(fold.validation, VALIDATION_WINDOWS, seed)
    description = RunDescription(
        model=task.settings.model,
        float_hash=fit.float_model.hash,
        int8_hash=fit.int8_model.hash,
        held_out=unseen,
        synthetic=windows.synthetic,
        settings=task.settings.used,
        source=source or {},
        animals=animals,
        training_data=TrainingData.of(windows, learned, animals),
        scores={"windows": len(windows), **scores},
        parameters=fit.extractor.parameters,
        validation_losses=list(fit.extractor.losses),
    )
    return Run(
        check_windows=windows.samples[check],
        check_labels=windows.labels[check],
        validation_windows=windows.samples[validation],
        validation_labels=windows.labels[validation],
        calibration_windows=windows.samples[calibration_indices(task)],
        folder=folder,
        description=description,
        float_model=fit.float_model,
        int8_model=fit.int8_model,
    )
