"""The rules that drop weak candidates and choose among the rest, from the scores of some animals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import TypeAlias

import numpy as np

from aar.arrays import Array
from aar.scoring.tally import Tally, uncertainty
from aar_deploy.candidates import Candidate
from aar_deploy.trial import Option

CONFIDENCE = 0.95
# In macro F1. A smaller gap is about what another seed changes. A larger one counts, even unproven.
NEGLIGIBLE_GAP, DECISIVE_GAP = 0.005, 0.02
WEAK_GAP = 0.05  # no step leads on from a candidate that is so far behind
HOPELESS_GAP = 0.15  # and more training animals will not bring the second model back from so far
SAME_LIFE = 0.95  # of the longest; no estimate is closer

# Of each candidate that was screened: its options, or why it is out.
Outcomes: TypeAlias = Mapping[Candidate, Sequence[Option] | str]


@dataclass(frozen=True)
class Judge:
    """Reads screening scores. One that is blind to a group sees no score of its animals, nor of a fit on them."""

    group: int | None = None
    members: Array | None = None  # bool [animals]

    def tally(self, option: Option) -> Tally:
        total = reduce(add, (tally for trained_on, tally in enumerate(option.tallies) if trained_on != self.group))
        return total if self.members is None else total.only(~self.members)

    def admitted(self, candidates: Sequence[Candidate], outcomes: Outcomes) -> list[Candidate]:
        """Those that it would try: all but the ones whose every parent was weak beside an earlier round's best."""
        admitted: list[Candidate] = []
        scores: dict[Candidate, float] = {}
        listed = set(candidates)
        for candidate in candidates:
            best = max((score for earlier, score in scores.items() if earlier.round < candidate.round), default=0)
            parents = [parent for parent in candidate.parents if parent in listed]
            if not parents or any(one in admitted and scores.get(one, best) >= best - WEAK_GAP for one in parents):
                admitted.append(candidate)
                if options := options_of(outcomes, [candidate]):
                    scores[candidate] = max(self.tally(option).macro_f1 for option in options)
        return admitted

    def choice(self, options: Sequence[Option]) -> Option:
        return choose({option: self.tally(option) for option in options})


def options_of(outcomes: Outcomes, candidates: Sequence[Candidate] | None = None) -> list[Option]:
    found = outcomes.values() if candidates is None else (outcomes.get(candidate, ()) for candidate in candidates)
    return [option for options in found if not isinstance(options, str) for option in options]


def finalists(outcomes: Outcomes) -> list[Option]:
    """The choice by screening; and that among the other models, which may gain more from more animals."""
    judge, options = Judge(), options_of(outcomes)
    first = judge.choice(options)
    bar = judge.tally(first).macro_f1 - HOPELESS_GAP
    others = [x for x in options if x.candidate.model != first.candidate.model and judge.tally(x).macro_f1 > bar]
    return [first, judge.choice(others)] if others else [first]


def choose(tallies: Mapping[Option, Tally]) -> Option:
    """Of those that tie in accuracy, the most accurate of the longest-lived, or one as good that draws less.

    Life ends at the cell's shelf life. Current that is saved beyond that is worth only a negligible gap.
    """
    days = {option: option.cost.battery.days for option in tied(tallies)}
    scores = {option: tallies[option].macro_f1 for option in days if days[option] >= SAME_LIFE * max(days.values())}
    as_good = (option for option in scores if scores[option] >= max(scores.values()) - NEGLIGIBLE_GAP)
    return min(as_good, key=lambda option: (option.cost.current_ua, -scores[option]))


def tied(tallies: Mapping[Option, Tally]) -> list[Option]:
    """Those that the animals cannot tell from the best. Each animal is compared with itself."""
    best = max(tallies.values(), key=lambda tally: tally.macro_f1)

    def ties(tally: Tally) -> bool:
        if (gap := best.macro_f1 - tally.macro_f1) <= NEGLIGIBLE_GAP or gap > DECISIVE_GAP:
            return gap <= NEGLIGIBLE_GAP
        both = best.tested & tally.tested
        return bool(gap <= uncertainty(best.only(both).without_each - tally.only(both).without_each, CONFIDENCE))

    return [option for option, tally in tallies.items() if ties(tally)]


def blind_judges(groups: Sequence[Sequence[str]], animals: Sequence[str]) -> list[Judge]:
    return [Judge(k, np.isin(animals, group)) for k, group in enumerate(groups)]
