"""Which animals train, choose and test, so that no animal has a say in the model that it scores."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from aar.errors import DataError
from aar.graph.heads.base import memberships
from aar.windows import Windows
from aar_train.model_labels import identity, marked, model_labelled
from aar_train.splits import Fold, make_folds

GROUPS = 3


@dataclass(frozen=True)
class Validation:
    """`nested` chooses among candidates. `held-out` and `same-animal` score one that was fixed beforehand."""

    scheme: Literal["nested", "held-out", "same-animal"]
    groups: tuple[tuple[str, ...], ...]  # of animals

    def folds(self, windows: Windows, seed: int) -> tuple[list[Fold], list[Fold]]:
        """Outer folds, which each test on one group; and inner folds, which each train on one alone."""
        if self.scheme == "same-animal":
            return make_folds(windows, "kfold", seed), []
        pairs = [_both_ways(windows, group, seed, self.scheme == "nested") for group in self.groups]
        return [pair[0] for pair in pairs], [fold for pair in pairs for fold in pair[1:]]


def plan_validation(windows: Windows, seed: int) -> Validation:
    groups = _balanced_groups(windows)
    if len(groups) == GROUPS:
        try:
            (nested := Validation("nested", groups)).folds(windows, seed)
            return nested
        except DataError:
            pass  # some group has too few windows or behaviours to train on alone
    plain = Validation("held-out" if len(groups) > 1 else "same-animal", groups)
    plain.folds(windows, seed)
    return plain


def _balanced_groups(windows: Windows) -> tuple[tuple[str, ...], ...]:
    """Each animal, the largest first, joins the group that has least of what it shows."""
    observed = ~model_labelled(windows)
    counts = np.zeros((len(windows.animals), len(windows.classes) + 1))
    shown = memberships(windows.labels[observed], len(windows.classes), windows.multi_label)
    np.add.at(counts, windows.animal[observed], np.c_[shown, np.ones(len(shown))])
    shares = counts / np.maximum(counts.sum(axis=0), 1)
    groups: list[list[int]] = [[] for _ in range(GROUPS)]
    for animal in np.argsort(-shares.sum(axis=1), kind="stable")[: np.count_nonzero(counts[:, -1])]:
        groups[int(np.argmin([shares[group].sum(axis=0) @ shares[animal] for group in groups]))].append(animal)
    return tuple(tuple(windows.animals[i] for i in sorted(group)) for group in groups if group)


def _both_ways(windows: Windows, group: tuple[str, ...], seed: int, nested: bool) -> list[Fold]:
    """With the group as one animal and the others as a second, leaving each out gives an outer and an inner fold."""
    members = set(map(identity, group))
    outside = np.array([identity(name) not in members for name in windows.animals])[windows.animal]
    sides = (", ".join(group), "the other animals")
    two = replace(windows, animals=(*sides, *map(marked, sides)), animal=outside + 2 * model_labelled(windows))
    return make_folds(two, "loso", seed, seen=() if nested else sides[1:])
