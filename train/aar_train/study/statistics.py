"""Compares variants as paper 1's section 2.11 does: a mixed model, Tukey's intervals and paired effect sizes."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import combinations

import numpy as np
from pydantic import BaseModel
from scipy import stats

from aar.arrays import Array
from aar.errors import missing_extra

LEVEL = 0.95
MIN_ANIMALS = 3


class Pair(BaseModel):
    """`first` less `second`. The interval and p are adjusted for all the pairs."""

    first: str
    second: str
    difference: float
    low: float
    high: float
    p: float
    d_z: float | None  # None where every animal has the same difference
    seeds_apart: int  # of the seeds, each fitted alone, how many give an interval without 0


class Comparison(BaseModel):
    animals: int
    means: dict[str, float]  # estimated marginal means
    mean_error: float  # their standard error
    animal_sd: float
    residual_sd: float
    p: float  # of the F test that all variants are alike
    pairs: list[Pair]


def check_installed() -> None:
    if not find_spec("statsmodels"):
        raise missing_extra("comparing models", "studies")


def compare(names: Sequence[str], scores: Array) -> Comparison | None:
    """From macro F1, [seeds, animals, variants], with the seeds averaged. None if there is too little to compare."""
    table = scores.mean(axis=0)
    animals, variants = table.shape
    if variants < 2 or animals < MIN_ANIMALS or not (fit := _fit(table)):
        return None
    freedom = (animals - 1) * (variants - 1)  # exact, since every variant has every animal
    tukey = stats.studentized_range(variants, freedom)
    critical = tukey.ppf(LEVEL)
    alone = [each for each in map(_fit, scores) if each] if len(scores) > 1 else [fit]
    pairs = []
    for i, j in combinations(range(variants), 2):
        difference, spread = fit.means[i] - fit.means[j], np.std(table[:, i] - table[:, j], ddof=1)
        pairs.append(
            Pair(
                first=names[i],
                second=names[j],
                difference=difference,
                low=difference - critical * fit.unit,
                high=difference + critical * fit.unit,
                p=tukey.sf(abs(difference) / fit.unit),
                d_z=difference / spread if spread > 1e-12 else None,
                seeds_apart=sum(abs(each.means[i] - each.means[j]) > critical * each.unit for each in alone),
            )
        )
    return Comparison(
        animals=animals,
        means=dict(zip(names, fit.means, strict=True)),
        mean_error=np.sqrt((fit.animal_variance + fit.residual_variance) / animals),
        animal_sd=np.sqrt(fit.animal_variance),
        residual_sd=np.sqrt(fit.residual_variance),
        p=stats.f.sf(np.var(fit.means, ddof=1) / fit.unit**2, variants - 1, freedom),
        pairs=pairs,
    )


@dataclass(frozen=True)
class _Fit:
    means: Array
    animal_variance: float
    residual_variance: float
    unit: float  # of the studentised range


def _fit(table: Array) -> _Fit | None:
    """By REML, with the variant as a fixed effect and the animal as a random intercept. None with no residual."""
    from statsmodels.regression.mixed_linear_model import MixedLM

    if np.ptp(table - table[:, :1], axis=0).max() < 1e-9:
        return None
    animal, variant = np.indices(table.shape).reshape(2, -1)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that animals differ by nothing is an answer, not a fault
        # Gradients fail at that boundary, where Powell's method does not.
        result = MixedLM(table.ravel(), np.eye(table.shape[1])[variant], animal).fit(method="powell", ftol=1e-10)
    return _Fit(result.fe_params, result.cov_re[0, 0], result.scale, np.sqrt(result.scale / len(table)))
