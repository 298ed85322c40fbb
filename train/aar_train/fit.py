"""One fit: an extractor, one head on its quantised vectors, and what follows it. The float model shares those."""

from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import Any

import numpy as np

from aar.arrays import Array
from aar.errors import DataError
from aar.graph.decisions import evidence_of
from aar.graph.heads import Head, Largest
from aar.graph.heads.base import memberships
from aar.graph.model import Model
from aar.windows import Windows
from aar_train.batches import apply
from aar_train.decisions.confidence import confidence_table, fit_gain
from aar_train.decisions.guard import fit_guard
from aar_train.decisions.smoother import fit_smoother
from aar_train.extractor import Extractor, standardised
from aar_train.heads.fit import fit_head
from aar_train.model_labels import identity, marked, model_labelled
from aar_train.recipes import RECIPES
from aar_train.settings import Settings
from aar_train.splits import Fold, draw
from aar_train.task import Task

MIN_STEPS = 5

_GAIN_WINDOWS = 512
# Of a long timeline, the guard and the confidence read about so many stretches of so many windows.
_STRETCHES, _STRETCH = 256, 64
_CALIBRATION_PARTS = 3  # one part of the animals is held out


@dataclass(frozen=True)
class Fit:
    """A trained model in both forms."""

    float_model: Model
    int8_model: Model
    extractor: Extractor
    files: dict[str, str]  # the head in its library's own text format

    def changed(self, **fields: Any) -> "Fit":
        """With these fields of both models replaced."""
        float_model, int8_model = (replace(model, **fields) for model in (self.float_model, self.int8_model))
        return replace(self, float_model=float_model, int8_model=int8_model)


def check_suits(windows: Windows, settings: Settings) -> None:
    """Refuse windows that the model cannot learn from."""
    if windows.shape.steps < MIN_STEPS:
        raise DataError(
            f"a window needs at least {MIN_STEPS} samples, and these have {windows.shape.steps}; "
            "raise --window or --rate"
        )
    if windows.multi_label and not settings.recipe.multi_label:
        takers = " or ".join(name for name, recipe in RECIPES.items() if recipe.multi_label)
        raise DataError(
            f"several behaviours hold at once in this data, and model {settings.model} gives one; use {takers}"
        )
    if windows.multi_label and settings.smoother != "none":
        raise DataError("several behaviours hold at once in this data, and a --smoother follows only one")


def fit_extractor(task: Task) -> Extractor:
    check_suits(task.windows, task.settings)
    named = task.settings.recipe.extractor
    extractor: Extractor = (resolve_name(f"aar_train.models.{named}") if isinstance(named, str) else named)(task)
    return extractor


def fit_model(task: Task, extractor: Extractor | None = None) -> Fit:
    """`extractor` may come from another model whose recipe names the same one, on the same fold.

    The models have no confidence yet: see `calibrated`.
    """
    extractor = extractor or fit_extractor(task)
    if task.settings.recipe.head == "neighbours" and not extractor.int8_graph.output.tensor.is_float:
        extractor = standardised(extractor, task)
    head, files = _fit_head(task, extractor)
    windows = task.windows
    model = Model(windows.shape, windows.classes, extractor.int8_graph, head, windows.multi_label, extractor.memory)
    model = _for_sequences(model, task, extractor)
    return Fit(replace(model, graph=extractor.float_graph), model, extractor, files)


def calibrated(fit: Fit, task: Task) -> Fit:
    """With a confidence, from a second fit that leaves out a third of the animals. One animal alone gives none."""
    windows, fold = task.windows, task.fold
    who = np.unique(list(map(identity, windows.animals)), return_inverse=True)[1]
    observed = np.unique(who[windows.animal[fold.train[~model_labelled(windows)[fold.train]]]])
    if fit.int8_model.calibrated or len(observed) < 2:
        return fit
    held = np.isin(who, np.random.default_rng(task.settings.seed).permutation(observed)[::_CALIBRATION_PARTS])
    train, validation = (part[~held[windows.animal[part]]] for part in (fold.train, fold.validation))
    inner = Fold("confidence", train, validation, fold.test[:0])
    model = fit_model(
        replace(task, fold=inner, progress=lambda doing, _: task.progress(f"confidence: {doing}", 1.0))
    ).int8_model
    whole, tested = windows.whole, held & [name != marked(name) for name in windows.animals]
    rows = _stretches(np.flatnonzero(tested[whole.animal]), whole.labelled)
    decided = model.decide(whole.samples[rows], whole.starts[rows] | (np.diff(rows, prepend=-2) != 1))
    truth = whole.labels[rows]
    scored = (truth >= 0).any(axis=1) & (decided.flags == 0)
    right = (truth == decided.labels[:, None]).sum(axis=1)[scored] / (truth >= 0).sum(axis=1)[scored]
    return fit.changed(confidence=confidence_table(decided.margins[scored], right, int(tested.sum())))


def _for_sequences(model: Model, task: Task, extractor: Extractor) -> Model:
    """With a guard, the gain of its head's scores, and any smoother."""
    windows, fold, whole = task.windows, task.fold, task.windows.whole
    own = np.flatnonzero(np.isin(whole.animal, windows.animal[fold.train]))
    rows = _stretches(own, whole.labelled)
    guard = fit_guard(whole.samples[rows], windows.shape.channels, whole.animal[rows], extractor.reads_posture)
    if model.memory:
        return replace(model, guard=guard)
    sample = draw(fold.validation if len(fold.validation) else fold.train, _GAIN_WINDOWS, task.settings.seed)
    vectors = model.graph.run(windows.samples[sample]) if extractor.table is None else extractor.table[sample]
    assert model.head
    scores = model.head.decide(vectors)[0] if model.head.score_count else vectors
    gain = fit_gain(scores, memberships(windows.labels[sample], task.classes, model.multi_label), model.multi_label)
    model = replace(model, guard=guard, gain=gain)
    if task.settings.smoother == "none":
        return model
    evidence = evidence_of(scores, gain, multi_label=False)
    return replace(model, memory=fit_smoother(whole.seconds[own, : task.classes], whole.starts[own], evidence))


def _stretches(rows: Array, labelled: Array) -> Array:
    """`rows` of a timeline, or if they are many, evenly spread stretches among those that hold a label."""
    if len(rows) <= _STRETCHES * _STRETCH:
        return rows
    stretch = np.arange(len(rows)) // _STRETCH
    useful = np.unique(stretch[labelled[rows] > 0])
    return np.asarray(rows[np.isin(stretch, useful[:: -(-len(useful) // _STRETCHES)])])


def _fit_head(task: Task, extractor: Extractor) -> tuple[Head, dict[str, str]]:
    windows, kind = task.windows, task.settings.recipe.head
    if kind is None:
        return extractor.head or Largest(), {}

    def examples(indices: Array) -> tuple[Array, Array]:
        if extractor.table is not None:
            return extractor.table[indices], windows.labels[indices]
        return apply(extractor.int8_graph.run, windows.samples, indices), windows.labels[indices]

    task.progress(f"fitting the {kind} head", 0.95)
    train, validation = examples(task.fold.train), examples(task.fold.validation)
    fitted = fit_head(kind, train, validation, task.classes, windows.multi_label, task.settings.seed)
    return fitted.head, fitted.files
