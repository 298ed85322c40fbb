"""What a deployment found. The field names are the keys of `aar-deploy --json`."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import BaseModel

from aar.graph.heads.base import memberships
from aar.scoring.scores import Scores
from aar.scoring.tally import Tally, interval
from aar.windows import Windows
from aar_deploy.candidates import Candidate
from aar_deploy.finals import Selection
from aar_deploy.plan import Plan
from aar_deploy.search import wanted
from aar_deploy.selection import Judge, Outcomes, options_of, tied
from aar_deploy.trial import CandidateCost
from aar_export.fitting import Budget
from aar_host.bench.results import BenchResult
from aar_host.collar.battery import Battery


class Data(BaseModel):
    path: str
    rate_hz: float
    window_seconds: float
    channels: tuple[str, ...]
    classes: tuple[str, ...]
    multi_label: bool
    windows: int
    animals: dict[str, list[int]]  # the windows of each class

    @classmethod
    def of(cls, path: str, windows: Windows) -> "Data":
        counts = np.zeros((len(windows.animals), len(windows.classes)), np.int64)
        np.add.at(counts, windows.animal, memberships(windows.labels, len(windows.classes), windows.multi_label))
        return cls(
            path=path,
            rate_hz=windows.shape.rate_hz,
            window_seconds=windows.shape.seconds,
            channels=windows.shape.channels,
            classes=windows.classes,
            multi_label=windows.multi_label,
            windows=len(windows),
            animals=dict(zip(windows.animals, counts.tolist(), strict=True)),
        )


class CandidateResult(BaseModel):
    """A candidate, with the sensor mode that suits it best. Its own scores took part in the choice."""

    name: str
    model: str
    window_seconds: float
    rate_hz: float
    channels: tuple[str, ...]
    status: Literal["chosen", "tied", "less accurate", "left out", "dropped", "not reached"]
    macro_f1_int8: float | None = None  # in screening
    final_macro_f1_int8: float | None = None  # of a finalist
    sensor: str | None = None
    mode: str | None = None
    cost: CandidateCost | None = None
    reason: str | None = None  # why it was left out


def candidate_results(
    plan: Plan, candidates: Sequence[Candidate], outcomes: Outcomes, selection: Selection
) -> list[CandidateResult]:
    screened = {option: Judge().tally(option) for option in options_of(outcomes)}
    if plan.validation.scheme != "nested":
        screened = selection.sensors
    finalists = {option.candidate: option for option in selection.finalists}
    alive, equals = set(wanted(plan, candidates, outcomes)), tied(screened)
    results = []
    for candidate in candidates:
        outcome, facts = outcomes.get(candidate), {"name": candidate.name, **vars(candidate)}
        if outcome is None or isinstance(outcome, str):
            status = "left out" if outcome else "not reached" if candidate in alive else "dropped"
            results.append(CandidateResult.model_validate(facts | {"status": status, "reason": outcome}))
            continue
        option = finalists.get(candidate) or Judge().choice(outcome)
        ties = option in (tied(selection.finalists) if candidate in finalists else equals)
        results.append(
            CandidateResult(
                **facts,
                status="chosen" if option is selection.chosen else "tied" if ties else "less accurate",
                macro_f1_int8=screened[option].macro_f1,
                final_macro_f1_int8=selection.finalists[option].macro_f1 if candidate in finalists else None,
                sensor=option.sensor.imu.name,
                mode=option.sensor.mode.name,
                cost=option.cost,
            )
        )
    return results


class SensorMode(BaseModel):
    sensor: str
    mode: str
    macro_f1_int8: float
    days: float
    sensor_ua: float


class SensorCost(BaseModel):
    """What reading the recordings through the sensor did to the chosen candidate, on the same fits."""

    recorded_macro_f1: float
    macro_f1: float
    modes: list[SensorMode]  # in screening, if there was a choice

    @classmethod
    def of(cls, selection: Selection) -> "SensorCost":
        modes = [
            SensorMode(
                sensor=option.sensor.imu.name,
                mode=option.sensor.mode.name,
                macro_f1_int8=tally.macro_f1,
                days=option.cost.battery.days,
                sensor_ua=option.cost.battery.current_ua.sensor,
            )
            for option, tally in selection.sensors.items()
        ]
        through = selection.finalists[selection.chosen].macro_f1
        return cls(recorded_macro_f1=selection.recorded.macro_f1, macro_f1=through, modes=modes)


class Group(BaseModel):
    animals: tuple[str, ...]
    choice: str  # the candidate that it scored


class F1(BaseModel):
    """By labelled time, in one number format."""

    macro_f1: float
    f1: dict[str, float | None]
    animals: dict[str, float]
    confusion: list[list[int]]  # seconds, label by prediction, with a last row and column of totals

    @classmethod
    def of(cls, tally: Tally, windows: Windows) -> "F1":
        each = zip(np.flatnonzero(tally.tested), tally.measures_of_each["macro_f1"], strict=True)
        f1 = zip(windows.whole.classes, tally.measures["f1"], strict=True)
        return cls(
            macro_f1=tally.macro_f1,
            f1={name: None if np.isnan(value) else value for name, value in f1},
            animals={windows.animals[animal]: value for animal, value in each},
            confusion=tally.pooled.round().astype(int).tolist(),
        )


class Accuracy(BaseModel):
    """Of the search as a whole: each group tests what was chosen and trained without it."""

    scheme: Literal["nested", "held-out", "same-animal"]
    groups: list[Group]
    interval: tuple[float, float] | None  # 95%, of the int8 macro F1, from three animals or more
    int8: F1
    float32: F1

    @classmethod
    def of(cls, selection: Selection, plan: Plan) -> "Accuracy":
        tally, pairs = selection.held_out, zip(plan.validation.groups, selection.for_groups, strict=False)
        limits = interval(tally.measures["macro_f1"], tally.without_each, 1)
        return cls(
            scheme=plan.validation.scheme,
            groups=[Group(animals=group, choice=option.candidate.name) for group, option in pairs],
            interval=tuple(limits) if tally.tested.sum() > 2 else None,
            int8=F1.of(tally, plan.windows),
            float32=F1.of(selection.held_out_float, plan.windows),
        )


class Built(BaseModel):
    """The firmware to flash."""

    app: Literal["bench", "collar"]
    elf: str
    sha256: str  # of that file
    flash_bytes: int
    ram_bytes: int  # with all of the stack that it reserves
    replayed_windows: int  # that the collar application, emulated, classified as the PC does


class Deployment(BaseModel):
    """deployment.json."""

    format: int = 2
    model: str  # the run's name
    choice: CandidateResult
    macro_f1_int8: float | None  # on new animals; None if there is only one
    synthetic: bool
    notes: list[str]
    data: Data
    accuracy: Accuracy
    scores: Scores  # of the chosen candidate in int8, through its sensor, on the groups that each fit did not see
    mostly_missed: dict[str, float]  # behaviours of which it found less than half, with their recall
    sensor_cost: SensorCost
    candidates: list[CandidateResult]
    not_tried: str  # in words; empty if everything was
    budget: Budget
    agreement: dict[str, float | None]
    battery: Battery  # of a collar with the chosen sensor
    bench: BenchResult
    firmware: Built
    flash_command: str | None  # None for a board that exists only in an emulator
    commands: dict[str, list[str]]  # by what they do
    versions: dict[str, str]
    seconds: float
    report: str
