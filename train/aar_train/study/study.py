"""From a study and recordings to its results on disk."""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl

from aar.dataset import load_windows
from aar.dataset.audit import Audit, listed
from aar.dataset.cleaning.resampling import SAME_RATE
from aar.dataset.loading import read_recordings
from aar.dataset.sources import open_dataset
from aar.errors import DataError, ModelError
from aar.io.files import atomic_folder
from aar.io.sheets import write_sheet
from aar.windows import Windowing
from aar_train.crossval.jobs import Method
from aar_train.crossval.pools import Pool, local_cores
from aar_train.crossval.runner import Split, Trial, Work, fit_all
from aar_train.crossval.store import Store
from aar_train.fit import check_suits
from aar_train.model_labels import model_labelled
from aar_train.settings import Settings
from aar_train.splits import fold_notes, make_folds
from aar_train.study import statistics
from aar_train.study.ablations import Ablated
from aar_train.study.grid import Ablation, Study
from aar_train.study.plots import PICTURES, draw_all
from aar_train.study.results import Results, gather
from aar_train.task import Progress, silent


def run_study(
    study: Study, data: Path, runs: Path = Path("runs"), pool: Pool | None = None, progress: Progress = silent
) -> tuple[Results, Work]:
    """Do the fits that no earlier study in `runs` has done. A variant with a failed fit has no results."""
    if len(study.variants) > 1:
        statistics.check_installed()
    trials, notes = plan(study, data, runs / ".cache")
    store = Store(runs / ".cache" / "fits")
    work = fit_all(trials, store, pool or local_cores(runs / ".cache"), progress)
    failures = [f"{variant} failed when {why}" for variant, why in work.failed.items()]
    if not (finished := [trial for trial in trials if trial.variant not in work.failed]):
        raise ModelError("\n".join(failures))
    return gather(study, finished, store, [*notes, *failures]), work


def plan(study: Study, data: Path, cache: Path) -> tuple[list[Trial], list[str]]:
    """The trials, and notes on what the recordings cannot support. The folds are the same for every seed."""
    windowings = dict.fromkeys(variant.windowing for variant in study.variants.values())
    splits = dict(_splits(study, list(windowings), data, cache))
    trials, left_out = [], dict[str, list[str]]()
    for name, variant in study.variants.items():
        try:
            if isinstance(split := splits[variant.windowing], DataError):
                raise split
            check_suits(split.windows, variant.settings)
        except DataError as error:
            left_out.setdefault(str(error).splitlines()[0].rstrip("."), []).append(f"[{name}]")
            if len(study.variants) == sum(map(len, left_out.values())):
                raise
            continue
        method = Method() if variant.ablation == Ablation() else Ablated(variant.ablation)
        for cv in study.schemes:
            trials += [Trial(name, split, cv, replace(variant.settings, seed=s), method) for s in study.seeds]
    notes = [f"Left out {listed(names)}: {why}." for why, names in left_out.items()]
    return trials, [*notes, *_notes(trials)]


def _splits(
    study: Study, windowings: list[Windowing], data: Path, cache: Path
) -> Iterator[tuple[Windowing, Split | DataError]]:
    dataset = open_dataset(data)
    resampled = any(windowing.rate_hz for windowing in windowings)
    recorded_hz = next(read_recordings(dataset, Audit())).rate_hz if resampled else 0
    for windowing in windowings:
        try:
            if (windowing.rate_hz or 0) > recorded_hz * (1 + SAME_RATE):
                raise DataError(f"the recordings have {recorded_hz:.3g} Hz, and a higher rate would add nothing")
            windows = load_windows(data, windowing, cache)
            if len(set(windows.animal[~model_labelled(windows)])) < 2:
                raise DataError("a study tests on new animals, so it needs at least two that people labelled")
            yield windowing, Split(windows, {cv: make_folds(windows, cv, Settings.seed) for cv in study.schemes})
        except DataError as error:
            yield windowing, error


def _notes(trials: list[Trial]) -> list[str]:
    splits = {trial.split.key: trial.split for trial in trials}.values()
    notes = [note for split in splits for folds in split.folds.values() for note in fold_notes(split.windows, folds)]
    behaviours = [set(split.windows.classes) for split in splits]
    if uneven := set.union(*behaviours) - set.intersection(*behaviours):
        notes.append(f"Only some variants have windows of {listed(sorted(uneven))}, so their macro F1 do not compare.")
    return list(dict.fromkeys(notes))


def write_results(results: Results, folder: Path) -> None:
    """Replace the files of any earlier study in `folder`, all or nothing, and keep whatever else is there."""
    with atomic_folder(folder) as new:
        if folder.exists():
            shutil.copytree(folder, new, symlinks=True, dirs_exist_ok=True)
        for name in "pairs.csv", *PICTURES:  # not every study has these
            (new / name).unlink(missing_ok=True)
        write_sheet(results.scores, new / "scores.csv")
        write_sheet(results.confusion, new / "confusion.csv")
        if comparison := results.summary.comparison:
            pairs = pl.DataFrame([pair.model_dump() for pair in comparison.pairs], infer_schema_length=None)
            write_sheet(pairs, new / "pairs.csv")
        (new / "summary.json").write_text(results.summary.model_dump_json(indent=2), encoding="utf-8")
        draw_all(results, new)
