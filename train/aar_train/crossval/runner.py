"""Runs the fits of some trials that the store lacks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

import numpy as np

from aar.graph.decisions import Decisions
from aar.windows import Windows
from aar_train.batches import batches
from aar_train.crossval.jobs import Job, Method, stamp_of
from aar_train.crossval.pools import Pool
from aar_train.crossval.store import Result, Store, code_key, key_of
from aar_train.scores import FoldPredictions
from aar_train.settings import Settings
from aar_train.splits import Fold
from aar_train.task import Progress, silent


class Split:
    """Windows cut one way, with the folds that every model on them shares, by scheme."""

    def __init__(self, windows: Windows, folds: Mapping[str, list[Fold]]) -> None:
        self.windows, self.folds, self.stamp = windows, folds, stamp_of(windows)

    def __repr__(self) -> str:
        """So that a `Method` may hold further windows."""
        return f"Split({self.key})"

    @cached_property
    def key(self) -> str:
        """Of all that a fit can read of the windows."""
        windows, timeline = self.windows, vars(self.windows.timeline) if self.windows.timeline else {}
        tables = [windows.labels, windows.animal, windows.start, windows.samples]
        tables += [value for value in timeline.values() if isinstance(value, np.ndarray)]
        facts = windows.shape, windows.classes, windows.multi_label, windows.recorded_hz
        return key_of(facts, chain.from_iterable(batches(table, np.arange(len(table))) for table in tables))


@dataclass(frozen=True)
class Trial:
    """One variant with one seed, under one scheme: a fit for each fold."""

    variant: str
    split: Split
    cv: str
    settings: Settings
    method: Method = field(default_factory=Method)

    @cached_property
    def fits(self) -> dict[str, Fold]:
        """By key."""
        facts = code_key(self.method.packages), self.split.key, self.settings.used, self.method
        return {key_of(facts, (f.train, f.validation, f.test)): f for f in self.split.folds[self.cv]}

    def predictions(self, store: Store) -> list[FoldPredictions]:
        """Of each finished fold."""
        return [_predictions(result) for key in self.fits if (result := store.read(key))]


def _predictions(result: Result) -> FoldPredictions:
    decisions: Result = {name: Decisions(**part) for name, part in result.items() if isinstance(part, dict)}
    return FoldPredictions(**result | decisions)


@dataclass(frozen=True)
class Work:
    """What a call of `fit_all` did."""

    fitted: int
    reused: int
    failed: dict[str, str]  # by variant: a fold that failed, and why


def fit_all(trials: Sequence[Trial], store: Store, pool: Pool, progress: Progress = silent) -> Work:
    """Run the fits that `store` lacks, in the order of `trials`. One that fails does not stop the others."""
    jobs = due_jobs(trials, store)
    total, due = len({key for trial in trials for key in trial.fits}), sum(len(job.fits) for job in jobs)
    done, faults = total - due, {}
    progress(f"{done:,} of {total:,} fits are done", done / total)
    for outcome in pool({trial.split.key: trial.split.windows for trial in trials}, jobs) if jobs else ():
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
    return Work(done - (total - due) - len(faults), total - due, failed)


def due_jobs(trials: Sequence[Trial], store: Store) -> list[Job]:
    """Fits that differ only in their head or smoother make one job."""
    jobs: dict[str, Job] = {}
    seen: set[str] = set()
    for trial in trials:
        split, method = trial.split, trial.method
        extractor = trial.settings.used | {"model": trial.settings.recipe.extractor, "smoother": None}
        for key, fold in trial.fits.items():
            if key not in seen and not store.read(key):
                job = Job(split.key, split.stamp, fold, method, code_key(method.packages))
                shared = key_of((split.key, extractor, method), (fold.train, fold.test))
                jobs.setdefault(shared, job).fits[key] = trial.settings
            seen.add(key)
    return list(jobs.values())
