"""Labelled time and bouts, counted animal by animal, and the measures that follow from the counts."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from aar.arrays import Array
from aar.dataset.recording import changes
from aar.scoring.f1 import f1_of
from aar.scoring.predictions import Predictions

MINUTES_A_DAY = 1440


@dataclass(frozen=True)
class Tally:
    """For each animal, a confusion matrix in seconds, label by prediction, with totals in a last row and column.

    A row's total includes the time that had no answer, so that time counts as a miss.
    """

    seconds: Array  # [animals, classes + 1, classes + 1]
    bouts: Array  # [animals, classes]
    true_bouts: Array  # [animals, classes]

    @classmethod
    def of(cls, predictions: Predictions) -> Self:
        animals, classes = predictions.true_bouts.shape
        edges = np.searchsorted(predictions.animal, np.arange(animals + 1))
        predicted = np.column_stack([predictions.predicted, np.ones(len(predictions.animal), bool)])
        seconds = np.array([predictions.seconds[a:b].T.astype(float) @ predicted[a:b] for a, b in pairwise(edges)])
        seconds[:, :, -1] += predictions.uncovered
        # Bouts are counted where there are both labels and answers. What lies between, gaps too, ends no bout.
        judged = (predictions.labelled > 0) & predictions.answered
        animal, holds = predictions.animal[judged], predictions.predicted[judged]
        window, behaviour = np.nonzero(holds & (changes(animal)[:, None] | ~np.roll(holds, 1, axis=0)))
        bouts = np.bincount(animal[window] * classes + behaviour, minlength=animals * classes)
        return cls(seconds, bouts.reshape(animals, classes), predictions.true_bouts)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.seconds + other.seconds, self.bouts + other.bouts, self.true_bouts + other.true_bouts)

    def only(self, animals: Array) -> "Tally":
        """`animals` is bool."""
        kept = animals[:, None]
        return Tally(self.seconds * kept[:, None], self.bouts * kept, self.true_bouts * kept)

    @property
    def pooled(self) -> Array:
        return np.asarray(self.seconds.sum(axis=0))

    @property
    def tested(self) -> Array:
        """Bool [animals]."""
        return np.asarray(self.seconds[:, -1, -1] > 0)

    @property
    def macro_f1(self) -> float:
        return float(self.measures["macro_f1"])

    @property
    def without_each(self) -> Array:
        """Macro F1 with each tested animal left out in turn."""
        return self.measures_without_each["macro_f1"]

    @cached_property
    def measures(self) -> dict[str, Array]:
        """Each is a number, or one for each class. It is NaN where it is not defined."""
        return self._measures(self._terms.sum(axis=1))

    @cached_property
    def measures_of_each(self) -> dict[str, Array]:
        """The same, with a first axis over the tested animals."""
        return self._measures(self._terms)

    @cached_property
    def measures_without_each(self) -> dict[str, Array]:
        return self._measures(self._terms.sum(axis=1, keepdims=True) - self._terms)

    @cached_property
    def _terms(self) -> Array:
        """[terms, tested animals, classes]. Every measure is a function of these terms' sums over animals."""
        seconds = self.seconds[self.tested]
        hits, true, predicted = np.diagonal(seconds, 0, 1, 2)[:, :-1], seconds[:, :-1, -1], seconds[:, -1, :-1]
        true_minutes, minutes = MINUTES_A_DAY * np.array([true, predicted]) / seconds[:, -1, -1:]
        budget = true_minutes, minutes, abs(minutes - true_minutes), np.ones_like(hits)
        return np.array([hits, true, predicted, self.bouts[self.tested], self.true_bouts[self.tested], *budget])

    def _measures(self, sums: Array) -> dict[str, Array]:
        hits, true, predicted, bouts, true_bouts, true_minutes, minutes, errors, animals = sums
        f1 = np.where(true > 0, f1_of(hits, true, predicted), np.nan)
        shown = self.pooled[:-1, -1] > 0  # means leave out a class that no label has
        return {
            "macro_f1": ratio(np.nansum(f1, axis=-1), (true > 0).sum(axis=-1)),
            "budget_error_minutes_a_day": ratio((errors * shown).sum(axis=-1), (animals * shown).sum(axis=-1)),
            "bouts_over_true_bouts": ratio(bouts.sum(axis=-1), true_bouts.sum(axis=-1)),
            "f1": f1,
            "precision": ratio(hits, predicted),
            "recall": ratio(hits, true),
            "true_minutes_a_day": ratio(true_minutes, animals),
            "minutes_a_day": ratio(minutes, animals),
            "budget_errors": ratio(errors, animals),
            "bout_ratios": ratio(bouts, true_bouts),
        }


def ratio(part: Array, whole: Array) -> Array:
    """NaN where `whole` is 0."""
    return np.asarray(part / np.where(whole > 0, whole, np.nan))


def uncertainty(without_each: Array, quantile: float) -> Array:
    """The jackknife's standard error over animals, the first axis, times Student's t. One animal tells nothing."""
    from scipy.special import stdtrit

    others = len(without_each) - 1
    if others < 1:
        return np.full(without_each.shape[1:], np.inf)
    return np.asarray(stdtrit(others, quantile) * np.sqrt(others * without_each.var(axis=0)))


def interval(value: Array, without_each: Array, highest: float = np.inf) -> Array:
    """The 95% interval of a measure that lies between 0 and `highest`, as a last axis of two. NaN if there is none."""
    half = uncertainty(without_each, 0.975)
    return np.asarray((value[..., None] + np.where(half < np.inf, half, np.nan)[..., None] * (-1, 1)).clip(0, highest))
