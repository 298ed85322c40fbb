"""Opens a .keras or .h5 file. TensorFlow runs in a process of its own, as it cannot safely share one with torch."""

import importlib
import importlib.util
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from joblib.externals import loky

from aar.errors import ToolError, missing_extra
from aar_export.imported.original import Original
from aar_export.imported.tflite.reader import read_tflite

_WORKER = f"{__package__}.worker"


@contextmanager
def open_keras(content: bytes, suffix: str) -> Iterator[Original]:
    if not importlib.util.find_spec("tensorflow"):
        raise missing_extra("A Keras model", "tensorflow")
    with tempfile.TemporaryDirectory() as folder, loky.ProcessPoolExecutor(1, initializer=_prepare) as process:
        path = Path(folder, f"model{suffix}")
        path.write_bytes(content)

        def call(function: str, *arguments: Any) -> Any:
            try:
                return process.submit(_in_worker, function, path, *arguments).result()
            except loky.BrokenProcessPool as error:
                raise ToolError("TensorFlow stopped while it read the model; convert it to .tflite yourself") from error

        converted, refused = call("convert")
        original = read_tflite(converted)
        yield replace(original, runtime="Keras", run=lambda inputs: call("predict", inputs), refused=refused)


def _prepare() -> None:
    """TensorFlow prints pages of its own, from C++ too."""
    os.environ |= {"KERAS_BACKEND": "tensorflow", "CUDA_VISIBLE_DEVICES": "-1"}
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)


def _in_worker(function: str, *arguments: Any) -> Any:
    return getattr(importlib.import_module(_WORKER), function)(*arguments)
