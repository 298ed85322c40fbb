"""LightGBM, with the settings of paper 1's Table 3."""

import lightgbm
import numpy as np

from aar.arrays import Array
from aar_train.heads.ensemble import PATIENCE, bins_for, fixed_biases, most_rounds, scored_classes
from aar_train.heads.lightgbm_model import BoosterReader
from aar_train.heads.task import Examples, FittedHead, HeadTask

ROUNDS = 500
SETTINGS = {
    "num_leaves": 63,
    "learning_rate": 0.05,
    "feature_fraction": 0.8,
    "bagging_fraction": 0.8,
    "bagging_freq": 5,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}

_RANKING_ROUNDS = 100


def fit_lightgbm(task: HeadTask) -> FittedHead:
    reader, files = BoosterReader(task.length), {}
    for name, targets, booster in _boosters(task, ROUNDS):
        reader.read(booster.model_to_string(), targets)
        files[name] = booster.model_to_string()
    return FittedHead(reader.head(fixed_biases(task), task.multi_label), files)


def lightgbm_importances(task: HeadTask) -> Array:
    """Each feature's total gain."""
    gains = (booster.feature_importance("gain") for _, _, booster in _boosters(task, _RANKING_ROUNDS))
    return sum(gains, np.zeros(task.length))


def _boosters(task: HeadTask, rounds: int) -> list[tuple[str, list[int], lightgbm.Booster]]:
    """Each booster's file name, the classes that it scores, and the booster."""
    labels = scored_classes(task)
    if not labels:
        return []
    rounds = min(rounds, most_rounds(task))
    if task.multi_label:
        return [
            (f"lightgbm-{label}.txt", [label], _train(*task.one_against_rest(label), 2, rounds, task.seed))
            for label in labels
        ]
    train, validation = (_renumber(examples, task.present) for examples in (task.train, task.validation))
    return [("lightgbm.txt", labels, _train(train, validation, len(task.present), rounds, task.seed))]


def _renumber(examples: Examples, present: Array) -> Examples:
    """Keep the examples of the `present` classes, and number those classes from 0."""
    known = np.isin(examples.labels, present)
    return Examples(examples.vectors[known], np.searchsorted(present, examples.labels[known]))


def _train(train: Examples, validation: Examples, classes: int, rounds: int, seed: int) -> lightgbm.Booster:
    objective = {"objective": "multiclass", "num_class": classes} if classes > 2 else {"objective": "binary"}
    settings = {**SETTINGS, **objective, "max_bin": bins_for(train.vectors), "seed": seed}
    data = lightgbm.Dataset(train.vectors.astype(np.float32), train.labels)
    if not len(validation.labels):
        return lightgbm.train(settings, data, rounds)
    watched = data.create_valid(validation.vectors.astype(np.float32), validation.labels)
    return lightgbm.train({**settings, "early_stopping_round": PATIENCE}, data, rounds, valid_sets=[watched])
