"""Writes model.onnx and model.tflite, runs each in its own runtime, and records how they agree with the reference."""

from functools import partial
from pathlib import Path

import numpy as np

from aar.arrays import Array
from aar.graph.heads.base import memberships
from aar.graph.memory import GruMemory
from aar.graph.model import Model
from aar.scoring.f1 import macro_f1
from aar_export.imported.run import has_float_form
from aar_export.stored import Manifest
from aar_train.runs import Run


def write_formats(model: Model, run: Run, manifest: Manifest, folder: Path) -> None:
    from aar_export.onnx.runner import run_onnx
    from aar_export.onnx.writer import write_onnx

    windows = run.check_windows
    reference = model.run(windows).vectors
    # With no head in the export, vectors are still judged by the label that the run's head gives them.
    judge = model.head or (run.int8_model.head if manifest.int8 else None)

    def judged(vectors: Array | None) -> Array | None:
        return judge.decide(vectors)[1] if judge and vectors is not None else None

    write_onnx(model, folder / "model.onnx")
    onnx = run_onnx(folder / "model.onnx", model, windows)
    labels = judged(reference)
    others = {
        "float": run.float_model.run(windows).labels if manifest.int8 and has_float_form(run) else None,
        "onnx": onnx.labels if model.head else judged(onnx.vectors),
        "tflite": judged(_tflite(model, run, reference, folder)) if manifest.int8 else None,
    }
    manifest.agreement = {
        key: None if labels is None or theirs is None else float(np.mean(theirs == labels))
        for key, theirs in others.items()
    }
    if manifest.int8 and (original := run.description.scores.get("original")):
        manifest.agreement["original"] = original["same"]
    if model.memory:
        _check_memory(model, windows, onnx.scores, manifest, folder)
    if labels is not None and len(run.check_labels):
        predicted = {"float": others["float"], "int8": labels} if manifest.int8 else {"float": labels}
        holds = partial(memberships, classes=len(model.classes), multi_label=model.multi_label)
        truth = holds(run.check_labels)
        manifest.macro_f1 = {
            key: macro_f1(truth, holds(value)) for key, value in predicted.items() if value is not None
        }


def _check_memory(model: Model, windows: Array, onnx: Array | None, manifest: Manifest, folder: Path) -> None:
    """A file's memory is compared too, on the windows as one sequence. The worse agreement counts."""
    from aar_export.tflite.runner import tflite_scores

    assert model.memory
    expected = model.memory.scores(model.memories(model.run(windows), np.arange(len(windows)) == 0))
    in_tflite = isinstance(model.memory, GruMemory) and manifest.agreement["tflite"] is not None
    found = {"onnx": onnx, "tflite": tflite_scores(folder / "model.tflite", model, windows) if in_tflite else None}
    for key, scores in found.items():
        if scores is not None:
            share = float(np.mean(scores[:, -1].argmax(axis=1) == expected[:, -1].argmax(axis=1)))
            manifest.agreement[key] = min(share, manifest.agreement[key] or 0.0)


def _tflite(model: Model, run: Run, reference: Array, folder: Path) -> Array | None:
    """TFLite Micro's vectors, if there is a network and this machine has the interpreter."""
    from aar_export.imported.int8_file import write_int8_file
    from aar_export.tflite.runner import run_tflite
    from aar_export.tflite.writer import write_tflite

    path = folder / "model.tflite"
    if has_float_form(run):
        return run_tflite(path, model, run.check_windows) if write_tflite(model, path) else None
    return None if model.graph.output is model.graph.input else write_int8_file(model, run, reference, path)
