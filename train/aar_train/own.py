"""Trains a user's own torch module with our loop, validation and quantiser."""

from collections.abc import Callable
from functools import partial

from torch import nn

from aar.errors import ModelError
from aar.sensor import WindowShape
from aar_train.extractor import learn
from aar_train.layers import z_score
from aar_train.loop import Learner, Protocol
from aar_train.objectives import Focal
from aar_train.recipes import Recipe
from aar_train.settings import Settings
from aar_train.task import Task
from aar_train.tracing.trace import trace

Make = Callable[[WindowShape, int], nn.Module]


def own_model(name: str, make: Make, epochs: int | None = None, seed: int = Settings.seed) -> Settings:
    """Settings for `aar_train.training.train`.

    `make(shape, classes)` builds a fresh module for each fold. It gets standardised windows, [batch, steps, channels],
    and returns a score for each class.
    """
    recipe = Recipe("Your own module", partial(learn, partial(_define, make), Protocol(), "float32"), None)
    return Settings(name, seed, epochs, own=recipe)


def _define(make: Make, task: Task) -> Learner:
    shape = task.windows.shape
    module = make(shape, task.classes)
    # What cannot be exported is refused now, not after training.
    if (scores := trace(module, shape).output.tensor.size) != task.classes:
        raise ModelError(f"the module gives {scores} values for each window, and there are {task.classes} classes")
    return Learner(nn.Sequential(z_score(task.windows.samples, task.fold.train), module), Focal(task.class_counts, 2.0))
