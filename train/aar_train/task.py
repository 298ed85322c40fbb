"""What a model's definition is given."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from aar.arrays import Array
from aar.graph.core import Graph
from aar.graph.model import Model
from aar.windows import Windows
from aar_train.batches import tabulate
from aar_train.settings import Settings
from aar_train.splits import Fold

# Called with what is going on, and the share of the work that is done.
Progress: TypeAlias = Callable[[str, float], None]


def silent(doing: str, done: float) -> None:
    """Progress that nobody watches."""


@dataclass(frozen=True)
class Task:
    """One model on one fold with one seed. It depends on no other task, so it can run as a job anywhere."""

    windows: Windows
    fold: Fold
    settings: Settings
    progress: Progress = silent
    shared: dict[str, Array] = field(default_factory=dict)  # give one dict to all tasks on the same windows

    @property
    def classes(self) -> int:
        return len(self.windows.classes)

    @property
    def class_counts(self) -> Array:
        """Training windows of each class."""
        return np.bincount(self.windows.labels[self.fold.train], minlength=self.classes)

    def outputs(self, graph: Graph) -> Array:
        """What a graph that has learned nothing gives for every window, computed once for all folds."""
        key = Model(self.windows.shape, (), graph, None).hash
        if key not in self.shared:
            self.progress("computing features", 0.0)
            self.shared[key] = tabulate(graph.run, self.windows.samples)
        return self.shared[key]
