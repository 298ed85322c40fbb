"""Confidence from cross-validation, whose held-out predictions show how often a margin is right at no further cost."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from aar.arrays import Array
from aar.graph.decisions import confidence_of
from aar.scoring.predictions import Predictions
from aar_train.decisions.confidence import confidence_table


def learned_confidence(predictions: Predictions, windows: Array | bool = True) -> Array:
    """A table for `Model.confidence`, from these windows."""
    used = predictions.answered & (predictions.labelled > 0) & windows
    right, animals = predictions.right[used] / predictions.labelled[used], len(np.unique(predictions.animal[used]))
    return confidence_table(predictions.decisions.margins[used], right, animals)


def with_confidence(predictions: Predictions, folds: Sequence[Array]) -> Predictions:
    """Each fold's animals get their confidence from the other folds' predictions. One fold alone gets none."""
    if len(folds) < 2:
        return predictions
    decisions, confidence = predictions.decisions, np.zeros_like(predictions.decisions.confidence)
    for animals in folds:
        own = np.isin(predictions.animal, animals)
        confidence[own] = confidence_of(learned_confidence(predictions, ~own), decisions.margins[own])
    return replace(
        predictions, decisions=replace(decisions, confidence=confidence * predictions.answered), calibrated=True
    )
