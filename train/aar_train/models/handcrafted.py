"""Handcrafted features, chosen and scaled on a fold's training windows alone."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.stats import kendalltau

from aar.arrays import Array
from aar.features import sets
from aar.features.catalogue import Feature, parse
from aar.features.graphs import feature_graph
from aar.features.scaling import fit_scaling
from aar.sensor import ACCELEROMETER, WindowShape
from aar_train.batches import tabulate
from aar_train.extractor import Extractor
from aar_train.heads.fit import rank_features
from aar_train.settings import Settings
from aar_train.splits import draw
from aar_train.task import Task

SIGNIFICANCE = 0.05

_SELECTION_WINDOWS = 20_000


def top_of_paper_1(task: Task) -> Extractor:
    """Model A (paper 1, section 2.4.2)."""
    return _most_important(task, sets.paper_1(task.windows.shape), task.settings.top or 250)


def top_of_paper_3(task: Task) -> Extractor:
    """ACT4Behav. The paper's best settings for rumination are the defaults."""
    settings = task.settings
    signals = sets.paper_3_signals(None if settings.rotation == "none" else settings.rotation, settings.angles)
    return _most_important(task, _candidates(task, sets.paper_3, signals), settings.top or 100)


def significant(task: Task) -> Extractor:
    """Paper 2, section 2.2.3: the statistics of the norm that Kendall's tau ties to a behaviour, scaled."""
    shape, sample = task.windows.shape, _selection_indices(task)
    of_norm = _candidates(task, sets.paper_2, ["a_norm"])
    if task.settings.domain == "dft":
        of_norm = tuple(name for name in of_norm if _is_spectral(name, shape))
    relevant = kendall_relevant(_table(task, of_norm)[sample], task.windows.labels[sample])
    candidates = sets.of_signals(of_norm, input_signals(task.settings))
    kept = np.flatnonzero(np.resize(relevant, len(candidates)))
    table = _table(task, candidates)
    scaling = fit_scaling(table[np.ix_(sample, kept)])
    graph = feature_graph(shape, [candidates[i] for i in kept], scaling)
    return Extractor(graph, graph, table=tabulate(lambda rows: scaling.apply(rows[:, kept]), table))


def input_signals(settings: Settings) -> tuple[str, ...]:
    return ACCELEROMETER if settings.input == "axes" else ("a_norm",)


def kendall_relevant(vectors: Array, labels: Array) -> Array:
    """Which columns rank some class apart from the rest; all of them if the windows are too few to tell.

    Classes have no order, so testing against their indices would make the choice depend on their names.
    """
    relevant = np.zeros(vectors.shape[1], bool)
    for label in np.unique(labels):
        for i in np.flatnonzero(~relevant):
            relevant[i] = kendalltau(vectors[:, i], labels == label).pvalue <= SIGNIFICANCE
    return relevant if relevant.any() else ~relevant


def _most_important(task: Task, candidates: Sequence[str], count: int) -> Extractor:
    windows, settings, sample = task.windows, task.settings, _selection_indices(task)
    assert settings.recipe.head is not None
    table = _table(task, candidates)
    task.progress("ranking features", 0.3)
    importance = rank_features(
        settings.recipe.head, table[sample], windows.labels[sample], task.classes, windows.multi_label, settings.seed
    )
    kept = np.sort(np.argsort(-importance, kind="stable")[:count])
    graph = feature_graph(windows.shape, [candidates[i] for i in kept], highpass_hz=settings.highpass)
    return Extractor(graph, graph, table=tabulate(lambda rows: rows[:, kept], table))


def _candidates(
    task: Task, catalogue: Callable[[WindowShape, Sequence[str]], tuple[str, ...]], signals: Sequence[str]
) -> tuple[str, ...]:
    shape, library = task.windows.shape, task.settings.features
    return catalogue(shape, signals) if library == "catalogue" else sets.library_set(library, shape, signals)


def _table(task: Task, names: Sequence[str]) -> Array:
    return task.outputs(feature_graph(task.windows.shape, names, highpass_hz=task.settings.highpass))


def _selection_indices(task: Task) -> Array:
    return draw(task.fold.train, _SELECTION_WINDOWS, task.settings.seed)


def _is_spectral(name: str, shape: WindowShape) -> bool:
    feature = parse(name, shape)
    return isinstance(feature, Feature) and feature.statistic.family == "spectrum"
