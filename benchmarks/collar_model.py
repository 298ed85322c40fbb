"""The `collar` model's cost on emulated cores, and its score on the six-axis cow task, each window judged alone.

AAR_DATASETS=/path/to/data python benchmarks/collar_model.py [costs] [cow-task]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from costs import table
from new_animals import SETS, SYNTHETIC, load

from aar.dataset import load_windows
from aar.graph.heads.base import memberships
from aar.graph.model import Model
from aar.hardware.boards import board_with
from aar.scoring.f1 import f1
from aar.windows import Windowing, Windows
from aar_export.export import write_export
from aar_host.bench.results import BenchResult
from aar_host.bench.run import bench
from aar_train.fit import calibrated, fit_model
from aar_train.settings import Settings
from aar_train.splits import make_folds
from aar_train.task import Task

COWS = Path(__file__).with_name("cow-walking.toml")
OTHER_CORES = ("cortex-m4-nofpu", "cortex-m0plus", "cortex-m55")
BENCH_WINDOWS = 20


def benched(model: Model, windows: Windows, core: str, scratch: Path) -> BenchResult:
    samples = windows.samples[:: len(windows) // BENCH_WINDOWS]
    result = bench(write_export(model, scratch / "export", samples, core=core), board_with(core).name)
    assert not result.mismatches
    return result


def cost_row(name: str, windows: Windows, scratch: Path) -> list[object]:
    """One epoch is enough: the weights' values do not change the cost."""
    task = Task(windows, make_folds(windows, "none", 1)[0], Settings("collar", epochs=1))
    model, shape = calibrated(fit_model(task), task).int8_model, windows.shape
    m4, *others = (benched(model, windows, core, scratch) for core in ("cortex-m4", *OTHER_CORES))
    step, *theirs = (result.instructions.median or 0 for result in (m4, *others))
    ratios = [f"{other / step:.2f}" for other in theirs]
    size = f"{shape.steps} x {len(shape.channels)}"
    return [name, size, step, round(step / shape.seconds), m4.flash_bytes.model, m4.ram_bytes.model, *ratios]


def cow_task(windows: Windows, seed: int) -> float:
    predicted = np.empty_like(windows.labels)
    for fold in make_folds(windows, "loso", seed):
        model = fit_model(Task(windows, fold, Settings("collar", seed))).int8_model
        predicted[fold.test] = model.run(windows.samples[fold.test]).labels
    scores = f1(*(memberships(labels, len(windows.classes), False) for labels in (windows.labels, predicted)))
    each = ", ".join(f"{name} {score:.3f}" for name, score in zip(windows.classes, scores, strict=True))
    print(f"seed {seed}: macro F1 {scores.mean():.4f} ({each})", flush=True)
    return float(scores.mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["costs", "cow-task"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        cows = load_windows(COWS, Windowing(5), scratch)
        if "costs" in arguments.parts:
            rows = [cost_row(name, load(name, scratch), scratch) for name in (*SETS, SYNTHETIC)]
            rows.append(cost_row("cow task", cows, scratch))
            rows.append(cost_row(SYNTHETIC, load_windows(scratch / "herd.csv", Windowing(), scratch), scratch))
            print(table(["Set", "Window", "Instructions", "A second", "Flash, B", "RAM, B", *OTHER_CORES], rows))
        if "cow-task" in arguments.parts:
            print(f"mean macro F1 in int8: {np.mean([cow_task(cows, seed) for seed in arguments.seeds]):.4f}")


if __name__ == "__main__":
    main()
