"""Screens candidates, round by round, until they or the time are used up."""

import math
import time
from collections.abc import Callable, Sequence

from aar.errors import AarError, ModelError
from aar.scoring.tally import Tally
from aar_deploy.candidates import Candidate
from aar_deploy.plan import Plan
from aar_deploy.selection import Judge, Outcomes, blind_judges, finalists, options_of
from aar_deploy.sensing import battery
from aar_deploy.trial import CandidateCost, Option, Screening
from aar_train.crossval.pools import local_cores
from aar_train.crossval.runner import Trial, fit_all

_FINISHING_SECONDS = 20  # to export, build, verify and report


def run_search(plan: Plan, candidates: Sequence[Candidate], started: float, say: Callable[[str], None]) -> Outcomes:
    """What became of each candidate that was screened to the end, in their order. At least one has options.

    `started` is when the time allowed began, by `time.monotonic`. The first two models are finished regardless.
    """
    outcomes: dict[Candidate, Sequence[Option] | str] = {}
    chooses, deadline = plan.validation.scheme == "nested", math.inf
    firsts = {candidate.model: candidate for candidate in reversed(candidates)}.values()
    batch = sorted(firsts, key=candidates.index)[: 1 + chooses]
    while batch:
        for candidate, outcome in _screen(plan, batch, deadline if options_of(outcomes) else math.inf).items():
            outcomes[candidate] = outcome
            say(f"{candidate.name}: {_in_a_line(outcome)}")
        deadline = started + _searching_seconds(plan, outcomes)
        waiting = [one for one in wanted(plan, candidates, outcomes) if one not in outcomes]
        done = time.monotonic() >= deadline or (not chooses and options_of(outcomes))
        this_round = [candidate for candidate in waiting if candidate.round == waiting[0].round]
        batch = [] if done else this_round[: plan.processes if chooses else 1]
    if not options_of(outcomes):
        reasons = "".join(f"\n  {candidate.name}: {reason}" for candidate, reason in outcomes.items())
        raise ModelError(f"no candidate can be deployed{'; more --minutes would try others' * bool(waiting)}:{reasons}")
    return {candidate: outcomes[candidate] for candidate in candidates if candidate in outcomes}


def wanted(plan: Plan, candidates: Sequence[Candidate], outcomes: Outcomes) -> list[Candidate]:
    """Those that have not been dropped: the search goes on wherever it would without any one group."""
    if plan.validation.scheme != "nested":
        return list(candidates)
    judges = [Judge(), *blind_judges(plan.validation.groups, plan.windows.animals)]
    admitted = {one for judge in judges for one in judge.admitted(candidates, outcomes)}
    return [one for one in candidates if one in admitted]


def _screen(plan: Plan, batch: Sequence[Candidate], deadline: float) -> Outcomes:
    """A candidate whose fits did not all end by the deadline has no outcome."""
    outcomes: dict[Candidate, Sequence[Option] | str] = {}
    trials = {}
    for candidate in batch:
        try:
            trials[candidate] = _trials(plan, candidate)
        except AarError as error:
            outcomes[candidate] = str(error).splitlines()[0]
    every, pool = [trial for own in trials.values() for trial in own], local_cores(plan.cache, plan.processes, deadline)
    failed = fit_all(every, plan.store, pool).failed if every else {}
    for candidate, own in trials.items():
        try:
            if outcome := failed.get(candidate.name) or _options(plan, candidate, own):
                outcomes[candidate] = outcome
        except ModelError as error:
            outcomes[candidate] = str(error)
    return outcomes


def _trials(plan: Plan, candidate: Candidate) -> list[Trial]:
    """With too few animals to choose, one fit gives the cost."""
    split, settings = plan.split(candidate), plan.settings(candidate)
    shared = plan.budget(candidate), plan.sensors(candidate), plan.source(candidate)
    folds = [name for name in split.folds if name.startswith("inner")] or ["outer 0"]
    methods = {name: Screening(*shared, measured=name == folds[0]) for name in folds}
    return [Trial(candidate.name, split, name, settings, method) for name, method in methods.items()]


def _options(plan: Plan, candidate: Candidate, trials: Sequence[Trial]) -> list[Option]:
    fits = [fit for trial in trials for key in trial.fits if (fit := plan.store.read(key))]
    if len(fits) < len(trials):
        return []
    windows, seconds = trials[0].split.windows, float(max(fit["seconds"] for fit in fits))
    measured = {name: int(figure) for name, figure in fits[0]["cost"].items()}
    plan.request.check_fits(windows.shape, measured["flash_bytes"], measured["ram_bytes"])
    options = []
    for sensor in plan.sensors(candidate):
        cost = CandidateCost(**measured, battery=battery(plan.request, windows, sensor, measured["cycles"]))
        options.append(Option(candidate, sensor, cost, [Tally(**fit[str(sensor)]) for fit in fits], seconds))
    return options


def _searching_seconds(plan: Plan, outcomes: Outcomes) -> float:
    """All the time allowed, less what would follow if screening ended now; but at least a third of it."""
    allowed = 60 * plan.request.minutes
    fits = [option.seconds for option in finalists(outcomes)] if options_of(outcomes) else [0]
    # Finalists have three fits on twice the animals, and the groups' own choices about one more. The last has all.
    final, last = 2 * (3 * sum(fits) + fits[0]) / plan.processes, 3 * max(fits)
    return max(allowed / 3, allowed - final - last - _FINISHING_SECONDS)


def _in_a_line(outcome: Sequence[Option] | str) -> str:
    if isinstance(outcome, str):
        return f"left out: {outcome}"
    best = Judge().choice(outcome)
    score, current = Judge().tally(best).macro_f1, best.cost.current_ua
    return f"macro F1 {score:.3f} in screening, at an estimated {current:,.1f} µA with the {best.sensor}"
