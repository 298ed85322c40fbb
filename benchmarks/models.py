"""Makes the tables of docs/models.md: the papers' models' scores on the cow task, and their cost on an emulated M4.

    AAR_DATASETS=... python benchmarks/models.py

Fits and runs are kept under --runs, so an interrupted benchmark resumes; delete that folder after changing a model.
The device is always measured again. With --models or --only, the tables are printed and the page is left alone.
"""

import argparse
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

from aar.curation.simulate import simulate_herd
from aar.dataset import load_windows
from aar.io.files import atomic_file
from aar.windows import Windowing
from aar_train.crossval.pools import local_cores
from aar_train.crossval.runner import Split, Trial, fit_all
from aar_train.crossval.store import Store
from aar_train.display import progress_bar
from aar_train.extractor import Extractor
from aar_train.models import attention
from aar_train.recipes import DEFAULT, RECIPES, Recipe
from aar_train.runs import open_run
from aar_train.scores import FoldPredictions, window_scores
from aar_train.settings import Settings
from aar_train.splits import make_folds
from aar_train.training import train

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs" / "models.md"
BOARD = "mps2-an386"
SCHEMES = ("loso", "kfold")
MODELS = [name for name in RECIPES if name != DEFAULT]  # that one has collar_model.py
# Model B with a head fitted on its unrounded float vectors: the check on sharing one head.
FLOAT_HEAD = "b-float-head"

# The most epochs for each model, so that all folds of all models take about an hour on one core.
EPOCHS = dict.fromkeys([*MODELS, FLOAT_HEAD], 15) | {"iba-net": 25, "cnn": 40, "mlp": 40, "hcnn": 40}
# The herd shows only that every format agrees at 250 x 6, so its networks train briefly and few windows are streamed.
HERD_EPOCHS, HERD_WINDOWS = 3, 50
RESAMPLES = 1000

SCORES = ["New cow", "int8", "5-fold", "int8"]
EXACTNESS = ["Mismatches", "ONNX", "TFLite"]
DEVICE = [*EXACTNESS, "Instructions", "Flash, B", "RAM, B"]


def herd(runs):
    if not (runs / "herd.csv").exists():
        simulate_herd(runs / "herd.csv")
    return load_windows(runs / "herd.csv", Windowing(10), runs / ".cache")


def unrounded(task):
    graph = attention.extract(task).graph
    return Extractor(graph, graph)


def cross_validate(runs, windows, models, jobs):
    """Each fold's predictions, by model and scheme."""
    split = Split(windows, {cv: make_folds(windows, cv, Settings.seed) for cv in SCHEMES})
    own = {FLOAT_HEAD: Recipe("", unrounded, "lightgbm")}
    trials = [
        Trial(name, split, cv, Settings(name, epochs=EPOCHS[name], own=own.get(name)))
        for name in models
        for cv in SCHEMES
    ]
    store = Store(runs / "fits")
    with progress_bar() as advance:
        if failed := fit_all(trials, store, local_cores(runs / ".cache", jobs), advance).failed:
            sys.exit(str(failed))
    return {(trial.variant, trial.cv): trial.predictions(store) for trial in trials}


def score_cells(windows, folds, name, keys=("macro_f1", "macro_f1_int8")):
    return [f"{window_scores(windows, folds[name, cv])[key]:.3f}" for cv in SCHEMES for key in keys]


def float_head_gain(windows, shared, own):
    """What B's float head gains over the shared one: a 95% interval, from resampling the test animals."""
    indices = np.concatenate([fold.indices for fold in shared])
    predicted = [np.concatenate([fold.float_labels for fold in folds]) for folds in (shared, own)]
    animals = [np.flatnonzero(windows.animal[indices] == i) for i in range(len(windows.animals))]
    gains = []
    for drawn in np.random.default_rng(0).integers(len(animals), size=(RESAMPLES, len(animals))):
        rows = np.concatenate([animals[i] for i in drawn])
        before, after = (
            window_scores(windows, [FoldPredictions(indices[rows], x[rows], x[rows])])["macro_f1"] for x in predicted
        )
        gains.append(after - before)
    return "{:+.3f} to {:+.3f}".format(*np.percentile(gains, [2.5, 97.5]))


def heads_table(windows, folds):
    heads = {"b": "Fitted on the quantised vectors", FLOAT_HEAD: "Fitted on the float vectors"}
    gains = [float_head_gain(windows, folds["b", cv], folds[FLOAT_HEAD, cv]) for cv in SCHEMES]
    return markdown(
        ["Head of the float model B", *SCORES[::2]],
        [[head, *score_cells(windows, folds, name, ["macro_f1"])] for name, head in heads.items()]
        + [["Its gain, 95% interval over resampled cows", *gains]],
    )


def command(program, *arguments):
    """A command's JSON. A bench with mismatches fails, but still prints its result."""
    done = subprocess.run([Path(sys.executable).with_name(program), *arguments, "--json"], stdout=subprocess.PIPE)
    if not done.stdout:
        sys.exit(f"{program} {' '.join(map(str, arguments))} failed")
    return json.loads(done.stdout)


def device_cells(windows, settings, runs, *streamed):
    """Of a run with whole animals held out for its check windows."""
    if not (runs / settings.model).exists():
        train(windows, settings, runs=runs)
    run = "--model", settings.model, "--runs", runs
    agreement = command("aar-export", *run, "--int8")["agreement"]
    bench = command("aar-host", "bench", *run, "--board", BOARD, *streamed)
    return [
        f"{bench['mismatches']} / {bench['windows']:,}",
        *("-" if agreement[form] is None else f"{agreement[form]:.1%}" for form in ("onnx", "tflite")),
        f"{bench['instructions']['median']:,.0f}",
        *(f"{bench[size]['model']:,}" for size in ("flash_bytes", "ram_bytes")),
    ]


def herd_row(windows, name, runs):
    cells = device_cells(windows, Settings(name, epochs=HERD_EPOCHS), runs, "--windows", str(HERD_WINDOWS))
    parameters = open_run(runs, name).description.parameters
    return [f"`{name}`", f"{parameters:,}" if parameters else "-", *cells[: len(EXACTNESS)]]


def markdown(header, rows):
    lines = [header, ["---", *["--:"] * (len(header) - 1)], *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def tables(runs, models, only, jobs):
    """Yield each table's name and text."""
    cows = load_windows(HERE / "cow-walking.toml", Windowing(5), runs / ".cache")
    header, rows = ["Model"], {name: [f"`{name}`"] for name in models if name != FLOAT_HEAD}
    if only != "device":
        folds = cross_validate(runs, cows, models, jobs)
        header += SCORES
        for name, row in rows.items():
            row += score_cells(cows, folds, name)
        if {"b", FLOAT_HEAD} <= set(models):
            yield "heads", heads_table(cows, folds)
    if only != "scores":
        header += DEVICE
        for name, row in rows.items():
            row += device_cells(cows, Settings(name, epochs=EPOCHS[name]), runs / "cows")
        goats = herd(runs)
        yield (
            "herd",
            markdown(["Model", "Parameters", *EXACTNESS], [herd_row(goats, name, runs / "herd") for name in rows]),
        )
    yield "cows", markdown(header, rows.values())


def write_page(made):
    text = PAGE.read_text(encoding="utf-8")
    for name, table in made.items():
        text = re.sub(f"(<!-- {name} -->).*?(<!-- end -->)", rf"\1\n{table}\n\2", text, flags=re.DOTALL)
    with atomic_file(PAGE) as scratch:
        scratch.write_text(text, encoding="utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=Path, default=Path("runs/models"))
    parser.add_argument("--models", nargs="+", choices=EPOCHS)
    parser.add_argument("--only", choices=("scores", "device"))
    parser.add_argument("--jobs", type=int, help="fits at once; by default, one a core")
    options = parser.parse_args()
    made = dict(tables(options.runs, options.models or list(EPOCHS), options.only, options.jobs))
    print(*made.values(), sep="\n\n")
    if not (options.models or options.only):
        write_page(made)


if __name__ == "__main__":
    main()
