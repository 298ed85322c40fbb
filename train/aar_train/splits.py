"""Which windows train a model, stop its training and test it. No sample is ever on both sides of a split."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from aar.arrays import Array
from aar.errors import DataError
from aar.graph.heads.base import memberships
from aar.windows import Windows
from aar_train.model_labels import identity, model_labelled
from aar_train.schemes import Scheme

KFOLDS = 5
GROUPS = 3
HOLDOUT_SHARE = 0.2
VALIDATION_PARTS = 7  # one part of a fold's training windows is set aside

_VALIDATION_STRETCHES = 10  # for each label, so that validation spans several animals
_HOLDOUT_DRAWS = 200


@dataclass(frozen=True)
class Fold:
    """Sorted window indices. `validation` stops training early and guides choices; `test` does neither."""

    name: str
    train: Array
    validation: Array
    test: Array


def make_folds(windows: Windows, cv: Scheme, seed: int, seen: Collection[str] = ()) -> list[Fold]:
    """The folds of a scheme. `none` has one, with no test windows.

    Model-labelled windows only ever train, and not while their animal is tested, as they may be copies of its windows.
    Animals that a frozen extractor has `seen` are held out only if there are no others. Only training is balanced.
    """
    modelled = model_labelled(windows)
    if modelled.all():
        raise DataError("every window is model-labelled; add labels that people made, to validate and test on")
    kept, extra = np.flatnonzero(~modelled), np.flatnonzero(modelled)
    observed, who = _index_of(windows, kept), np.unique(list(map(identity, windows.animals)), return_inverse=True)[1]
    folds = []
    for name, test in _new_test_sets(observed, cv, seen, np.random.default_rng(seed)).items():
        fold = _fold(observed, name, test, seed)
        tested = who[observed.animal[test]]
        train = np.concatenate([kept[fold.train], extra[~np.isin(who[windows.animal[extra]], tested)]])
        folds.append(Fold(name, windows.to_train_on(train, seed), kept[fold.validation], kept[test]))
    return folds


def fold_notes(windows: Windows, folds: list[Fold]) -> list[str]:
    """What a reader of the folds' scores should know."""
    notes = []
    for fold in folds:
        shown = memberships(windows.labels[fold.train], len(windows.classes), windows.multi_label).sum(axis=0)
        for behaviour, count in zip(windows.classes, shown, strict=True):
            if not count:
                where = f" when testing on {fold.name}" if len(fold.test) else ""
                notes.append(f"No training window shows {behaviour}{where}, so that model has not learned it.")
    if count := model_labelled(windows).sum():
        notes.append(
            f"{count:,} model-labelled windows were used for training only. "
            "If the labeller learned from a test animal, they carry a little of it into the score."
        )
    return notes


def draw(indices: Array, count: int, seed: int) -> Array:
    """At most `count` of `indices`, sorted."""
    return np.sort(np.random.default_rng(seed).permutation(indices)[:count])


def _index_of(windows: Windows, kept: Array) -> Windows:
    """What a split needs to know of the `kept` windows, which is not their samples."""
    known = {name: getattr(windows, name)[kept] for name in ("labels", "animal", "start")}
    return replace(windows, samples=windows.samples[:0], timeline=None, **known)


def _new_test_sets(windows: Windows, cv: Scheme, seen: Collection[str], rng: np.random.Generator) -> dict[str, Array]:
    new = np.flatnonzero(np.array([identity(name) not in seen for name in windows.animals])[windows.animal])
    if cv in ("none", "kfold") or len(new) in (0, len(windows)):
        return _test_sets(windows, cv, rng)
    if np.ptp(windows.animal[new]) == 0:
        return {windows.animals[windows.animal[new[0]]]: new}
    return {name: new[test] for name, test in _test_sets(_index_of(windows, new), cv, rng).items()}


def _test_sets(windows: Windows, cv: Scheme, rng: np.random.Generator) -> dict[str, Array]:
    everything = np.arange(len(windows))
    if cv == "none":
        return {"all animals": everything[:0]}
    if cv == "kfold":
        part = _deal(windows, KFOLDS, 8 * (_sharing(windows) - 1) + 1, rng)
        return {f"fold {k + 1}": everything[part == k] for k in range(KFOLDS) if (part == k).any()}
    animals = np.unique(windows.animal)
    if len(animals) < 2:
        raise DataError(
            f"--cv {cv} tests on animals that training never saw, and the data has one. "
            "Add animals, or use --cv kfold (a score for this animal only) or --cv none"
        )
    count = GROUPS if cv == "grouped" else len(animals)
    groups = [animals[first::count] for first in range(min(count, len(animals)))]
    if cv == "holdout":
        groups = [_held_out_animals(windows, animals, rng)]
    return {
        ", ".join(windows.animals[i] for i in group): everything[np.isin(windows.animal, group)] for group in groups
    }


def _held_out_animals(windows: Windows, animals: Array, rng: np.random.Generator) -> Array:
    """The first draw that best leaves every label on both sides and about the right share of windows."""
    _, label = np.unique(windows.labels, return_inverse=True)
    counts = np.zeros((len(windows.animals), label.max() + 1), np.int64)
    np.add.at(counts, (windows.animal, label), 1)

    def faults(group: Array) -> tuple[int, int, float]:
        held = counts[group].sum(axis=0)
        excess = max(abs(held.sum() / len(windows) - HOLDOUT_SHARE) - HOLDOUT_SHARE / 4, 0)
        return (held == counts.sum(axis=0)).sum(), (held == 0).sum(), excess

    size = max(1, round(HOLDOUT_SHARE * len(animals)))
    return np.sort(min((rng.choice(animals, size, replace=False) for _ in range(_HOLDOUT_DRAWS)), key=faults))


def _fold(windows: Windows, name: str, test: Array, seed: int) -> Fold:
    rest = _apart(windows, np.delete(np.arange(len(windows)), test), test)
    where = f" once the test windows ({name}) are set aside" if len(test) else ""
    if len(np.unique(windows.labels[rest])) < 2:
        raise DataError(f"training needs at least two behaviours, and there are fewer{where}")
    aside = _validation_windows(windows, rest, np.random.default_rng(seed))
    train = rest[~np.isin(rest, aside)]
    validation = _apart(windows, aside, train)
    if not len(validation):
        raise DataError(
            f"too few windows ({len(rest)}){where}: none can be spared for early stopping. "
            "Add recordings, or use a shorter --window or less --overlap"
        )
    return Fold(name, train, validation, test)


def _validation_windows(windows: Windows, indices: Array, rng: np.random.Generator) -> Array:
    """Evenly spaced stretches of each label. Neighbouring windows are alike, so single ones would flatter a model."""
    shortest = 3 * (_sharing(windows) - 1) + 1
    chosen = [indices[:0]]
    for members in _by_label(windows, indices):
        if len(members) > 1:
            count = int(np.clip(len(members) // shortest, 2, VALIDATION_PARTS * _VALIDATION_STRETCHES))
            chosen += np.array_split(members, count)[rng.integers(min(count, VALIDATION_PARTS)) :: VALIDATION_PARTS]
    return np.sort(np.concatenate(chosen))


def _deal(windows: Windows, parts: int, stretch: int, rng: np.random.Generator) -> Array:
    """Each window's part: stretches of about `stretch` neighbours are shuffled and dealt out, label by label."""
    part = np.zeros(len(windows), np.int64)
    dealt = 0
    for members in _by_label(windows, np.arange(len(windows))):
        count = min(max(len(members) // stretch, parts), len(members))
        part[members] = (dealt + rng.permutation(count))[np.arange(len(members)) * count // len(members)] % parts
        dealt += count
    return part


def _by_label(windows: Windows, indices: Array) -> list[Array]:
    """`indices` for each label, in order of time."""
    ordered = indices[np.argsort(windows.start[indices], kind="stable")]
    labels = windows.labels[ordered]
    return [ordered[labels == label] for label in np.unique(labels)]


def _sharing(windows: Windows) -> int:
    """How many windows hold one sample, at most."""
    hop = np.diff(np.sort(windows.start)).min(initial=windows.shape.steps)
    return int(np.ceil(windows.shape.steps / max(hop, 1)))


def _apart(windows: Windows, indices: Array, others: Array) -> Array:
    """Those of `indices` that share no sample with any of `others`."""
    taken, start, steps = np.sort(windows.start[others]), windows.start[indices], windows.shape.steps
    kept: Array = indices[np.searchsorted(taken, start - steps, "right") == np.searchsorted(taken, start + steps)]
    return kept
