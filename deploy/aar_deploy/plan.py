"""What all fits of a deployment share: its windows, its groups of animals, and each candidate's settings."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import joblib
import numpy as np

from aar.dataset import load_windows
from aar.errors import DataError
from aar.graph.heads.base import memberships
from aar.hardware.imus import Sensor
from aar.io.command import progress
from aar.windows import Windowing, Windows
from aar_deploy.candidates import MIN_STEPS, WINDOW_SECONDS, Candidate
from aar_deploy.request import Request
from aar_deploy.sensing import sensors_to_try
from aar_deploy.validation import Validation
from aar_export.fitting import Budget
from aar_train.crossval.runner import Split
from aar_train.crossval.store import Store
from aar_train.recipes import RECIPES
from aar_train.settings import Settings
from aar_train.splits import Fold, draw

MAX_WINDOWS = 20_000  # that one fit of the search trains on
KEPT_SHARE = 0.8  # of a behaviour's time, on average, that the first window length must leave to train on

_MAX_PROCESSES = 8  # each holds torch


def first_windowing(request: Request, cache: Path) -> Windowing:
    """The one asked for, or else the longest of 2, 5 and 10 s that fits inside most bouts."""
    if request.window_seconds is not None:
        return request.windowing(request.window_seconds)
    shortest, *longer = map(request.windowing, WINDOW_SECONDS[1:-1])
    with progress.capture():
        chosen, windows = shortest, load_windows(request.data, shortest, cache)
        with suppress(DataError):  # no bout is that long
            for windowing in longer:
                before, windows = windows, load_windows(request.data, windowing, cache)
                if before.shape.steps >= MIN_STEPS and _kept_share(windows) < KEPT_SHARE:
                    break
                chosen = windowing
    return chosen


def _kept_share(windows: Windows) -> float:
    whole = windows.whole
    kept = memberships(windows.labels, len(whole.classes), windows.multi_label).sum(axis=0) * windows.shape.seconds
    return float(np.mean(np.minimum(kept / (whole.seconds.sum(axis=0) + whole.uncovered.sum(axis=0)), 1)))


def _capped(fold: Fold, seed: int) -> Fold:
    return replace(fold, train=draw(fold.train, MAX_WINDOWS, seed), validation=draw(fold.validation, MAX_WINDOWS, seed))


@dataclass(frozen=True)
class Plan:
    request: Request
    windowing: Windowing  # of `windows`, from which the search starts
    windows: Windows
    validation: Validation
    cache: Path
    _splits: dict[Windowing, Split] = field(default_factory=dict)

    @property
    def store(self) -> Store:
        return Store(self.cache / "fits")

    @property
    def processes(self) -> int:
        return self.request.jobs or min(int(joblib.cpu_count()), _MAX_PROCESSES)

    def windowing_of(self, candidate: Candidate) -> Windowing:
        return candidate.windowing(self.windowing, self.windows.shape)

    def windows_of(self, windowing: Windowing) -> Windows:
        with progress.capture():  # what was left out has been reported for the first windows
            windows = load_windows(self.request.data, windowing, self.cache)
        if windows.animals != self.windows.animals:
            raise DataError("other animals have windows of this length and rate, so its score would not compare")
        return windows

    def sensors(self, candidate: Candidate) -> tuple[Sensor, ...]:
        """Aliasing is modelled on whole recordings, which one animal cannot spare for testing."""
        sensors = sensors_to_try(self.split(candidate).windows, self.request.sensor)
        return tuple(sensor for sensor in sensors if sensor.filtered or self.validation.scheme != "same-animal")

    def source(self, candidate: Candidate) -> Split:
        """What the candidate's sensors read: its own windows, or if some would alias, those at the recorded rate."""
        split = self.split(candidate)
        if all(sensor.filtered for sensor in self.sensors(candidate)):
            return split
        faster = Windowing(split.windows.shape.seconds, split.windows.recorded_hz, candidate.channels)
        if (windows := self.windows_of(faster)).classes != split.windows.classes:
            raise DataError("other behaviours have windows at the recorded rate, so its aliasing cannot be scored")
        return Split(windows, {})

    def split(self, candidate: Candidate) -> Split:
        """Each fold is a scheme of its own, named as in "outer 0" or "inner 2", so that it can be fitted alone."""
        if (windowing := self.windowing_of(candidate)) not in self._splits:
            windows, seed = self.windows_of(windowing), self.request.seed
            if self.validation.scheme == "same-animal":
                windows = replace(windows, timeline=None)
            outer, inner = self.validation.folds(windows, seed)
            folds = {f"outer {k}": [_capped(fold, seed)] for k, fold in enumerate(outer)}
            folds |= {f"inner {k}": [_capped(fold, seed)] for k, fold in enumerate(inner)}
            self._splits[windowing] = Split(windows, folds)
        return self._splits[windowing]

    def settings(self, candidate: Candidate) -> Settings:
        """A model with no memory gets a smoother, where one can follow the labels."""
        smooths = not (RECIPES[candidate.model].remembers or self.windows.multi_label)
        return Settings(candidate.model, self.request.seed, self.request.epochs, smoother="hmm" if smooths else "none")

    def budget(self, candidate: Candidate) -> Budget:
        """What a head is cut to. Everything else is held to its measured size, which export can only estimate."""
        return Budget(self.request.flash, None, self.request.board) if RECIPES[candidate.model].head else Budget()
