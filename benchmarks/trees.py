"""Tree ensembles on the emulated Cortex-M4: our tables beside m2cgen's and emlearn's C. The vectors are synthetic.

Figures are for the head alone, with its code and its binning: the same model without a head is subtracted.
"""

import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from costs import M4, table

from aar.arrays import Array
from aar.graph import build, ops
from aar.graph.core import DType, Graph, Node, Tensor
from aar.graph.heads import Trees
from aar.graph.heads.pruning import first_rounds
from aar.graph.model import Model
from aar.sensor import WindowShape
from aar_export.c.library import Options, generate, save
from aar_export.export import write_export
from aar_export.stored import Export
from aar_firmware.build import build as build_firmware
from aar_host.bench import answers
from aar_host.cycles.trace import Tracer
from aar_train.heads.fit import HeadKind, fit_head
from aar_train.heads.forest import grow_forest
from aar_train.heads.task import Examples, HeadTask

with np.errstate():  # importing emlearn makes NumPy raise on every floating-point event
    import emlearn

TARGET_BYTES, TARGET_INSTRUCTIONS = 315, 110  # a tree
CLASSES = ("eating", "other", "rumination")
CHECKED, TRACED = 100, 8  # windows

_EMLEARN_MAIN = """
#include "aar_model.h"
int32_t aar_run(const int16_t window[AAR_STEPS * AAR_CHANNELS], aar_answer *answer) {
    (void)answer;
    return forest_predict(window, AAR_STEPS);
}
"""


@dataclass(frozen=True)
class Row:
    model: str
    route: str
    trees: Trees
    costs: Array  # for a tree: bytes, instructions, cycles, and the last two when only the label is wanted

    def cells(self) -> list[object]:
        count = len(self.trees.roots)
        sizes = (count, self.trees.is_leaf.sum() / count, self.costs[0] * count / 1024, *self.costs)
        return [self.model, self.route, *(round(float(size)) for size in sizes)]


class Problem:
    """Three classes that overlap, in 16 hidden dimensions that every feature mixes. A window is the vector itself."""

    def __init__(self, length: int, dtype: DType, examples: int) -> None:
        random = np.random.default_rng(0)
        labels = random.integers(len(CLASSES), size=examples + CHECKED)
        centres = random.normal(0, 0.7, (len(CLASSES), 4, 16))
        hidden = centres[labels, random.integers(4, size=len(labels))] + random.normal(size=(len(labels), 16))
        features = hidden @ random.normal(0, 0.25, (16, length)) + random.normal(0, 0.3, (len(labels), length))
        counts = np.clip(features * 32, -128, 127) if dtype == "int8" else features * 2048
        windows = counts.astype(np.int16)[..., None]
        vector = Node(ops.Convert.plain(1), (build.window(length, 1),), Tensor(length, 1, dtype), "vector")
        self.headless = Model(WindowShape(1, length, ("ax",)), CLASSES, Graph(vector), None)
        self.train = Examples(self.headless.graph.run(windows[CHECKED:]), labels[CHECKED:])
        self.no_validation = Examples(self.train.vectors[:0], labels[:0])
        self.windows = windows[:CHECKED]

    def fit(self, kind: HeadKind) -> Trees:
        """With no early stop, so boosting runs all its rounds."""
        head = fit_head(kind, self.train, self.no_validation, len(CLASSES)).head
        assert isinstance(head, Trees)
        return head

    def measure(self, name: str, trees: Trees, options: Options) -> Row:
        model = replace(self.headless, head=trees)
        with tempfile.TemporaryDirectory() as folder:
            export = self._export(model, Path(folder, "whole"), options)
            found, expected = answers(export, M4, self.windows), model.run(self.windows)
            if not (np.array_equal(found.scores, expected.scores) and np.array_equal(found.labels, expected.labels)):
                sys.exit(f"{name}: the device differs from the reference")
            costs = self._costs(export) - self._costs(self._export(self.headless, Path(folder, "bare"), options))
        return Row(name, options.trees, trees, costs / len(trees.roots))

    def measure_emlearn(self, name: str, trees: Trees) -> Iterator[Row]:
        """The same forest, reading the window's int16 values, with emlearn's default of one vote a tree."""
        forest = grow_forest(HeadTask(self.train, self.no_validation, len(CLASSES), multi_label=False, seed=42))
        headers = {path.name: path.read_bytes() for path in Path(emlearn.includedir).glob("*.h")}
        for method in ("loadable", "inline"):
            code = emlearn.convert(forest, method=method).save(name="forest") + _EMLEARN_MAIN
            with tempfile.TemporaryDirectory() as folder:
                export = self._export(self.headless, Path(folder, "export"), Options())
                save(headers | {"aar_model.c": code.encode()}, export.c_folder)
                yield Row(name, f"emlearn, {method}", trees, self._costs(export) / len(trees.roots))

    def _export(self, model: Model, folder: Path, options: Options) -> Export:
        export = write_export(model, folder, self.windows)
        library, contents = generate(model, options)
        save(contents, export.c_folder)
        return replace(export, manifest=export.manifest.model_copy(update={"library": library}))

    def _costs(self, export: Export) -> Array:
        firmware = build_firmware(export, M4)
        tracer = Tracer(firmware.model_image, firmware.board)
        calls = [tracer.cost(window, label_only) for window in self.windows[:TRACED] for label_only in (False, True)]
        counts = np.reshape([(call.instructions, call.cycles or 0) for call in calls], (TRACED, 4))
        return np.array([firmware.model_image.flash_bytes, *counts.mean(axis=0)])


def rows() -> Iterator[Row]:
    tables, m2cgen = Options(), Options(trees="m2cgen")
    learned, name = Problem(24, "int8", 20_000), "LightGBM, 24 int8"
    trees = learned.fit("lightgbm")
    yield learned.measure(name, trees, tables)
    for options in tables, m2cgen:
        yield learned.measure(name, first_rounds(trees, 100), options)
    handcrafted, name = Problem(250, "float32", 20_000), "LightGBM, 250 float"
    trees = handcrafted.fit("lightgbm")
    for rounds in 500, 100:
        yield handcrafted.measure(name, first_rounds(trees, rounds), tables)
    few, name = Problem(24, "int8", 1500), "Forest, 24 int8"
    trees = few.fit("forest")
    for options in tables, m2cgen:
        yield few.measure(name, trees, options)
    yield from few.measure_emlearn(name, trees)


def trees_table(failures: list[str]) -> str:
    measured = list(rows())
    for row in measured:
        if row.route == "tables" and row.model.startswith("LightGBM"):
            # A float32 threshold takes 4 bytes more, so only int8 features have a target for size.
            too_large = row.costs[0] > TARGET_BYTES and row.model.endswith("int8")
            if too_large or row.costs[1] > TARGET_INSTRUCTIONS:
                failures.append(
                    f"{row.model}: a tree is over {TARGET_BYTES} bytes or {TARGET_INSTRUCTIONS} instructions"
                )
    each = "Bytes a tree", "Instructions a tree", "Cycles a tree", "Label only: instructions", "Label only: cycles"
    return table(("Model", "Route", "Trees", "Mean leaves", "Flash, KB", *each), (row.cells() for row in measured))
