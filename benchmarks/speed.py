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
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from costs import M4, M7, costs, table

from aar.dataset import load_windows
from aar.graph.model import Model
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
PAPER_WINDOW = Windowing(10, 25)
OTHER_WINDOWS = [
    Windowing(2, 5, ACCELEROMETER),
    Windowing(3.7, 10),
    Windowing(7, 50, ACCELEROMETER),
    Windowing(30, 100),
]
# Instructions, RAM and flash: our limits, and TFLite Micro with CMSIS-NN as the page describes it.
TARGETS = {"b": (2_522_000, 8 * KB, 64 * KB), "d": (17_500_000, 40 * KB, 90 * KB), "e": (5_087_500, 12 * KB, 100 * KB)}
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
            for name, limits in TARGETS.items():
                model, run = self.network(name)
                (cost,) = costs(model, run.check_windows, "tuned")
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
            for name in TARGETS:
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

    def models(self) -> str:
        rows = [[name, *self._both(run.int8_model, run, (M4, M7))] for name in RECIPES if (run := self.run(name))]
        columns = "M4 instructions", "M4 cycles (est.)", "Flash, B", "RAM, B", "M7 instructions"
        return table(("Model", *columns), rows)

    def shapes(self) -> str:
        def rows() -> Iterator[list[object]]:
            for windowing in OTHER_WINDOWS:
                # Attention over 3,000 steps takes hours to train on a CPU.
                for name in "be" if windowing.seconds == 30 else "bde":
                    model, run = self.network(name, windowing)
                    shape = model.shape
                    window = f"{shape.steps} x {len(shape.channels)}, {shape.rate_hz:g} Hz"
                    yield [name.upper(), window, *self._both(model, run, (M4,))]

        return table(("Model", "Window", "Instructions", "Cycles (est.)", "Flash, B", "RAM, B"), rows())

    def _both(self, model: Model, run: Run, boards: tuple[str, ...]) -> list[str]:
        tuned, layered = (costs(model, run.check_windows, kernels, boards) for kernels in ("tuned", "cmsis-nn"))
        if any(a.instructions > b.instructions or a.cycles > b.cycles for a, b in zip(tuned, layered, strict=True)):
            self.failures.append(f"{run.folder.name} is slower tuned than with CMSIS-NN")
        ours, theirs = ([*vars(m4).values(), *(m7.instructions for m7 in rest)] for m4, *rest in (tuned, layered))
        return [f"{a:,}" + f" / {b:,}" * (a != b) for a, b in zip(ours, theirs, strict=True)]

    def peers(self) -> str:
        from peers import peers_table

        return peers_table(self.failures)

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
