"""Measures every table of docs/benchmarks.md and writes it there. Exits with an error if a target is missed.

AAR_DATASETS=... python benchmarks/speed.py [SECTION ...]
"""

import argparse
import re
import sys
import tempfile
import timeit
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import astuple, replace
from functools import partial
from pathlib import Path

import numpy as np
from costs import M4, cost_of, table

from aar.dataset import load_windows
from aar.graph.model import Model
from aar.hardware.targets import TARGETS
from aar.sensor import ACCELEROMETER
from aar.windows import Windowing, Windows
from aar_export.export import write_export
from aar_host.bench import bench
from aar_train.recipes import RECIPES
from aar_train.runs import Run, open_run
from aar_train.settings import Settings

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs" / "benchmarks.md"
KB = 1024
EPOCHS = 2
COSTS = "Instructions", "Cycles (est.)", "Flash, B", "RAM, B"
PAPER_WINDOW = Windowing(10, 25)
OTHER_WINDOWS = [
    Windowing(2, 5, ACCELEROMETER),
    Windowing(3.7, 10),
    Windowing(7, 50, ACCELEROMETER),
    Windowing(30, 100),
]
# Instructions, RAM and flash: our limits, and TFLite Micro with CMSIS-NN as the page describes it.
LIMITS = {"b": (2_300_000, 8 * KB, 64 * KB), "d": (17_000_000, 40 * KB, 90 * KB), "e": (4_950_000, 7_800, 100 * KB)}
# The default model's instructions on a core, over those on the M4.
DEFAULT_RATIOS = {"cortex-m4-nofpu": 1.25, "cortex-m0plus": 7, "cortex-m55": 0.5}
STANDARD = {
    "b": (12_610_000, 86_708, 213_908),
    "d": (352_900_000, 175_316, 189_816),
    "e": (20_350_000, 31_348, 156_756),
}


class Benchmarks:
    """A method for each section. Trained runs are kept, so a second measurement is quick."""

    def __init__(self, runs: Path) -> None:
        self.runs = runs
        self.failures: list[str] = []

    def windows(self, windowing: Windowing) -> Windows:
        return load_windows(HERE / "cow-walking.toml", windowing, self.runs / ".cache")

    def run(self, model: str, windowing: Windowing = PAPER_WINDOW) -> Run:
        from aar_train.training import train

        name = f"{model}-{windowing.seconds:g}s-{windowing.rate_hz:g}hz"
        if not (self.runs / name).exists():
            epochs = EPOCHS if windowing == PAPER_WINDOW else 1
            train(self.windows(windowing), Settings(model, epochs=epochs), "holdout", self.runs, name)
        return open_run(self.runs, name)

    def network(self, model: str, windowing: Windowing = PAPER_WINDOW) -> tuple[Model, Run]:
        run = self.run(model, windowing)
        return replace(run.int8_model, head=None) if RECIPES[model].head else run.int8_model, run

    def headline(self) -> str:
        def rows() -> Iterator[list[object]]:
            for name, limits in LIMITS.items():
                model, run = self.network(name)
                cost = cost_of(model, run.check_windows)
                ours = cost.instructions, cost.ram, cost.flash
                if np.greater(ours, limits).any():
                    self.failures.append(f"model {name} takes {ours}, and its limits are {limits}")
                cells = [
                    (mine, f"{theirs:,} ({theirs / mine:.1f}x)")
                    for mine, theirs in zip(ours, STANDARD[name], strict=True)
                ]
                yield [name.upper(), *(cell for pair in cells for cell in pair)]

        return table(("Model", "Instructions", "Standard", "RAM, B", "Standard", "Flash, B", "Standard"), rows())

    def profile(self) -> str:
        def rows() -> Iterator[list[object]]:
            for name in LIMITS:
                model, run = self.network(name)
                with tempfile.TemporaryDirectory() as folder:
                    layers = bench(
                        write_export(model, Path(folder, "export"), run.check_windows[:1]), M4, profile=True
                    ).profile
                instructions: Counter[str] = Counter()
                macs: Counter[str] = Counter()
                for layer in layers or ():
                    instructions[layer.kernel] += layer.instructions
                    macs[layer.kernel] += layer.macs
                for kernel, count in instructions.most_common(4):
                    each = f"{count / macs[kernel]:.2f}" if macs[kernel] else ""
                    yield [name.upper(), f"`{kernel}`", f"{count / instructions.total():.0%}", each]

        return table(("Model", "Kernel", "Share", "Instructions a MAC"), rows())

    def cores(self) -> str:
        from peers import NETWORKS, network

        default, (b, run) = self.run("collar"), self.network("b")
        models = {"Default": (default.int8_model, default.check_windows), "B": (b, run.check_windows)}
        models |= {title: network(key, self.runs / "keras")[1:] for key, title in NETWORKS.items()}
        counts = {
            (core, title): [cost_of(*model, kernels, core).instructions for kernels in ("tuned", "cmsis-nn")]
            for core, target in TARGETS.items()
            for title, model in models.items()
            if target.cpu
        }
        for (core, title), (tuned, layered) in counts.items():
            if tuned > layered:
                self.failures.append(f"{title} is slower tuned than with CMSIS-NN on {core}")
        for core, ratio in DEFAULT_RATIOS.items():
            if counts[core, "Default"][0] > ratio * counts["cortex-m4", "Default"][0]:
                self.failures.append(f"the default model takes over {ratio} times the M4's instructions on {core}")
        cells = {key: f"{ours:,} / {theirs:,} ({ours / theirs:.2f})" for key, (ours, theirs) in counts.items()}
        cores = dict.fromkeys(core for core, _ in counts)
        return table(("Core", *models), ([f"`{core}`", *(cells[core, title] for title in models)] for core in cores))

    def models(self) -> str:
        runs = {name: self.run(name) for name in RECIPES}
        rows = ([name, *astuple(cost_of(run.int8_model, run.check_windows))] for name, run in runs.items())
        return table(("Model", *COSTS), rows)

    def shapes(self) -> str:
        def rows() -> Iterator[list[object]]:
            for name in "collar", "b":
                for windowing in OTHER_WINDOWS:
                    model, run = self.network(name, windowing)
                    window = f"{model.shape.steps} x {len(model.shape.channels)}, {model.shape.rate_hz:g} Hz"
                    yield [name, window, *astuple(cost_of(model, run.check_windows))]

        return table(("Model", "Window", *COSTS), rows())

    def peers(self) -> str:
        from peers import peers_table

        return peers_table(self.runs / "keras", self.failures)

    def trees(self) -> str:
        from trees import trees_table

        return trees_table(self.failures)

    def features(self) -> str:
        from features import features_table

        return features_table(self.failures)

    def commands(self) -> str:
        from commands import commands_table

        return commands_table(self.run("b").folder, self.failures)

    def herds(self) -> str:
        from herds import herds_table

        return herds_table()

    def pc(self) -> str:
        import torch
        from formats import onnx_milliseconds

        from aar_train.models import attention, multiscale, transformer
        from aar_train.splits import make_folds
        from aar_train.task import Task

        def rows() -> Iterator[list[object]]:
            windows = self.windows(PAPER_WINDOW)
            fold, window = make_folds(windows, "holdout", 0)[0], torch.tensor(windows.samples[:1]).float()
            for name, define in {
                "a": None,
                "b": attention.define,
                "d": transformer.define,
                "e": multiscale.define_supervised,
            }.items():
                run, eager = self.run(name), ""
                if define:
                    network = define(Task(windows, fold, Settings(name))).network.eval()
                    eager = f"{np.median(timeit.repeat(partial(network, window), repeat=60, number=1)[10:]) * 1e3:.2f}"
                times = (onnx_milliseconds(model, run.check_windows) for model in (run.float_model, run.int8_model))
                yield [name.upper(), eager, *(f"{time:.2f}" for time in times)]

        for name in "abde":
            self.run(name)
        torch.set_num_threads(1)
        with torch.no_grad():
            return table(("Model", "torch, ms", "onnxruntime float, ms", "onnxruntime int8, ms"), list(rows()))


def main() -> None:
    sections = re.findall(r"<!-- (\w+) -->", PAGE.read_text(encoding="utf-8"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"some of {', '.join(sections)}")
    parser.add_argument("--runs", type=Path, default=Path("runs/speed"))
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(sections):
        parser.error(f"there is no section {min(unknown)!r}; choose from {', '.join(sections)}")
    benchmarks = Benchmarks(arguments.runs)
    for name in arguments.sections or sections:
        section: Callable[[], str] = getattr(benchmarks, name)
        print(measured := section(), flush=True)
        before, start, rest = PAGE.read_text(encoding="utf-8").partition(f"<!-- {name} -->\n")
        PAGE.write_text(f"{before}{start}{measured}\n{rest[rest.index('<!-- /') :]}", encoding="utf-8")
    sys.exit("\n".join(benchmarks.failures) or 0)


if __name__ == "__main__":
    main()
