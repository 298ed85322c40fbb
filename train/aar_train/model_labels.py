"""Labels that a model made are marked in the animal's name, so the mark stays with every row of any copy."""

import numpy as np

from aar.arrays import Array
from aar.windows import Windows

MARK = " (model-labelled)"


def marked(animal: str) -> str:
    return animal.removesuffix(MARK) + MARK


def model_labelled(windows: Windows) -> Array:
    """Bool [windows]."""
    return np.asarray(np.array([name.casefold().endswith(MARK) for name in windows.animals])[windows.animal])


def identity(animal: str) -> str:
    """The same for an animal's model-labelled rows as for its others."""
    return animal.casefold().removesuffix(MARK)
