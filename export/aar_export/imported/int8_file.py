"""The export of an imported int8 model carries the file itself as model.tflite, and must give that file's bytes."""

from dataclasses import replace
from pathlib import Path

from aar.arrays import Array
from aar.errors import ModelError, StoreError
from aar.graph.core import Graph
from aar.graph.model import Model
from aar_export.imported.run import TFLITE_FILE
from aar_export.imported.statement import Statement
from aar_export.imported.tflite import flatbuffer
from aar_export.imported.tflite.reader import read_tflite
from aar_export.imported.tflite.runtimes import in_tflite_micro
from aar_export.imported.translation import translate
from aar_export.tflite.c_array import write_c_array
from aar_train.runs import Run


def write_int8_file(model: Model, run: Run, reference: Array, path: Path) -> Array | None:
    """Returns TFLite Micro's vectors for the check windows, where this machine has the interpreter."""
    stored, windows = run.folder / TFLITE_FILE, run.check_windows
    try:
        content = stored.read_bytes()
        original = read_tflite(content)
        graph, _ = translate(original, None)
        if stated := run.description.settings.get("input"):
            x = Statement(**stated).input(original.shape, original.input_format)
            windows = Graph(x.matrix(1)).run(windows)
        windows = windows.reshape(len(windows), original.input.rows, original.input.channels)
        if graph.run(windows).tobytes() != reference.tobytes():
            raise ModelError("it is another model")
    except (OSError, ValueError, ModelError) as error:
        raise StoreError(f"{stored} is missing or damaged; import the model again, with --force") from error
    path.write_bytes(content)
    operators = list({operator.kind for operator in flatbuffer.read(content).operators})
    write_c_array(replace(model, graph=graph) if stated else model, content, operators, path.parent)
    vectors = in_tflite_micro(content, windows)
    if vectors is not None and (differing := (vectors != reference).any(axis=1).sum()):
        raise ModelError(f"the imported model differs from TFLite Micro on {differing} of {len(vectors)} windows")
    return vectors
