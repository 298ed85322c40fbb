"""What one fit of the search does: it trains, is cut to the budget, is scored through each sensor, and is measured."""

import tempfile
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from aar.arrays import Array
from aar.errors import DeviceError
from aar.graph.decisions import Decisions
from aar.graph.model import Model
from aar.hardware.imus import Sensor, through_sensor
from aar.scoring.predictions import Predictions
from aar.scoring.tally import Tally
from aar.windows import Timeline, Windows
from aar_deploy.candidates import Candidate
from aar_export.c.library import Options
from aar_export.export import write_export
from aar_export.fitting import Budget, fit_to_budget
from aar_host.bench import bench
from aar_host.collar.battery import Battery
from aar_train.crossval.jobs import Method
from aar_train.crossval.runner import Split
from aar_train.crossval.store import Result
from aar_train.extractor import Extractor
from aar_train.fit import Fit, fit_model
from aar_train.scores import decide
from aar_train.splits import draw
from aar_train.task import Task
from aar_train.training import as_run

MEASURING_BOARD = "mps2-an386"  # the battery estimate is for a Cortex-M4
SCREENED_HOURS = 12  # of labelled time, at most, that score one screening fit

_STRETCH_SECONDS = 600
_MEASURED_WINDOWS = 8


class CandidateCost(BaseModel):
    instructions: int
    cycles: int
    flash_bytes: int
    ram_bytes: int
    battery: Battery

    @property
    def current_ua(self) -> float:
        return self.battery.current_ua.total


@dataclass(frozen=True, eq=False)
class Option:
    """A candidate on a collar with one sensor mode."""

    candidate: Candidate
    sensor: Sensor
    cost: CandidateCost
    tallies: list[Tally]  # of the int8 model that trained on each group alone, on the other groups
    seconds: float  # that such a fit took


@dataclass(frozen=True)
class _ForCollar(Method):
    packages = (*Method.packages, "aar_export", "aar_firmware", "aar_host", "aar_deploy")

    budget: Budget
    sensors: tuple[Sensor, ...]
    source: Split  # the recordings that the sensors read: the task's own, or the same at a rate that shows aliasing

    def fit(self, task: Task, extractor: Extractor) -> Fit:
        fit = fit_model(task, extractor)
        if not task.settings.recipe.head:
            return fit
        cut = fit_to_budget(fit.int8_model, Options(), self.budget, as_run(fit, task, Path(), {})).model
        return fit.changed(head=cut.head)

    def decide(self, model: Model, rows: Array, sensor: Sensor) -> Decisions:
        windows = self.source.windows

        def read(part: slice) -> Array:
            samples, seed = windows.whole.samples[part], int(part.start)
            return through_sensor(samples, windows.shape, sensor, model_hz=model.shape.rate_hz, seed=seed)

        return decide(model, windows.whole, rows, read)


@dataclass(frozen=True)
class Screening(_ForCollar):
    """Gives a tally for each sensor mode, and if it is `measured`, the model's cost."""

    measured: bool

    def result(self, task: Task, extractor: Callable[[], Extractor]) -> Result:
        started, model = time.monotonic(), self.fit(task, extractor()).int8_model
        result: Result = {"seconds": time.monotonic() - started}
        rows, share = _thinned(self.source.windows.whole, _tested_rows(task, self.source.windows))
        for sensor in self.sensors:
            predictions = Predictions.of(self.source.windows, [(rows, self.decide(model, rows, sensor))])
            result[str(sensor)] = asdict(Tally.of(replace(predictions, uncovered=share * predictions.uncovered)))
        if self.measured:
            result["cost"] = _measure(model, task.windows.samples[draw(task.fold.train, _MEASURED_WINDOWS, 0)])
        return result


@dataclass(frozen=True)
class Final(_ForCollar):
    """Gives decisions through each sensor mode, in int8 and float, and in int8 on the recordings as they are."""

    def result(self, task: Task, extractor: Callable[[], Extractor]) -> Result:
        fit, rows = self.fit(task, extractor()), _tested_rows(task, task.windows)
        result = {"recorded": {"rows": rows, "int8": asdict(decide(fit.int8_model, task.windows.whole, rows))}}
        rows = _tested_rows(task, self.source.windows)
        for sensor in self.sensors:
            int8 = floats = asdict(self.decide(fit.int8_model, rows, sensor))
            if fit.float_model.graph is not fit.int8_model.graph:
                floats = asdict(self.decide(fit.float_model, rows, sensor))
            result[str(sensor)] = {"rows": rows, "int8": int8, "float": floats}
        return result


def _tested_rows(task: Task, windows: Windows) -> Array:
    """Of the timeline. Where one animal both trains and tests, that has been replaced by the labelled windows."""
    test, train = (task.windows.animal[part] for part in (task.fold.test, task.fold.train))
    return task.fold.test if np.isin(test, train).any() else np.flatnonzero(np.isin(windows.whole.animal, test))


def _thinned(whole: Timeline, rows: Array) -> tuple[Array, float]:
    """Evenly spaced stretches of each animal, which are much the same at any window length; and their share."""
    elapsed = np.cumsum(whole.labelled[rows], dtype=np.float64)
    every = int(elapsed[-1] // (3600 * SCREENED_HOURS)) + 1
    own = elapsed - elapsed[np.searchsorted(whole.animal[rows], whole.animal[rows])]
    kept = rows[own // _STRETCH_SECONDS % every == 0]
    return kept, float(whole.labelled[kept].sum() / elapsed[-1])


def _measure(model: Model, windows: Array) -> Result:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        result = bench(write_export(model, Path(scratch) / "export", windows), MEASURING_BOARD, in_process=True)
    if result.mismatches:
        raise DeviceError(f"{result.mismatches} of a candidate's {result.windows} answers differ from the reference")
    return {
        "instructions": result.label_only.instructions.median,
        "cycles": result.label_only.cycles.median,
        "flash_bytes": result.flash_bytes.model,
        "ram_bytes": result.ram_bytes.model,
    }
