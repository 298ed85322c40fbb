"""From windows to a scored, stored run."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from aar.errors import ModelError
from aar.windows import Windows
from aar_train.crossval.jobs import sharing_task
from aar_train.crossval.pools import local_cores
from aar_train.crossval.runner import Split, Trial, fit_all
from aar_train.crossval.store import Store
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
    jobs: int | None = 1,
) -> Run:
    """Score a model by `cv` and store it. After `loso` or `kfold`, the stored model is trained on all animals.

    `source` is any JSON data that says where the windows came from; the run keeps it. Folds run in `jobs`
    processes at once; None is one for each core.
    """
    name = settings.model if name is None else name
    check_free(runs, name, force)
    fit, task, scores = cross_validate(windows, settings, cv, runs / ".cache", progress, jobs)
    run = as_run(fit, task, run_folder(runs, name), scores, source)
    save_run(run, fit.files, force)
    return run


def cross_validate(
    windows: Windows,
    settings: Settings,
    cv: Scheme,
    cache: Path,
    progress: Progress = silent,
    jobs: int | None = 1,
    seen: Collection[str] = (),
) -> tuple[Fit, Task, dict[str, Any]]:
    """The fit to store, its task, and the scores of all folds. `seen` is as for `make_folds`."""
    check_suits(windows, settings)
    folds = make_folds(windows, cv, settings.seed, seen)
    task, predictions = Task(windows, folds[0], settings, progress), []
    if cv not in ("holdout", "none"):
        trial = Trial(settings.model, Split(windows, {cv: folds}), cv, settings)
        with TemporaryDirectory() as forgotten:  # no key covers the code of a user's own model
            store = Store(Path(forgotten) if settings.own else cache / "fits")
            for why in fit_all([trial], store, local_cores(cache, jobs), progress).failed.values():
                raise ModelError(f"training failed when {why}")
            predictions = trial.predictions(store)
        folds = [*folds, *make_folds(windows, "none", settings.seed)]
        task = replace(sharing_task(windows, trial.split.key, folds[-1], settings, cache), progress=progress)
    fit = fit_model(task)
    if cv == "holdout":
        predictions = [predict(fit, task)]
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
