"""How far the default model's confidence, flags and label offsets can be trusted on animals that it never saw.

AAR_DATASETS=/path/to/data python benchmarks/confidence.py

Each set's animals are dealt into three groups, and each group is judged by the int8 model of the other two, from the
accelerometer alone. Faults are made from the held-out animals' own windows.
"""

import argparse
import os
import tempfile
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from new_animals import SETS
from scipy.spatial.transform import Rotation

from aar.arrays import Array
from aar.dataset import load_windows, timed_windows
from aar.graph.model import Model
from aar.scoring.predictions import Predictions
from aar.scoring.scores import Scores, score
from aar.sensor import ACCELEROMETER, COUNTS_PER_G
from aar.windows import Windowing, Windows
from aar_train.fit import calibrated, fit_model
from aar_train.recipes import DEFAULT
from aar_train.settings import Settings
from aar_train.splits import make_folds
from aar_train.task import Task

STRANGERS = {"Cows": "cows", "Seals": "seals", "A sheep": "sheep", "People (daphnet)": "daphnet"}
LATE_SECONDS = (10, 60)


def turned(degrees: float) -> Callable[[Array], Array]:
    """About an axis that is level on average, so that gravity moves by as much."""

    def fault(windows: Array) -> Array:
        down = windows.mean(axis=(0, 1))
        axis = np.cross(down, np.eye(3)[abs(down).argmin()])
        return windows @ Rotation.from_rotvec(degrees * axis / np.linalg.norm(axis), degrees=True).as_matrix()

    return fault


def dropped(windows: Array) -> Array:
    """Lying still with a sensor's noise of 3 mg, in a new direction every 50 windows."""
    random = np.random.default_rng(0)
    down = Rotation.random(len(windows) // 50 + 1, rng=random).apply([0, 0, 1]).repeat(50, axis=0)[: len(windows)]
    return COUNTS_PER_G * (down[:, None] + random.normal(0, 0.003, windows.shape))


FAULTS: dict[str, Callable[[Array], Array]] = {
    "Frozen sensor": lambda windows: windows[:, :1].repeat(windows.shape[1], axis=1),
    "Upside down": turned(180),
    "Turned by 90 degrees": turned(90),
    "Dropped tag": dropped,
    "Range wrong by 2": lambda windows: 2.0 * windows,
}


@dataclass(frozen=True)
class Herd:
    windows: Windows
    models: dict[str, Model]  # for each animal, one that did not see it

    def scores(self, windows: Windows) -> Scores:
        whole, folds = windows.whole, []
        for index, animal in enumerate(windows.animals):
            rows = np.flatnonzero(whole.animal == index)
            folds.append((rows, self.models[animal].decide(whole.samples[rows], whole.starts[rows])))
        return score(Predictions.of(windows, folds))

    def flagged(self, fault: Callable[[Array], Array]) -> float:
        whole, flags = self.windows.whole, []
        for index, animal in enumerate(self.windows.animals):
            rows = np.flatnonzero(whole.animal == index)
            faulty = fault(whole.samples[rows]).round().clip(-32768, 32767).astype(np.int16)
            flags.append(self.models[animal].decide(faulty, whole.starts[rows]).flags > 0)
        return float(np.concatenate(flags).mean())

    def flagged_in(self, other: Path) -> float:
        """Over another set's recordings, whatever their rate."""
        batches = list(timed_windows(other, self.windows.shape))
        samples, starts = (np.concatenate([getattr(b, key) for b in batches]) for key in ("samples", "starts"))
        return float(np.mean([model.decide(samples, starts).flags > 0 for model in set(self.models.values())]))


def fitted(name: str, windows: Windows, seed: int, keep: Path) -> Herd:
    models = {}
    for group, fold in enumerate(make_folds(windows, "grouped", seed)):
        if not (stem := keep / f"{name}-seed{seed}-group{group}").with_suffix(".json").exists():
            task = Task(windows, fold, Settings(DEFAULT, seed))
            calibrated(fit_model(task), task).int8_model.save(stem)
        models |= dict.fromkeys((windows.animals[index] for index in windows.animal[fold.test]), Model.load(stem))
    return Herd(windows, models)


def measured(name: str, seed: int, keep: Path, cache: Path) -> dict[str, str]:
    folder, windowing = Path(os.environ["AAR_DATASETS"], "herds"), Windowing(*SETS[name])
    table = pl.read_parquet(folder / f"{name}.parquet", columns=["animal", "time", "label", *ACCELEROMETER])
    herd = fitted(name, load_windows(table, windowing, cache), seed, keep)
    scores, animals = herd.scores(herd.windows), len(herd.models)
    cells = {
        "Macro F1": f"{scores.macro_f1:.3f}",
        "Calibration error": f"{scores.calibration_error:.3f}",
        "Fits that read posture": f"{sum(len(m.guard.regions) > 1 for m in set(herd.models.values()) if m.guard)} of 3",
        "Flagged, no fault": f"{herd.flagged(lambda windows: windows):.1%}",
    }
    cells |= {fault: f"{herd.flagged(make):.0%}" for fault, make in FAULTS.items()}
    for who, other in STRANGERS.items():
        cells[who] = "" if other == name else f"{herd.flagged_in(folder / f'{other}.parquet'):.0%}"
    cells["Offsets invented"] = f"{sum(map(bool, scores.label_offset_seconds.values()))} of {animals}"
    for late in LATE_SECONDS:
        found = herd.scores(load_windows(with_late_labels(table, late), windowing, cache))
        offsets = np.array(list(found.label_offset_seconds.values()))
        right = abs(offsets + late) <= windowing.seconds
        cells[f"Labels {late} s late, found"] = f"{right.sum()} of {len(offsets)}"
        if wrong := np.count_nonzero(offsets[~right]):
            cells[f"Labels {late} s late, found"] += f", {wrong} misplaced"
    return cells


def with_late_labels(table: pl.DataFrame, seconds: float) -> pl.DataFrame:
    labels = table.select("animal", pl.col("time") + seconds, "label")
    return table.drop("label").join_asof(labels, on="time", by="animal", tolerance=0.5, check_sortedness=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--seed", type=int, default=Settings.seed)
    parser.add_argument("--keep", type=Path, help="a folder in which to store the fitted models, and to look for them")
    options = parser.parse_args()
    rows: dict[str, list[str]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        (keep := options.keep or Path(scratch)).mkdir(parents=True, exist_ok=True)
        for name in options.sets:
            for row, cell in measured(name, options.seed, keep, Path(scratch)).items():
                rows[row].append(cell)
    print(f"| | {' | '.join(options.sets)} |\n|---|{'--:|' * len(options.sets)}")
    for row, cells in rows.items():
        print(f"| {row} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
