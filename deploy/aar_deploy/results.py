"""What a deployment found. The field names are the keys of `aar-deploy --json`."""

from typing import Literal

import numpy as np
from pydantic import BaseModel

from aar.graph.heads.base import memberships
from aar.windows import Windows
from aar_deploy import tally
from aar_deploy.candidates import Candidate
from aar_deploy.search import Outcomes
from aar_deploy.selection import Selection
from aar_deploy.trial import CandidateCost, CandidateTrial
from aar_deploy.validation import Validation
from aar_export.fitting import Budget
from aar_host.bench.results import BenchResult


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
    """A candidate. Its own score took part in the choice, so the chosen one's is likely to be too high."""

    name: str
    model: str
    rate_hz: float
    channels: tuple[str, ...]
    status: Literal["chosen", "tied", "less accurate", "left out", "not reached"]
    macro_f1_int8: float | None = None
    cost: CandidateCost | None = None
    reason: str | None = None  # why it was left out

    @classmethod
    def of(cls, candidate: Candidate, outcomes: Outcomes, selection: Selection) -> "CandidateResult":
        facts = {"name": candidate.name, **vars(candidate)}
        if not isinstance(outcome := outcomes.get(candidate), CandidateTrial):
            return cls(**facts, status="left out" if outcome else "not reached", reason=outcome)
        tied = any(outcome is trial for trial in selection.tied)
        return cls(
            **facts,
            status="chosen" if outcome is selection.chosen else "tied" if tied else "less accurate",
            macro_f1_int8=outcome.held_out.macro_f1,
            cost=outcome.cost,
        )


class Group(BaseModel):
    animals: tuple[str, ...]
    choice: str  # the candidate that it scored


class Scores(BaseModel):
    """Of test windows, in one number format."""

    macro_f1: float
    f1: dict[str, float | None]
    animals: dict[str, float]
    confusion: list[list[int]]  # truth by answer, with a last row and column of totals

    @classmethod
    def of(cls, counted: tally.Tally, windows: Windows) -> "Scores":
        pooled, each = counted.pooled, tally.macro_f1(counted.counts)
        f1 = tally.f1(pooled)
        return cls(
            macro_f1=counted.macro_f1,
            f1={name: f1[i] if pooled[i, -1] else None for i, name in enumerate(windows.classes)},
            animals={windows.animals[i]: each[i] for i in np.flatnonzero(counted.tested)},
            confusion=pooled.tolist(),
        )


class Accuracy(BaseModel):
    scheme: Literal["nested", "held-out", "same-animal"]
    groups: list[Group]
    interval: tuple[float, float] | None  # 95%, of the int8 macro F1, from three animals or more
    int8: Scores
    float32: Scores

    @classmethod
    def of(cls, selection: Selection, validation: Validation, windows: Windows) -> "Accuracy":
        counted = selection.held_out
        low, high = counted.macro_f1 + np.array([-1, 1]) * tally.uncertainty(counted.without_each, 0.975)
        pairs = zip(validation.groups, selection.for_groups, strict=True)
        return cls(
            scheme=validation.scheme,
            groups=[Group(animals=group, choice=trial.candidate.name) for group, trial in pairs],
            interval=(max(low, 0), min(high, 1)) if counted.tested.sum() > 2 else None,
            int8=Scores.of(counted, windows),
            float32=Scores.of(selection.held_out_float, windows),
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

    format: int = 1
    model: str  # the run's name
    choice: CandidateResult
    macro_f1_int8: float | None  # on new animals; None if there is only one
    synthetic: bool
    notes: list[str]
    data: Data
    accuracy: Accuracy
    candidates: list[CandidateResult]
    budget: Budget
    agreement: dict[str, float | None]
    bench: BenchResult
    firmware: Built
    flash_command: str | None  # None for a board that exists only in an emulator
    commands: dict[str, list[str]]  # by what they do
    versions: dict[str, str]
    seconds: float
    report: str
