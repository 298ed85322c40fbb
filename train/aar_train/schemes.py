"""The ways to choose the windows that test a model."""

from typing import Literal, TypeAlias

Scheme: TypeAlias = Literal["holdout", "loso", "kfold", "none"]
