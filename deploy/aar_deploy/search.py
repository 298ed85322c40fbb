"""Runs trials on all cores until the candidates or the time are used up."""

import math
import time
from collections.abc import Callable, Sequence

import joblib

from aar.errors import DataError, ModelError
from aar_deploy.candidates import Candidate
from aar_deploy.trial import CandidateTrial, Fits, Search
from aar_train.crossval.pools import local_cores
from aar_train.crossval.runner import fit_all
from aar_train.crossval.store import Store

Outcomes = dict[Candidate, CandidateTrial | str]

_MAX_PROCESSES = 8  # each holds torch
_FINISHING_SECONDS = 20  # to export, build, verify and report


def run_search(search: Search, candidates: Sequence[Candidate], started: float, say: Callable[[str], None]) -> Outcomes:
    """What became of each candidate that was tried to the end, in their order. At least one is a trial.

    `started` is when the time allowed began, by `time.monotonic`.
    """
    waiting, outcomes = list(candidates), Outcomes()
    while waiting and (search.validation.scheme == "nested" or not trials_of(outcomes)):
        deadline = started + _searching_seconds(search, outcomes)
        if outcomes and time.monotonic() > deadline:
            break
        candidate = waiting.pop(0)
        if outcome := _try(search, candidate, deadline if trials_of(outcomes) else math.inf):
            outcomes[candidate] = outcome
            say(f"{candidate.name}: {_in_a_line(outcome)}")
    if not trials_of(outcomes):
        reasons = "".join(f"\n  {candidate.name}: {reason}" for candidate, reason in outcomes.items())
        raise ModelError(f"no candidate can be deployed{'; more --minutes would try others' * bool(waiting)}:{reasons}")
    return outcomes


def trials_of(outcomes: Outcomes) -> list[CandidateTrial]:
    return [outcome for outcome in outcomes.values() if isinstance(outcome, CandidateTrial)]


def _try(search: Search, candidate: Candidate, deadline: float) -> CandidateTrial | str | None:
    """The trial, or why the candidate is out, or None if time ran out."""
    pool = local_cores(search.cache, min(joblib.cpu_count(), _MAX_PROCESSES), deadline)
    try:
        fits = Fits(search, candidate)
        for trials in fits.trials[:1], fits.trials[1:]:
            for why in fit_all(trials, Store(search.cache / "fits"), pool).failed.values():
                return why
            if not fits.cost():
                return None
        return fits.trial()
    except (DataError, ModelError) as error:
        return str(error)


def _searching_seconds(search: Search, outcomes: Outcomes) -> float:
    """All the time allowed, less what the slowest candidate so far would need if it were chosen."""
    allowed = 60 * search.request.minutes
    refit = max((trial.refit_seconds for trial in trials_of(outcomes)), default=0)
    return max(allowed / 2, allowed - _FINISHING_SECONDS - refit)


def _in_a_line(outcome: CandidateTrial | str) -> str:
    if isinstance(outcome, str):
        return f"left out: {outcome}"
    return f"macro F1 {outcome.held_out.macro_f1:.3f}, an estimated {outcome.cost.battery.days:,.0f} days"
