"""The default model on animals that it never saw, beside three baselines: the tables of docs/collar-model.md.

AAR_DATASETS=/path/to/data python benchmarks/new_animals.py

Each set's animals are dealt into three groups. Each group's whole recordings are labelled, in int8 and from the
accelerometer alone, by a model that learned from the other two, and scored by labelled time.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from aar.arrays import Array
from aar.curation.simulate import simulate_herd
from aar.dataset import load_windows
from aar.graph.decisions import Decisions
from aar.graph.model import Model
from aar.graph.ops import BandStatistics
from aar.scoring.predictions import Predictions, gathered
from aar.scoring.tally import Tally
from aar.sensor import ACCELEROMETER
from aar.windows import Timeline, Windowing, Windows
from aar_train.fit import fit_model
from aar_train.settings import Settings
from aar_train.splits import make_folds
from aar_train.task import Task

# Each set's window in seconds, and its rate if that is not the recordings' own.
SETS = {"cows": (5, None), "seals": (2, None), "hapt": (3, 25), "dsads": (4, None), "daphnet": (2, 25)}
SYNTHETIC = "synthetic"
MODELS = {"collar": Settings("collar"), "a": Settings("a"), "rf+hmm": Settings("rf", smoother="hmm")}
MINIROCKET = "minirocket"
RIDGE_PENALTY = 1000  # the strongest of those among which aeon's classifier chooses
DEGREES = (30, 135, 180, 250)
MEASURES = ("macro_f1", "budget_error_minutes_a_day", "bouts_over_true_bouts")


@dataclass(frozen=True)
class MiniRocket:
    """aeon's 10,000 random kernels and a ridge classifier, on each window alone. It runs only on a PC."""

    predict: Callable[[Array], Array]

    @classmethod
    def fit(cls, task: Task) -> "MiniRocket":
        from aeon.transformations.collection.convolution_based import MiniRocket as Kernels
        from sklearn.linear_model import RidgeClassifier
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import FunctionTransformer, StandardScaler

        known = np.union1d(task.fold.train, task.fold.validation)
        pipeline = make_pipeline(
            FunctionTransformer(lambda windows: windows.swapaxes(1, 2).astype(np.float32)),
            Kernels(random_state=task.settings.seed),
            StandardScaler(),
            RidgeClassifier(RIDGE_PENALTY),
        )
        return cls(pipeline.fit(task.windows.samples[known], task.windows.labels[known]).predict)

    def decide(self, samples: Array, starts: Array) -> Decisions:
        none = np.zeros(len(samples), np.uint8)
        return Decisions(self.predict(samples), none, none, none, none)


# A model, and the rows of the timeline that it is tested on.
HeldOut = list[tuple[Model | MiniRocket, Array]]


def load(name: str, scratch: Path) -> Windows:
    if name == SYNTHETIC:
        simulate_herd(scratch / "herd.csv")
        return load_windows(scratch / "herd.csv", Windowing(channels=ACCELEROMETER), scratch)
    path = Path(os.environ["AAR_DATASETS"]) / "herds" / f"{name}.parquet"
    return load_windows(path, Windowing(*SETS[name], ACCELEROMETER), scratch)


def fitted(windows: Windows, model: str, seed: int, shared: dict[str, Array]) -> HeldOut:
    held_out: HeldOut = []
    for fold in make_folds(windows, "grouped", seed):
        task = Task(windows, fold, replace(MODELS.get(model, Settings("collar")), seed=seed), shared=shared)
        rows = np.flatnonzero(np.isin(windows.whole.animal, windows.animal[fold.test]))
        held_out.append((MiniRocket.fit(task) if model == MINIROCKET else fit_model(task).int8_model, rows))
    return held_out


def tally(windows: Windows, held_out: HeldOut, samples: Array | None = None, place: Array | None = None) -> Tally:
    """Of the recordings as they are, or with other `samples`, or with each animal's windows in order of `place`."""
    whole, folds = windows.whole, []
    for model, rows in held_out:
        order = np.arange(len(rows)) if place is None else np.lexsort((place[rows], whole.animal[rows]))
        decided = model.decide((whole.samples if samples is None else samples)[rows[order]], whole.starts[rows])
        folds.append((rows, gathered([decided], np.argsort(order))))
    return Tally.of(Predictions.of(windows, folds))


def shuffled(whole: Timeline, seed: int, with_lead_in: bool) -> Array:
    """A random place for each bout. Unlabelled time moves alone, or else with the bout that it leads into.

    That time holds the changes of posture. Sitting down is real evidence of sitting, and misleads before another bout.
    """
    labelled = 2 * whole.labelled > whole.labelled.max()
    label = np.where(labelled, whole.seconds.argmax(axis=1), -1)
    begins = (np.diff(label, prepend=-2) != 0) & (np.roll(labelled, 1) | (not with_lead_in))
    bout = np.cumsum(begins | whole.starts)
    return np.asarray(np.random.default_rng(seed).random(bout[-1] + 1)[bout])


def turned(samples: Array, seed: int) -> Iterator[Array]:
    """At random for each window; then about each axis, as the recordings do not say which lies along the neck."""
    fixed = (Rotation.from_euler(axis, degrees, degrees=True) for axis in "xyz" for degrees in DEGREES)
    for rotation in (Rotation.random(len(samples), seed), *fixed):
        yield np.rint(samples @ rotation.as_matrix()).clip(-32768, 32767).astype(np.int16)


def reads_posture(model: Model) -> bool:
    return any(isinstance(node.op, BandStatistics) and node.op.posture for node in model.graph.nodes)


def checks(name: str, windows: Windows, held_out: HeldOut, seed: int) -> dict[str, float]:
    """What the default model's score rests on."""
    models = [(model, rows) for model, rows in held_out if isinstance(model, Model)]
    found = {
        "F1 without the memory": tally(windows, [(replace(m, memory=None), rows) for m, rows in models]).macro_f1,
        "Share of fits that read posture": float(np.mean([reads_posture(m) for m, _ in models])),
    }
    if name == "hapt":
        for how, with_lead_in in (("each with its lead-in", True), ("apart from their lead-ins", False)):
            place = shuffled(windows.whole, seed, with_lead_in)
            found[f"F1 with bouts shuffled, {how}"] = tally(windows, held_out, place=place).macro_f1
    if name in ("cows", SYNTHETIC):
        worst = min(tally(windows, held_out, samples).macro_f1 for samples in turned(windows.whole.samples, seed))
        found["F1 lost by the worst of 13 turns"] = tally(windows, held_out).macro_f1 - worst
    return found


def report(name: str, windows: Windows, model: str, seeds: list[int], keep: Path | None) -> list[str]:
    """Prints a row of the table, and returns the lines of any checks."""
    shared: dict[str, Array] = {}
    scores, found, seconds = [], [], 0.0
    for seed in seeds:
        started = time.process_time()
        held_out = fitted(windows, model, seed, shared)
        seconds += (time.process_time() - started) / len(held_out) / len(seeds)
        scores.append([float(tally(windows, held_out).measures[measure]) for measure in MEASURES])
        found.append(checks(name, windows, held_out, seed) if model == "collar" else {})
        for group, (fit, _) in enumerate(held_out):
            if keep and isinstance(fit, Model):
                fit.save(keep / f"{name}-{model}-seed{seed}-group{group}")
    (f1, budget, bouts), each = np.mean(scores, axis=0), ", ".join(f"{score[0]:.3f}" for score in scores)
    print(f"| {name} | {model} | {f1:.3f} | {each} | {budget:.0f} | {bouts:.2f} | {seconds:.0f} |", flush=True)
    return [f"{name}: {check}: {np.mean([one[check] for one in found]):.3f}" for check in found[0]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", choices=[*SETS, SYNTHETIC], default=[*SETS, SYNTHETIC])
    parser.add_argument("--models", nargs="+", choices=[*MODELS, MINIROCKET], default=[*MODELS, MINIROCKET])
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--keep", type=Path, help="a folder in which to store the fitted models")
    arguments = parser.parse_args()
    print("| Set | Model | Macro F1 | Each seed | Budget error, min a day | Bouts over true | CPU s a fit |")
    print("|---|---|--:|--:|--:|--:|--:|")
    notes = []
    for name in arguments.sets:
        with tempfile.TemporaryDirectory() as scratch:
            windows = load(name, Path(scratch))
            for model in arguments.models:
                notes += report(name, windows, model, arguments.seeds, arguments.keep)
    print("", *notes, sep="\n")


if __name__ == "__main__":
    main()
