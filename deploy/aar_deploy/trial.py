"""One candidate's fits and its cost. Each is kept as it finishes, so that an interrupted search goes on from there."""

import tempfile
import time
from dataclasses import dataclass, replace
from functools import reduce
from importlib.metadata import version
from operator import add
from pathlib import Path

import joblib
import numpy as np
from pydantic import BaseModel

from aar.arrays import Array
from aar.dataset import load_windows
from aar.errors import DataError, DeviceError, ModelError
from aar.graph.model import Model
from aar.io.command import progress
from aar.io.files import atomic_file
from aar.sensor import WindowShape
from aar.windows import Windows
from aar_deploy.candidates import Candidate
from aar_deploy.request import Request
from aar_deploy.tally import Tally
from aar_deploy.validation import Validation
from aar_export.c.library import Options
from aar_export.export import write_export
from aar_export.fitting import Budget, fit_to_budget
from aar_firmware.collar import Collar
from aar_host.bench import bench
from aar_host.collar.battery import Battery, estimate_battery
from aar_train.fit import fit_model
from aar_train.scores import predict
from aar_train.settings import Settings
from aar_train.splits import Fold, draw
from aar_train.task import Task
from aar_train.training import as_run

# QEMU starts at once, and the battery estimate is for a Cortex-M4.
MEASURING_BOARD = "mps2-an386"
MAX_WINDOWS = 20_000  # that one fit of the search trains on, or is tested on

_FORMAT = 1
_MEASURED_WINDOWS = 8


class CandidateCost(BaseModel):
    instructions: int
    cycles: int
    flash_bytes: int
    ram_bytes: int
    battery: Battery


class _Kept(BaseModel):
    """A fit."""

    float_counts: list[list[list[int]]]
    int8_counts: list[list[list[int]]]
    refit_seconds: float
    cost: CandidateCost | None


@dataclass(frozen=True)
class CandidateTrial:
    candidate: Candidate
    cost: CandidateCost
    held_out: Tally  # of the outer folds' int8 models
    held_out_float: Tally
    inner: list[Tally]  # of the int8 model that trained on each group alone
    refit_seconds: float  # expected of a fit on all the windows


@dataclass(frozen=True)
class Search:
    """What all trials share."""

    request: Request
    validation: Validation
    shape: WindowShape
    classes: tuple[str, ...]
    animals: tuple[str, ...]
    cache: Path

    def windows(self, candidate: Candidate) -> Windows:
        """What was left out of them has been said once already."""
        with progress.capture():
            windowing = candidate.windowing(self.request.windowing, self.shape)
            windows = load_windows(self.request.data, windowing, self.cache)
        if (windows.classes, windows.animals) != (self.classes, self.animals):
            raise DataError("at this rate, other behaviours or animals have windows, so its score would not compare")
        return windows

    def settings(self, candidate: Candidate) -> Settings:
        return Settings(candidate.model, self.request.seed)

    def budget(self, candidate: Candidate) -> Budget:
        """What a head is cut to. Everything else is held to its measured size, which export can only estimate."""
        return (
            Budget(self.request.flash, None, self.request.board) if self.settings(candidate).recipe.head else Budget()
        )


def run_trial(search: Search, candidate: Candidate) -> CandidateTrial | str:
    """The trial, or why the candidate is out."""
    try:
        return _Fits(search, candidate).trial()
    except (DataError, ModelError) as error:
        return str(error)


def check_fits(flash_bytes: int | None, ram_bytes: int | None, limits: Budget) -> None:
    for memory, needed, limit in ("flash", flash_bytes, limits.flash), ("RAM", ram_bytes, limits.ram):
        if needed and limit is not None and needed > limit:
            raise ModelError(f"it needs {needed:,} bytes of {memory}, and the budget is {limit:,}")


class _Fits:
    def __init__(self, search: Search, candidate: Candidate) -> None:
        self._search, self._candidate, self._windows = search, candidate, search.windows(candidate)
        self._settings, self._budget = search.settings(candidate), search.budget(candidate)
        self._shared: dict[str, Array] = {}
        key = _FORMAT, version("aar-edge"), self._windows, search.validation, self._settings, self._budget
        self._folder = search.cache / f"trial-{joblib.hash(key)}"

    def trial(self) -> CandidateTrial:
        outer, inner = self._search.validation.folds(self._windows, self._settings.seed)
        first = self._kept("outer-0", outer[0], measured=True)
        assert first.cost is not None
        check_fits(first.cost.flash_bytes, first.cost.ram_bytes, self._search.request.limits(self._windows.shape))
        fits = [first, *(self._kept(f"outer-{i}", outer[i]) for i in range(1, len(outer)))]
        return CandidateTrial(
            self._candidate,
            first.cost,
            reduce(add, (Tally(np.array(fit.int8_counts)) for fit in fits)),
            reduce(add, (Tally(np.array(fit.float_counts)) for fit in fits)),
            [Tally(np.array(self._kept(f"inner-{i}", fold).int8_counts)) for i, fold in enumerate(inner)],
            min(fit.refit_seconds for fit in fits),
        )

    def _kept(self, name: str, fold: Fold, measured: bool = False) -> _Kept:
        path = self._folder / (f"{name}-{joblib.hash(self._search.request.power)}.json" if measured else f"{name}.json")
        try:
            return _Kept.model_validate_json(path.read_bytes())
        except (OSError, ValueError):
            kept = self._fit(fold, measured)
        with atomic_file(path) as scratch:
            scratch.write_text(kept.model_dump_json(), encoding="utf-8")
        return kept

    def _fit(self, fold: Fold, measured: bool) -> _Kept:
        windows, started = self._windows, time.monotonic()
        parts = (draw(part, MAX_WINDOWS, self._settings.seed) for part in (fold.train, fold.validation, fold.test))
        task = Task(windows, Fold(fold.name, *parts), self._settings, shared=self._shared)
        fit = fit_model(task)
        if self._settings.recipe.head:
            cut = fit_to_budget(fit.int8_model, Options(), self._budget, as_run(fit, task, Path(), {})).model
            fit = replace(fit, int8_model=cut, float_model=replace(fit.float_model, head=cut.head))
        seconds, predicted = time.monotonic() - started, predict(fit, task)
        samples = windows.samples[draw(fold.train, _MEASURED_WINDOWS, self._settings.seed)]
        return _Kept(
            float_counts=Tally.of(windows, predicted.indices, predicted.float_labels).counts.tolist(),
            int8_counts=Tally.of(windows, predicted.indices, predicted.int8_labels).counts.tolist(),
            refit_seconds=seconds * len(windows) / len(task.fold.train),
            cost=_measure(fit.int8_model, samples, self._search) if measured else None,
        )


def _measure(model: Model, windows: Array, search: Search) -> CandidateCost:
    plan = Collar().plan(model)
    with tempfile.TemporaryDirectory(dir=search.cache.absolute()) as scratch:
        result = bench(write_export(model, Path(scratch) / "export", windows), MEASURING_BOARD)
    if result.mismatches:
        raise DeviceError(f"{result.mismatches} of a candidate's {result.windows} answers differ from the reference")
    measured = result.label_only
    instructions, cycles = (
        measured.instructions.median or 0,
        measured.cycles.median or 0,
    )  # the board gives all of these
    return CandidateCost(
        instructions=instructions,
        cycles=cycles,
        flash_bytes=result.flash_bytes.model or 0,
        ram_bytes=result.ram_bytes.model or 0,
        battery=estimate_battery(plan, cycles, search.request.power),
    )
