"""Stores a model that was made elsewhere as a run, which export and bench then treat like any other."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from aar.arrays import Array
from aar.errors import ModelError, StoreError
from aar.graph.core import Graph, Input, Node, Tensor
from aar.graph.heads import Largest
from aar.graph.model import Model
from aar.sensor import WindowShape
from aar_export.imported import files
from aar_export.imported.inputs import Inputs, random_inputs, random_vectors, read_counts, read_inputs
from aar_export.imported.original import Original
from aar_export.imported.quantising import quantised
from aar_export.imported.statement import Statement
from aar_export.imported.translation import translate
from aar_train.runs import Run, RunDescription, open_run, run_folder, save_run

IMPORTED = "imported"
TFLITE_FILE = "imported.tflite"


@dataclass(frozen=True)
class _Read:
    float_model: Model
    int8_model: Model
    check_windows: Array
    files: dict[str, str | Callable[[Path], Any]] = field(default_factory=dict)
    scores: dict[str, Any] = field(default_factory=dict)


def import_model(
    path: Path,
    runs: Path,
    name: str,
    labels: tuple[str, ...] = (),
    inputs: Inputs | None = None,
    force: bool = False,
    statement: Statement | None = None,
) -> Run:
    """Store the model at `path` as the run `name`. One that is quantised already may do without `inputs`."""
    if "" in labels or len(set(labels)) < len(labels):
        raise ModelError("each label must have a name of its own")
    folder = run_folder(runs, name)
    try:
        content = files.read_file(path)
        if files.as_text(content[:64]).split(maxsplit=1)[:1] == ["tree"]:
            read = _trees(files.as_text(content), labels, inputs, statement)
        else:
            with files.open_network(path, content) as original:
                read = _network(original, labels, inputs, statement)
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from error
    description = RunDescription(
        model=IMPORTED,
        float_hash=read.float_model.hash,
        int8_hash=read.int8_model.hash,
        held_out=False,
        synthetic=inputs is None,
        settings={"from": path.name} | ({"input": asdict(statement)} if statement else {}),
        scores={"notes": []} | read.scores,
    )
    windows, no_labels = read.check_windows, np.empty(0, np.int32)
    none = windows[:0]
    run = Run(windows, no_labels, none, no_labels, none, folder, description, read.float_model, read.int8_model)
    if force or not _is_stored(run):
        save_run(run, read.files, force)
    return run


def has_float_form(run: Run) -> bool:
    """False only for a model that was quantised already when it was imported."""
    return run.description.model != IMPORTED or run.description.float_hash != run.description.int8_hash


def _is_stored(run: Run) -> bool:
    """Importing the same file again needs no --force, and leaves the last export where it is."""
    try:
        stored = open_run(run.folder.parent, run.folder.name)
    except StoreError:
        return False
    alike = stored.description.model_dump_json() == run.description.model_dump_json()
    return alike and stored.check_windows.tobytes() == run.check_windows.tobytes()


def _own_shape(window: Tensor) -> WindowShape:
    return WindowShape(0.0, window.rows, tuple(f"x{i}" for i in range(window.channels)))


def _network(original: Original, labels: tuple[str, ...], inputs: Inputs | None, statement: Statement | None) -> _Read:
    graph, classes = translate(original, statement, len(labels), has_data=inputs is not None)
    shape = statement.window_shape(original.shape) if statement else _own_shape(graph.input.tensor)
    model = Model(shape, labels or tuple(map(str, range(classes))), graph, Largest() if classes else None)
    if inputs is None:
        windows = random_inputs(graph.input.tensor)
    else:
        windows = read_counts(inputs.data, statement, original) if statement else read_inputs(inputs, graph)
    if content := original.int8_file:
        return _Read(
            model, model, windows, {TFLITE_FILE: lambda path: path.write_bytes(content)}, {"notes": original.notes}
        )
    result = quantised(model, windows, original, statement)
    scores = {"notes": original.notes + result.notes, "original": {"same": result.agreement}}
    return _Read(model, replace(model, graph=result.graph), result.check_windows, scores=scores)


def _trees(text: str, labels: tuple[str, ...], inputs: Inputs | None, statement: Statement | None) -> _Read:
    from aar_export.imported.lightgbm import read_lightgbm

    trees, text = read_lightgbm(text)
    if statement:
        raise ModelError("a LightGBM model reads your own features, so its input cannot be stated as sensor channels")
    if labels and len(labels) != trees.score_count:
        raise ModelError(f"it tells {trees.score_count} classes apart, and {len(labels)} labels were given")
    graph = Graph(Node(Input(), (), Tensor(1, trees.length), "window"))
    model = Model(_own_shape(graph.input.tensor), labels or tuple(map(str, range(trees.score_count))), graph, trees)
    windows = read_inputs(inputs, graph) if inputs else random_vectors(trees)
    return _Read(model, model, windows, {"lightgbm.txt": text})
