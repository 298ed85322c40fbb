"""What a study found: tidy tables, and the summary that follows from them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from pydantic import BaseModel

from aar_train.crossval.runner import Trial
from aar_train.crossval.store import Store
from aar_train.study import metrics
from aar_train.study.grid import Scheme, Study, written
from aar_train.study.statistics import Comparison, compare

FORMAT = 1

_SCORES = {"animal": pl.String, "behaviour": pl.String, "metric": pl.String, "value": pl.Float64}
# The column of predictions was released as "said".
_CONFUSION = {"truth": pl.String, "said": pl.String, "windows": pl.Int64}


class Standing(BaseModel):
    """One variant on new animals, as the mean over seeds."""

    name: str
    settings: dict[str, Any]
    test_windows: int
    macro_f1: float
    macro_f1_inflated: float | None  # under kfold
    macro_f1_int8: float
    macro_f1_by_time: float
    bouts_over_true_bouts: float
    seed_sd: float | None
    animal_mean: float
    animal_sd: float | None
    balanced_accuracy: float
    auc: float | None
    minutes_error: dict[str, float]


class Summary(BaseModel):
    """summary.json. The best variant is first."""

    format: int = FORMAT
    cv: Scheme
    seeds: list[int]
    synthetic: bool
    variants: list[Standing]
    comparison: Comparison | None
    notes: list[str]


@dataclass(frozen=True)
class Results:
    summary: Summary
    scores: pl.DataFrame
    confusion: pl.DataFrame

    @property
    def by_animal(self) -> pl.DataFrame:
        return _by_animal(self.scores, self.summary.cv)


def gather(study: Study, trials: Sequence[Trial], store: Store, notes: list[str]) -> Results:
    """The results of `trials`, all of whose fits are in `store`."""
    scored, confused = [], []
    keys = _varied(study)
    for trial in trials:
        choices, folds = study.variants[trial.variant].choices, trial.predictions(store)
        place = {"variant": trial.variant} | {key: written(choices[key]) if key in choices else None for key in keys}
        place |= {"cv": trial.cv, "seed": str(trial.settings.seed)}
        scored.append(_table(place, metrics.scores(trial.split.windows, folds), _SCORES))
        confused.append(_table(place, metrics.confusion(trial.split.windows, folds), _CONFUSION))
    scores, cv = pl.concat(scored), study.schemes[0]
    standings = [_standing(study, rows, cv) for rows in scores.partition_by("variant")]
    standings.sort(key=lambda standing: -standing.macro_f1)
    comparison = _comparison(_by_animal(scores, cv), [standing.name for standing in standings])
    if len(standings) > 1 and not comparison:
        notes = [*notes, "There are no statistics: they need three animals in common, and scores that differ."]
    synthetic = trials[0].split.windows.synthetic
    summary = Summary(
        cv=cv, seeds=list(study.seeds), synthetic=synthetic, variants=standings, comparison=comparison, notes=notes
    )
    return Results(summary, scores, pl.concat(confused))


def _varied(study: Study) -> list[str]:
    """The model, and the keys that have more than one value."""
    values: dict[str, set[Any]] = {}
    for variant in study.variants.values():
        for key, value in variant.choices.items():
            values.setdefault(key, set()).add(value)
    return [key for key, seen in values.items() if key == "model" or len(seen) > 1]


def _table(place: dict[str, str | None], rows: Iterable[tuple[Any, ...]], schema: dict[str, Any]) -> pl.DataFrame:
    columns = (pl.lit(value, pl.String).alias(key) for key, value in place.items())
    return pl.DataFrame(list(rows), schema, orient="row").select(*columns, pl.all())


def _by_animal(scores: pl.DataFrame, cv: Scheme) -> pl.DataFrame:
    return scores.filter(pl.col("animal").is_not_null(), cv=cv, metric="macro_f1").drop_nulls("value")


def _standing(study: Study, rows: pl.DataFrame, cv: Scheme) -> Standing:
    pooled, name = rows.filter(pl.col("animal").is_null()), rows["variant"][0]

    def of_seeds(metric: str, scheme: Scheme = cv) -> pl.Series:
        return pooled.filter(pl.col("behaviour").is_null(), cv=scheme, metric=metric)["value"]

    def means(table: pl.DataFrame, by: str) -> pl.DataFrame:
        return table.drop_nulls(by).group_by(by, maintain_order=True).agg(pl.col("value").mean())

    animals = means(_by_animal(rows, cv), "animal")["value"]
    plain = (
        "test_windows",
        "macro_f1",
        "macro_f1_int8",
        "macro_f1_by_time",
        "bouts_over_true_bouts",
        "balanced_accuracy",
        "auc",
    )
    return Standing.model_validate(
        {metric: of_seeds(metric).mean() for metric in plain}
        | {
            "name": name,
            "settings": study.variants[name].choices,
            "macro_f1_inflated": of_seeds("macro_f1", "kfold").mean(),
            "seed_sd": of_seeds("macro_f1").std(),
            "animal_mean": animals.mean(),
            "animal_sd": animals.std(),
            "minutes_error": dict(means(pooled.filter(cv=cv, metric="minutes_error"), "behaviour").iter_rows()),
        }
    )


def _comparison(by_animal: pl.DataFrame, names: list[str]) -> Comparison | None:
    """On the animals that every variant has windows of."""
    wide = by_animal.pivot("variant", index=["seed", "animal"], values="value").drop_nulls()
    if wide.is_empty():
        return None
    return compare(names, np.stack([seed[names].to_numpy() for seed in wide.partition_by("seed")]))
