"""model_tflite.c and model_tflite.h: the flatbuffer for firmware that has no file system."""

from pathlib import Path

import jinja2

from aar.graph.memory import GruMemory
from aar.graph.model import Model
from aar.io.files import atomic_file
from aar_export.network import Network
from aar_export.tflite.arena import measure_arena
from aar_export.tflite.builder import ALIGNMENT

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)


def write_c_array(model: Model, flatbuffer: bytes, operators: list[str], folder: Path) -> None:
    """`operators` are the schema's names of the builtin operators that `flatbuffer` uses."""
    facts = {
        "hash": model.hash,
        "inputs": Network.of(model.graph).inputs,
        "vector": model.graph.output.tensor,
        "memory": model.memory if isinstance(model.memory, GruMemory) else None,
        "classes": len(model.classes),
        "flatbuffer": flatbuffer,
        "alignment": ALIGNMENT,
        "arena_bytes": measure_arena(flatbuffer),
        "methods": sorted(map(_resolver_method, operators)),
    }
    for name in ("model_tflite.h", "model_tflite.c"):
        with atomic_file(folder / name) as scratch:
            scratch.write_text(_TEMPLATES.get_template(f"{name}.j2").render(facts), encoding="ascii")


def _resolver_method(operator: str) -> str:
    """MicroMutableOpResolver adds MAX_POOL_2D with AddMaxPool2D."""
    return "Add" + operator.title().replace("_", "").replace("Matmul", "MatMul")
