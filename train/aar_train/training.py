"""From windows to a scored, stored run."""

from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from aar.arrays import Array
from aar.windows import Windows
from aar_train.extractor import calibration_indices
from aar_train.fit import Fit, check_suits, fit_model
from aar_train.model_labels import identity, model_labelled
from aar_train.runs import Run, RunDescription, check_free, run_folder, save_run
from aar_train.schemes import Scheme
from aar_train.scores import predict, score
from aar_train.settings import Settings
from aar_train.splits import draw, fold_notes, make_folds
from aar_train.task import Progress, Task, silent

CHECK_WINDOWS = 1000
VALIDATION_WINDOWS = 2000


def train(
    windows: Windows,
    settings: Settings,
    cv: Scheme = "holdout",
    runs: Path = Path("runs"),
    name: str | None = None,
    force: bool = False,
    progress: Progress = silent,
    source: dict[str, Any] | None = None,
) -> Run:
    """Score a model by `cv` and store it. After `loso` or `kfold`, the stored model is trained on all animals.

    `source` is any JSON data that says where the windows came from; the run keeps it.
    """
    name = settings.model if name is None else name
    check_free(runs, name, force)
    fit, task, scores = cross_validate(windows, settings, cv, progress)
    run = as_run(fit, task, run_folder(runs, name), scores, source)
    save_run(run, fit.files, force)
    return run


def cross_validate(
    windows: Windows, settings: Settings, cv: Scheme, progress: Progress = silent, seen: Collection[str] = ()
) -> tuple[Fit, Task, dict[str, Any]]:
    """The fit to store, its task, and the scores of all folds. `seen` is as for `make_folds`."""
    check_suits(windows, settings)
    folds = make_folds(windows, cv, settings.seed, seen)
    if cv in ("loso", "kfold"):
        folds += make_folds(windows, "none", settings.seed)
    shared: dict[str, Array] = {}
    predictions = []
    for i, fold in enumerate(folds):
        task = Task(windows, fold, settings, partial(_within, progress, fold.name, i, len(folds)), shared)
        fit = fit_model(task)
        if len(fold.test):
            predictions.append(predict(fit, task))
    scores = score(windows, predictions) if predictions else {"macro_f1": None, "macro_f1_int8": None}
    return fit, task, {"cv": cv, **scores, "notes": fold_notes(windows, folds)}


def as_run(fit: Fit, task: Task, folder: Path, scores: dict[str, Any], source: dict[str, Any] | None = None) -> Run:
    """A fit with the windows that its export needs, ready for `save_run`."""
    windows, fold, seed = task.windows, task.fold, task.settings.seed
    held_out = len(fold.test) > 0 and not np.isin(windows.animal[fold.test], windows.animal[fold.train]).any()
    check = draw(fold.test if len(fold.test) else np.flatnonzero(~model_labelled(windows)), CHECK_WINDOWS, seed)
    validation = draw(fold.validation, VALIDATION_WINDOWS, seed)
    description = RunDescription(
        model=task.settings.model,
        float_hash=fit.float_model.hash,
        int8_hash=fit.int8_model.hash,
        held_out=held_out,
        synthetic=windows.synthetic,
        settings=task.settings.used,
        source=source or {},
        animals=sorted(
            {identity(windows.animals[i]) for i in np.unique(windows.animal[np.r_[fold.train, fold.validation]])}
        ),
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


def _within(progress: Progress, fold: str, index: int, folds: int, doing: str, done: float) -> None:
    progress(f"{fold}: {doing}" if folds > 1 else doing, (index + done) / folds)
