"""Fits a head of any kind. Each kind's library is imported only when it is needed."""

import numpy as np

from aar.arrays import Array
from aar.errors import ModelError
from aar_train.heads.task import Examples, FittedHead, HeadTask
from aar_train.recipes import HeadKind

__all__ = ["FittedHead", "HeadKind", "fit_head", "rank_features"]

_MAX_MULTI_LABEL_CLASSES = 31  # a mask is a non-negative int32


def fit_head(
    kind: HeadKind,
    train: tuple[Array, Array],
    validation: tuple[Array, Array],
    classes: int,
    multi_label: bool = False,
    seed: int = 42,
) -> FittedHead:
    """`train` and `validation` are (vectors, labels): vectors as the graph stores them, and class indices or masks.

    Boosting stops early on `validation`, unless it is empty. A class that `train` lacks is never predicted.
    """
    task = _task(Examples(*train), Examples(*validation), classes, multi_label, seed)
    match kind:
        case "lightgbm":
            from aar_train.heads.lightgbm_fit import fit_lightgbm

            return fit_lightgbm(task)
        case "forest":
            from aar_train.heads.forest import fit_forest

            return fit_forest(task)
        case "catboost":
            from aar_train.heads.catboost_fit import fit_catboost

            return fit_catboost(task)
        case "neighbours":
            from aar_train.heads.neighbours import fit_neighbours

            return fit_neighbours(task)
        case "svm":
            from aar_train.heads.svm import fit_svm

            return fit_svm(task)
    raise ModelError(f"there is no head named {kind!r}")


def rank_features(
    kind: HeadKind, vectors: Array, labels: Array, classes: int | None = None, multi_label: bool = False, seed: int = 42
) -> Array:
    """Each feature's importance to a short fit of a tree ensemble: float [length], larger for more important."""
    if classes is None:
        classes = int(labels.max(initial=0)).bit_length() if multi_label else int(labels.max(initial=0)) + 1
    task = _task(Examples(vectors, labels), Examples(vectors[:0], labels[:0]), classes, multi_label, seed)
    match kind:
        case "lightgbm":
            from aar_train.heads.lightgbm_fit import lightgbm_importances

            return lightgbm_importances(task)
        case "forest":
            from aar_train.heads.forest import forest_importances

            return forest_importances(task)
        case "catboost":
            from aar_train.heads.catboost_fit import catboost_importances

            return catboost_importances(task)
    raise ModelError(f"a {kind} head does not rank features")


def _task(train: Examples, validation: Examples, classes: int, multi_label: bool, seed: int) -> HeadTask:
    if not np.size(train.vectors):
        raise ModelError("there are no training windows or no features to fit the head on")
    if multi_label and classes > _MAX_MULTI_LABEL_CLASSES:
        raise ModelError(f"a multi-label model takes at most {_MAX_MULTI_LABEL_CLASSES} behaviours, not {classes}")
    return HeadTask(train, validation, classes, multi_label, seed)
