"""Tells a model file's format by its contents, and opens it with that format's reader."""

import codecs
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from aar.errors import ModelError
from aar_export.imported import c_array
from aar_export.imported.original import MAX_BYTES, Original

_HDF5, _ZIP = b"\x89HDF\r\n\x1a\n", b"PK\3\4"


def read_file(path: Path) -> bytes:
    if path.is_dir():
        raise ModelError("it is a folder; save a Keras model as one .keras file, or convert it to .tflite")
    if path.stat().st_size > MAX_BYTES:
        raise ModelError(f"it is larger than {MAX_BYTES >> 20} MB, which is far more than a microcontroller holds")
    return path.read_bytes()


def as_text(content: bytes) -> str:
    """PowerShell's `xxd -i model.tflite > model.h` writes UTF-16."""
    return content.decode("utf-16" if content.startswith(codecs.BOM_UTF16_LE) else "utf-8-sig", errors="replace")


@contextmanager
def open_network(path: Path, content: bytes) -> Iterator[Original]:
    """The readers are imported only when they are needed, because each loads a large library."""
    if content[4:8] == c_array.IDENTIFIER or path.suffix.lower() in c_array.SUFFIXES:
        from aar_export.imported.tflite.reader import read_tflite

        yield read_tflite(content if content[4:8] == c_array.IDENTIFIER else c_array.tflite_in(as_text(content)))
    elif content.startswith(_HDF5) or (content.startswith(_ZIP) and b"config.json" in content):
        from aar_export.imported.keras.reader import open_keras

        with open_keras(content, ".h5" if content.startswith(_HDF5) else ".keras") as original:
            yield original
    elif path.suffix.lower() == ".onnx":
        from aar_export.imported.onnx.reader import read_onnx

        yield read_onnx(content, path.parent)
    else:
        raise ModelError(
            "it is not a .tflite, .keras, .h5 or .onnx file, a C array or a LightGBM text model (Booster.save_model). "
            "Pickles, such as torch's .pt files, are never opened: export those to ONNX"
        )
