"""The rule that chooses a candidate, and a score of that rule which the choice cannot inflate."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from aar_deploy.tally import Tally, uncertainty
from aar_deploy.trial import CandidateTrial
from aar_deploy.validation import Validation

CONFIDENCE = 0.95
# In macro F1. A smaller gap is about what another seed changes. A larger one counts, even unproven.
NEGLIGIBLE_GAP, DECISIVE_GAP = 0.005, 0.02


@dataclass(frozen=True)
class Selection:
    chosen: CandidateTrial
    tied: list[CandidateTrial]  # with the most accurate, which is among them
    for_groups: list[CandidateTrial]  # what the rule chose without each group
    held_out: Tally  # of each group under that choice
    held_out_float: Tally


def select(trials: Sequence[CandidateTrial], validation: Validation, animals: Sequence[str]) -> Selection:
    tied = _tied(trials, [trial.held_out for trial in trials])
    chosen = _longest_lived(tied)
    if validation.scheme != "nested":
        return Selection(chosen, tied, [chosen] * len(validation.groups), chosen.held_out, chosen.held_out_float)
    members = [np.isin(animals, group) for group in validation.groups]
    for_groups = []
    for k, unseen in enumerate(members):
        without = [reduce(add, trial.inner[:k] + trial.inner[k + 1 :]).only(~unseen) for trial in trials]
        for_groups.append(_longest_lived(_tied(trials, without)))
    pairs = list(zip(for_groups, members, strict=True))
    held_out = reduce(add, (trial.held_out.only(group) for trial, group in pairs))
    held_out_float = reduce(add, (trial.held_out_float.only(group) for trial, group in pairs))
    return Selection(chosen, tied, for_groups, held_out, held_out_float)


def _tied(trials: Sequence[CandidateTrial], tallies: Sequence[Tally]) -> list[CandidateTrial]:
    """Those that the animals cannot tell from the best. Each animal is compared with itself."""
    best = max(tallies, key=lambda tally: tally.macro_f1)

    def ties(tally: Tally) -> bool:
        both = best.tested & tally.tested
        doubt = uncertainty(best.only(both).without_each - tally.only(both).without_each, CONFIDENCE)
        return best.macro_f1 - tally.macro_f1 <= min(max(doubt, NEGLIGIBLE_GAP), DECISIVE_GAP)

    return [trial for trial, tally in zip(trials, tallies, strict=True) if ties(tally)]


def _longest_lived(trials: Sequence[CandidateTrial]) -> CandidateTrial:
    return max(trials, key=lambda trial: (trial.cost.battery.days, -trial.cost.cycles))
