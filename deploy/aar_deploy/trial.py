"""One candidate's fits, and its cost."""

import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from aar.arrays import Array
from aar.dataset import load_windows
from aar.errors import DataError, DeviceError, ModelError
from aar.graph.model import Model
from aar.io.command import progress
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
from aar_host.collar.power import Power
from aar_train.crossval.jobs import Method
from aar_train.crossval.runner import Split, Trial
from aar_train.crossval.store import Result, Store
from aar_train.extractor import Extractor
from aar_train.fit import fit_model
from aar_train.scores import predict
from aar_train.settings import Settings
from aar_train.splits import Fold, draw
from aar_train.task import Task
from aar_train.training import as_run

# QEMU starts at once, and the battery estimate is for a Cortex-M4.
MEASURING_BOARD = "mps2-an386"
MAX_WINDOWS = 20_000  # that one fit of the search trains on, or is tested on

_MEASURED_WINDOWS = 8


class CandidateCost(BaseModel):
    instructions: int
    cycles: int
    flash_bytes: int
    ram_bytes: int
    battery: Battery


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
        """What was left out of them has been reported once already."""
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


def check_fits(flash_bytes: int | None, ram_bytes: int | None, limits: Budget) -> None:
    for memory, needed, limit in ("flash", flash_bytes, limits.flash), ("RAM", ram_bytes, limits.ram):
        if needed and limit is not None and needed > limit:
            raise ModelError(f"it needs {needed:,} bytes of {memory}, and the budget is {limit:,}")


@dataclass(frozen=True)
class _Deployed(Method):
    """A fit as a collar would have it: with its head cut to the budget."""

    packages = (*Method.packages, "aar_export", "aar_firmware", "aar_host", "aar_deploy")

    budget: Budget
    power: Power | None  # None: its cost is not measured

    def result(self, task: Task, extractor: Callable[[], Extractor]) -> Result:
        windows, started = task.windows, time.monotonic()
        fit = fit_model(task, extractor())
        if task.settings.recipe.head:
            cut = fit_to_budget(fit.int8_model, Options(), self.budget, as_run(fit, task, Path(), {})).model
            fit = replace(fit, int8_model=cut, float_model=replace(fit.float_model, head=cut.head))
        seconds, predicted = time.monotonic() - started, predict(fit, task)
        samples = windows.samples[draw(task.fold.train, _MEASURED_WINDOWS, task.settings.seed)]
        cost = _measure(fit.int8_model, samples, self.power).model_dump_json() if self.power else ""
        return {
            "float": Tally.of(windows, predicted.indices, predicted.float_labels).counts,
            "int8": Tally.of(windows, predicted.indices, predicted.int8_labels).counts,
            "refit_seconds": np.array(seconds * len(windows) / len(task.fold.train)),
            "cost": np.array(bytearray(cost.encode())),
        }


class Fits:
    """The first is measured, so that a candidate over a budget needs no others."""

    def __init__(self, search: Search, candidate: Candidate) -> None:
        self._search, self._candidate, self._store = search, candidate, Store(search.cache / "fits")
        windows, settings, budget = search.windows(candidate), search.settings(candidate), search.budget(candidate)
        outer, inner = (
            [
                Fold(f.name, *(draw(part, MAX_WINDOWS, settings.seed) for part in (f.train, f.validation, f.test)))
                for f in folds
            ]
            for folds in search.validation.folds(windows, settings.seed)
        )
        split = Split(windows, {"first": outer[:1], "outer": outer[1:], "inner": inner})
        powers = {"first": search.request.power, "outer": None, "inner": None}
        self.trials = [Trial(candidate.name, split, cv, settings, _Deployed(budget, powers[cv])) for cv in powers]

    def cost(self) -> CandidateCost | None:
        if not (first := self._store.read(*self.trials[0].fits)):
            return None
        cost = CandidateCost.model_validate_json(first["cost"].tobytes())
        check_fits(cost.flash_bytes, cost.ram_bytes, self._search.request.limits(self.trials[0].split.windows.shape))
        return cost

    def trial(self) -> CandidateTrial | None:
        """None until every fit is done."""
        fits = [fit for trial in self.trials for key in trial.fits if (fit := self._store.read(key))]
        if len(fits) < sum(len(trial.fits) for trial in self.trials) or not (cost := self.cost()):
            return None
        count = 1 + len(self.trials[1].fits)
        int8, floats = (reduce(add, (Tally(fit[form]) for fit in fits[:count])) for form in ("int8", "float"))
        inner, seconds = [Tally(fit["int8"]) for fit in fits[count:]], min(fit["refit_seconds"] for fit in fits[:count])
        return CandidateTrial(self._candidate, cost, int8, floats, inner, float(seconds))


def _measure(model: Model, windows: Array, power: Power) -> CandidateCost:
    plan = Collar().plan(model)
    with tempfile.TemporaryDirectory() as scratch:
        result = bench(write_export(model, Path(scratch) / "export", windows), MEASURING_BOARD)
    if result.mismatches:
        raise DeviceError(f"{result.mismatches} of a candidate's {result.windows} answers differ from the reference")
    cycles = result.label_only.cycles.median or 0  # the board gives all of these
    return CandidateCost(
        instructions=result.label_only.instructions.median or 0,
        cycles=cycles,
        flash_bytes=result.flash_bytes.model or 0,
        ram_bytes=result.ram_bytes.model or 0,
        battery=estimate_battery(plan, cycles, power),
    )
