"""The two stages: a binary model screens out the rest class, and five neighbours name what is left."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from aar.arrays import Array
from aar.dataset.audit import listed
from aar.errors import DataError
from aar.features import sets
from aar.features.graphs import feature_graph
from aar.graph.core import Graph
from aar.graph.model import Model
from aar.windows import Windows
from aar_train.batches import apply
from aar_train.fit import fit_model
from aar_train.model_labels import model_labelled
from aar_train.settings import Settings
from aar_train.splits import make_folds
from aar_train.task import Progress, Task, silent

NEIGHBOURS = 5


@dataclass(frozen=True)
class Labeller:
    classes: tuple[str, ...]
    rest: int  # an index into `classes`
    screen: Model  # answers 0 for the rest class
    features: Graph
    neighbours: Pipeline

    def vote(self, windows: Array) -> tuple[Array, Array]:
        """Each window's class, and whether it is sure: screened out, or named by every neighbour."""
        labels, sure = np.full(len(windows), self.rest), np.ones(len(windows), bool)
        if len(passed := np.flatnonzero(self.screen.run(windows).labels)):
            shares = self.neighbours.predict_proba(self.features.run(windows[passed]))
            labels[passed] = self.neighbours.classes_[shares.argmax(axis=1)]
            sure[passed] = np.count_nonzero(shares, axis=1) == 1
        return labels, sure


def teach(windows: Windows, rest: str, screen: Settings, progress: Progress = silent) -> Labeller:
    """Learn from the windows that people labelled, and from none that a model did."""
    if windows.multi_label:
        raise DataError("several behaviours hold at once in this data, and the labeller gives one")
    names = [name.casefold() for name in windows.classes]
    if rest.strip().casefold() not in names:
        raise DataError(f"no window is labelled {rest!r}; --rest names one of {listed(windows.classes, 20)}")
    rest_index = names.index(rest.strip().casefold())
    observed = ~model_labelled(windows)
    focal = windows.labels != rest_index
    if len(examples := np.flatnonzero(focal & observed)) < NEIGHBOURS:
        raise DataError(f"the labeller needs at least {NEIGHBOURS} labelled windows that are not {rest}")
    binary = replace(windows, classes=("rest", "focal"), labels=focal.astype(np.int32), timeline=None)
    (fold,) = make_folds(binary, "none", screen.seed)
    fit = fit_model(Task(binary, replace(fold, train=fold.train[observed[fold.train]]), screen, progress))
    features = feature_graph(windows.shape, sets.paper_1(windows.shape))
    neighbours = make_pipeline(StandardScaler(), KNeighborsClassifier(NEIGHBOURS))
    neighbours.fit(apply(features.run, windows.samples, examples), windows.labels[examples])
    return Labeller(windows.classes, rest_index, fit.float_model, features, neighbours)
