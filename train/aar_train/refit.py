"""A new head on a run's frozen extractor, for new labels or a new farm (paper 1, section 4.4)."""

from dataclasses import replace
from typing import Any

import numpy as np

from aar.dataset.audit import listed
from aar.errors import DataError, ModelError
from aar.graph.heads import Largest
from aar.graph.ops import BandStatistics
from aar.windows import Windowing, Windows
from aar_train.batches import apply
from aar_train.extractor import Extractor
from aar_train.heads.fit import HeadKind
from aar_train.model_labels import identity
from aar_train.recipes import RECIPES, Recipe
from aar_train.runs import Run, check_free, run_folder, save_run
from aar_train.schemes import Scheme
from aar_train.settings import Settings, Smoother
from aar_train.task import Progress, silent
from aar_train.training import as_run, cross_validate


def windowing_for(base: Run, overlap: float = 0.0) -> Windowing:
    """Cuts the windows that the run's extractor reads."""
    base.int8_model.require_counts()
    if base.int8_model.head is None or isinstance(base.int8_model.head, Largest):
        raise ModelError(
            f"{base.folder.name} was trained end to end, so it has no head to replace; train it again, or refit one of "
            + ", ".join(name for name, recipe in RECIPES.items() if recipe.head)
        )
    shape = base.int8_model.shape
    return Windowing(shape.seconds, shape.rate_hz, shape.channels, overlap)


def refit(
    base: Run,
    windows: Windows,
    name: str,
    head: HeadKind | None = None,
    cv: Scheme = "holdout",
    seed: int = Settings.seed,
    force: bool = False,
    progress: Progress = silent,
    source: dict[str, Any] | None = None,
    smoother: Smoother | None = None,
) -> Run:
    """Score and store a new run beside `base`. `head` is by default the kind that `base` has.

    A memory belongs to the labels that it learned, so where `base` has any, the new run gets a new smoother.
    """
    runs, before = base.folder.parent, base.description
    check_free(runs, name, force)
    if windows.shape != base.int8_model.shape:
        raise DataError(f"{base.folder.name} reads {base.int8_model.shape}, and these windows are {windows.shape}")
    usual = RECIPES.get(before.model)
    head = head or before.source.get("head") or (usual and usual.head) or "lightgbm"
    seen = set(map(identity, windows.animals) if before.animals is None else before.animals)
    progress("computing vectors", 0.0)
    extractor = _frozen(base, windows)
    smoother = smoother or ("hmm" if base.int8_model.memory and not windows.multi_label else "none")
    recipe = Recipe("", lambda task: extractor, head, (), windows.multi_label)
    settings = Settings(before.model, seed, own=recipe, smoother=smoother)
    validated = cross_validate(windows, settings, cv, runs / ".cache", progress, seen=seen)
    scores = validated.scores
    if known := [animal for animal in scores.get("animals", ()) if identity(animal) in seen]:
        scores["notes"].append(f"The extractor may know {listed(known)}, so this overstates the score on new animals.")
    source = {**(source or {}), "extractor": before.int8_hash, "head": head}
    run = as_run(validated.fit, validated.task, run_folder(runs, name), scores, source)
    animals = before.animals and sorted(seen.union(run.description.animals or ()))
    data = before.training_data or run.description.training_data  # the extractor's, which decides what it can read
    inherited = {
        "held_out": run.held_out and not known,
        "synthetic": run.synthetic or base.synthetic,
        "animals": animals,
        "training_data": data and data.model_copy(update={"animals": animals}),
    }
    run = replace(
        run, description=run.description.model_copy(update=inherited), calibration_windows=base.calibration_windows
    )
    save_run(run, validated.files(name), force)
    return run


def _frozen(base: Run, windows: Windows) -> Extractor:
    """With every window's vector, computed once for all folds."""
    quantised = base.int8_model.graph
    graph = quantised if base.float_model.hash == base.int8_model.hash else base.float_model.graph
    table = apply(quantised.run, windows.samples, np.arange(len(windows)))
    blind = any(isinstance(node.op, BandStatistics) and not node.op.posture for node in quantised.nodes)
    return Extractor(graph, quantised, base.description.parameters, table=table, reads_posture=not blind)
