"""The ways to choose the windows that test a model."""

from typing import Literal, TypeAlias

Scheme: TypeAlias = Literal["holdout", "grouped", "loso", "kfold", "none"]

TESTED_ON = {
    "holdout": "held-out animals",
    "grouped": "each group of animals held out in turn",
    "loso": "each animal held out in turn",
    "kfold": "5 folds that share animals, which overstates the score on new ones",
}
