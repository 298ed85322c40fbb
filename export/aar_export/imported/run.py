"""Stores a model that was made elsewhere as a run, which export and bench then treat like any other."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from aar.errors import ModelError, StoreError
from aar.graph.core import Graph, Input, Node, Tensor
from aar.graph.heads import Head, Largest, Trees
from aar.graph.model import Model
from aar.sensor import WindowShape
from aar_export.imported.inputs import Inputs, random_inputs, random_vectors, read_inputs
from aar_train.runs import Run, RunDescription, open_run, run_folder, save_run

MAX_BYTES = 64 << 20
TFLITE_FILE = "imported.tflite"
_MAX_CLASSES = 500


@dataclass(frozen=True)
class _Read:
    graph: Graph
    head: Head | None
    classes: int
    files: dict[str, bytes]
    notes: list[str]


def import_model(
    path: Path, runs: Path, name: str, labels: tuple[str, ...] = (), inputs: Inputs | None = None, force: bool = False
) -> Run:
    """Store the int8 .tflite or LightGBM text model at `path` as the run `name`. Without `inputs` they are random."""
    read = _read(path)
    if "" in labels or len(set(labels)) < len(labels):
        raise ModelError("each label must have a name of its own")
    if labels and len(labels) != read.classes:
        gives = f"tells {read.classes} classes apart" if read.classes else "gives no row of class scores"
        raise ModelError(f"{path} {gives}, and {len(labels)} labels were given")
    window = read.graph.input.tensor
    shape = WindowShape(0.0, window.rows, tuple(f"x{i}" for i in range(window.channels)))
    model = Model(shape, labels or tuple(map(str, range(read.classes))), read.graph, read.head)
    if inputs:
        windows = read_inputs(inputs, read.graph)
    else:
        windows = random_vectors(read.head) if isinstance(read.head, Trees) else random_inputs(window)
    description = RunDescription(
        model="imported",
        float_hash=model.hash,
        int8_hash=model.hash,
        held_out=False,
        synthetic=inputs is None,
        settings={"from": path.name},
        scores={"notes": read.notes},
    )
    no_labels = np.empty(0, np.int32)
    run = Run(
        windows, no_labels, windows[:0], no_labels, windows[:0], run_folder(runs, name), description, model, model
    )
    if force or not _is_stored(run):
        save_run(run, read.files, force)
    return run


def imported_tflite(run: Run) -> bytes:
    """The file that the run's graph was read from."""
    path = run.folder / TFLITE_FILE
    try:
        content = path.read_bytes()
        if replace(run.int8_model, graph=_tflite(content).graph).hash != run.int8_model.hash:
            raise ModelError("it is another model")
    except (OSError, ModelError) as error:
        raise StoreError(f"{path} is missing or damaged; import the model again, with --force") from error
    return content


def _is_stored(run: Run) -> bool:
    """Importing the same file again needs no --force, and leaves the last export where it is."""
    try:
        stored = open_run(run.folder.parent, run.folder.name)
    except StoreError:
        return False
    return stored.description == run.description and stored.check_windows.tobytes() == run.check_windows.tobytes()


def _read(path: Path) -> _Read:
    if path.stat().st_size > MAX_BYTES:
        raise ModelError(f"{path} is larger than {MAX_BYTES >> 20} MB, which is far more than a microcontroller holds")
    content = path.read_bytes()
    try:
        if content[4:8] == b"TFL3":
            return _tflite(content)
        text = content.decode("utf-8-sig", errors="replace")
        if text.split(maxsplit=1)[:1] == ["tree"]:
            return _lightgbm(text)
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from error
    raise ModelError(
        f"{path} is neither a .tflite file nor a LightGBM text model (Booster.save_model). "
        "Pickles are never opened, and a Keras model must go through TensorFlow's converter first"
    )


def _tflite(content: bytes) -> _Read:
    from aar_export.imported import flatbuffer
    from aar_export.imported.legalise import legalise
    from aar_export.imported.tflite import read_tflite

    with flatbuffer.refusing_damage():
        legal, faults = legalise(content)
        graph = read_tflite(legal)
    last = flatbuffer.read(legal).output.shape
    classifies = 1 < graph.output.tensor.size == last[-1] <= _MAX_CLASSES
    notes = [f"TFLite Micro miscomputes this file's {what}, so model.tflite has another spelling." for what in faults]
    return _Read(graph, Largest() if classifies else None, last[-1] * classifies, {TFLITE_FILE: legal}, notes)


def _lightgbm(text: str) -> _Read:
    import lightgbm

    from aar_train.heads.lightgbm_model import from_lightgbm

    lines = text.splitlines()
    if "end of trees" not in lines:
        raise ModelError("the file is cut short")
    stated = [len(line.split()) for line in lines if line.startswith("tree_sizes=")]
    # With the trees' sizes in bytes, LightGBM parses in threads, where any fault in the file ends the process.
    text = "\n".join(line for line in lines[: lines.index("end of trees") + 1] if not line.startswith("tree_sizes="))
    try:
        booster = lightgbm.Booster(model_str=text + "\n")
    except lightgbm.basic.LightGBMError as error:
        raise ModelError(f"LightGBM cannot read it: {str(error).strip()}") from error
    if any(count > max(booster.num_trees(), 1) for count in stated):
        raise ModelError(f"the file lists {stated[0]} trees, and holds {booster.num_trees()}")
    trees = from_lightgbm(booster, text)
    graph = Graph(Node(Input(), (), Tensor(1, trees.length), "window"))
    return _Read(graph, trees, trees.score_count, {"lightgbm.txt": text.encode()}, [])
