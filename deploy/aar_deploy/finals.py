"""Trains the finalists on more animals, chooses between them, and scores the choosing on animals with no part in it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from aar.arrays import Array
from aar.errors import ModelError
from aar.graph.decisions import Decisions
from aar.hardware.imus import Sensor
from aar.scoring.predictions import Predictions
from aar.scoring.tally import Tally
from aar_deploy.candidates import Candidate
from aar_deploy.plan import Plan
from aar_deploy.selection import Judge, Outcomes, blind_judges, choose, finalists, options_of
from aar_deploy.trial import Final, Option
from aar_train.crossval.pools import local_cores
from aar_train.crossval.runner import Trial, fit_all


@dataclass(frozen=True)
class Selection:
    chosen: Option
    finalists: dict[Option, Tally]  # each one's own score on all groups
    predictions: Predictions  # of the chosen one, in int8
    tested: list[Array]  # the animals of each fold
    recorded: Tally  # the same, on the recordings as they are
    sensors: dict[Option, Tally]  # the chosen candidate through each sensor mode, on the same fits
    for_groups: list[Option]  # what the search chose without each group
    held_out: Tally  # of each group under that choice, with the classes in the order of the first windows
    held_out_float: Tally


def run_finals(plan: Plan, candidates: Sequence[Candidate], outcomes: Outcomes) -> Selection:
    options, nested = options_of(outcomes), plan.validation.scheme == "nested"
    folds = range(sum(name.startswith("outer") for name in plan.split(options[0].candidate).folds))
    if nested:
        contenders = finalists(outcomes)
        for_groups = [
            judge.choice(options_of(outcomes, judge.admitted(candidates, outcomes)))
            for judge in blind_judges(plan.validation.groups, plan.windows.animals)
        ]
    else:  # accuracy may not choose, so all sensor modes are only shown
        contenders = options
        for_groups = [max(options, key=lambda one: (one.sensor.filtered, -one.cost.current_ua))] * len(folds)
    unbiased = list(zip(for_groups, folds, strict=True))
    fits = _Fits(plan, [(option, k) for option in contenders for k in folds] + unbiased)
    own = {option: fits.tally([(option, k) for k in folds], "int8") for option in contenders}
    chosen = choose(own) if nested else for_groups[0]
    sensors = {option: Judge().tally(option) for option in options_of(outcomes, [chosen.candidate])} if nested else own
    return Selection(
        chosen=chosen,
        finalists=own if nested else {chosen: own[chosen]},
        predictions=fits.predictions(chosen, folds, "int8"),
        tested=[np.flatnonzero(np.isin(plan.windows.animals, group)) for group in plan.validation.groups],
        recorded=fits.tally([(chosen, k) for k in folds], "int8", recorded=True),
        sensors=sensors,
        for_groups=for_groups,
        held_out=fits.tally(unbiased, "int8"),
        held_out_float=fits.tally(unbiased, "float"),
    )


class _Fits:
    """Fits these options for these outer folds. Options that differ only in their sensor share a fit."""

    def __init__(self, plan: Plan, needed: Sequence[tuple[Option, int]]) -> None:
        sensors: dict[tuple[Candidate, int], dict[Sensor, None]] = defaultdict(dict)
        for option, k in sorted(needed, key=lambda pair: -pair[0].seconds):  # the slowest first, to share cores evenly
            sensors[option.candidate, k][option.sensor] = None
        self._plan, self._sources = plan, {one: plan.source(one) for one in {one for one, _ in sensors}}
        self._trials = {}
        for (one, k), own in sensors.items():
            method = Final(plan.budget(one), tuple(own), self._sources[one])
            self._trials[one, k] = Trial(one.name, plan.split(one), f"outer {k}", plan.settings(one), method)
        work = fit_all(list(self._trials.values()), plan.store, local_cores(plan.cache, plan.processes))
        for name, why in work.failed.items():
            raise ModelError(f"{name} failed when {why}; leave it out with --only")

    def predictions(self, option: Option, folds: Iterable[int], form: str, recorded: bool = False) -> Predictions:
        """Through the option's sensor, or else on the recordings as they are."""
        one = option.candidate
        fits = filter(None, (self._plan.store.read(*self._trials[one, k].fits) for k in folds))
        parts = [fit["recorded" if recorded else str(option.sensor)] for fit in fits]
        windows = (self._plan.split(one) if recorded else self._sources[one]).windows
        return Predictions.of(windows, [(part["rows"], Decisions(**part[form])) for part in parts], calibrated=False)

    def tally(self, parts: Sequence[tuple[Option, int]], form: str, recorded: bool = False) -> Tally:
        return reduce(add, (self._in_order(self.predictions(option, [k], form, recorded)) for option, k in parts))

    def _in_order(self, predictions: Predictions) -> Tally:
        """A behaviour that is too short for a window comes last, so the order depends on the window's length."""
        tally, order = Tally.of(predictions), list(map(predictions.classes.index, self._plan.windows.whole.classes))
        seconds = tally.seconds[:, [*order, -1]][:, :, [*order, -1]]
        return Tally(seconds, tally.bouts[:, order], tally.true_bouts[:, order])
