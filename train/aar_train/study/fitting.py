"""Cross-validates variants. Each finished fit is kept under a key of all that it depends on, so work resumes."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import safetensors.numpy

from aar.arrays import Array
from aar.io.files import atomic_file
from aar.windows import Windows
from aar_train.scores import Predictions
from aar_train.settings import Settings
from aar_train.splits import Fold
from aar_train.study.grid import Ablation, Scheme
from aar_train.study.jobs import Job, digest_of
from aar_train.study.pools import Pool
from aar_train.task import Progress, silent

FORMAT = 2  # raise it whenever the same fit would give other predictions


@dataclass(frozen=True)
class Split:
    """Windows cut one way, with the folds that every model on them shares."""

    windows: Windows
    folds: dict[Scheme, list[Fold]]

    @cached_property
    def digest(self) -> str:
        return digest_of(self.windows)


@dataclass(frozen=True)
class Trial:
    """One variant with one seed, under one scheme: a fit for each fold."""

    variant: str
    split: Split
    cv: Scheme
    settings: Settings
    ablation: Ablation = field(default_factory=Ablation)

    @cached_property
    def fits(self) -> dict[str, Fold]:
        """By key."""
        facts = (FORMAT, self.split.digest, self.settings.used, self.ablation)
        return {_digest(facts, f.train, f.validation, f.test): f for f in self.split.folds[self.cv]}


@dataclass(frozen=True)
class Store:
    """A folder with a file for each finished fit."""

    folder: Path

    def read(self, key: str) -> Predictions | None:
        """None if the fit is still to do, or its file is damaged."""
        try:
            return Predictions(**safetensors.numpy.load(self._path(key).read_bytes()))
        except (FileNotFoundError, TypeError, safetensors.SafetensorError):
            return None

    def keep(self, key: str, predictions: Predictions) -> None:
        arrays = {name: np.ascontiguousarray(array) for name, array in vars(predictions).items() if array is not None}
        with atomic_file(self._path(key)) as scratch:
            scratch.write_bytes(safetensors.numpy.save(arrays))

    def predictions(self, trial: Trial) -> list[Predictions]:
        """Of each finished fold."""
        return [predictions for key in trial.fits if (predictions := self.read(key))]

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.safetensors"


@dataclass(frozen=True)
class Work:
    """What a call of `fit_all` did."""

    fitted: int
    reused: int
    failed: dict[str, str]  # by variant: a fold that failed, and why


def fit_all(trials: Sequence[Trial], store: Store, pool: Pool, progress: Progress = silent) -> Work:
    """Run the fits that `store` lacks. One that fails does not stop the others."""
    jobs = due_jobs(trials, store)
    total, due = len({key for trial in trials for key in trial.fits}), sum(len(job.fits) for job in jobs)
    done, faults = total - due, {}
    progress(f"{done:,} of {total:,} fits are done", done / total)
    for outcome in pool({trial.split.digest: trial.split.windows for trial in trials}, jobs) if jobs else ():
        for key, result in outcome.items():
            if isinstance(result, str):
                faults[key] = result
            else:
                store.keep(key, result)
        done += len(outcome)
        progress(f"{done:,} of {total:,} fits are done" + f", {len(faults):,} failed" * bool(faults), done / total)
    failed = {
        trial.variant: f"testing on {fold.name}: {faults[key]}"
        for trial in trials
        for key, fold in trial.fits.items()
        if key in faults
    }
    return Work(due - len(faults), total - due, failed)


def due_jobs(trials: Sequence[Trial], store: Store) -> list[Job]:
    """Fits that differ only in their head make one job."""
    jobs: dict[str, Job] = {}
    seen: set[str] = set()
    for trial in trials:
        extractor = trial.settings.used | {"model": trial.settings.recipe.extractor}
        for key, fold in trial.fits.items():
            if key not in seen and not store.read(key):
                shared = _digest((trial.split.digest, extractor, trial.ablation), fold.test)
                jobs.setdefault(shared, Job(trial.split.digest, fold, trial.ablation)).fits[key] = trial.settings
            seen.add(key)
    return list(jobs.values())


def _digest(facts: object, *arrays: Array) -> str:
    digest = hashlib.sha256(repr((facts, [len(array) for array in arrays])).encode())
    for array in arrays:
        digest.update(array.astype("<i8").tobytes())
    return digest.hexdigest()[:32]
