"""An export on disk: all that firmware and host need."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import safetensors.numpy
from pydantic import BaseModel

from aar.arrays import Array
from aar.errors import StoreError
from aar.graph.model import Model
from aar.io.files import locked_folder
from aar.training_data import TrainingData
from aar_export.c.description import Kernels, Layer, Library

__all__ = ["FORMAT", "Export", "Kernels", "Layer", "Library", "Manifest", "open_export"]

FORMAT = 2  # the C of version 1 has no aar_step


class Manifest(BaseModel):
    """manifest.json."""

    format: int = FORMAT
    model_hash: str
    run_hash: str  # of the run's model that this export was made from
    int8: bool
    synthetic: bool
    held_out: bool  # whether the check windows are from animals that training never saw
    starts_at: Literal["window", "features"]  # the input of model.onnx and model.tflite
    library: Library | None
    agreement: dict[str, float | None]
    macro_f1: dict[str, float | None] = {}  # on the check windows, of the "float" and the "int8" model
    notes: list[str] = []
    training_data: TrainingData | None = None  # what new recordings are compared with


@dataclass(frozen=True)
class Export:
    """An export's folder."""

    folder: Path
    manifest: Manifest
    model: Model

    @property
    def c_folder(self) -> Path:
        return self.folder / "c"

    @property
    def library(self) -> Library:
        if self.manifest.library is None:
            raise StoreError(f"{self.folder} is a float export, with no C; run aar-export again with --int8")
        return self._regenerated[0] if self.manifest.format < FORMAT else self.manifest.library

    def c_files(self) -> dict[str, bytes]:
        """The C library, by place in c/. An older export's is made anew from its model, and its folder left alone."""
        library = self.library
        if self.manifest.format < FORMAT:
            return dict(self._regenerated[1])
        with locked_folder(self.folder):
            paths = sorted(path for path in self.c_folder.rglob("*") if path.is_file())
            files = {path.relative_to(self.c_folder).as_posix(): path.read_bytes() for path in paths}
        named = any(self.model.hash.encode() in text for name, text in files.items() if name.endswith(".h"))
        if not named or not files.keys() >= set(library.sources):
            raise StoreError(f"{self.c_folder} is incomplete or holds another model; run aar-export again")
        return files

    @cached_property
    def _regenerated(self) -> tuple[Library, dict[str, bytes]]:
        from aar_export.c.library import Options, generate

        assert self.manifest.library
        return generate(self.model, Options(self.manifest.library.kernels))

    @cached_property
    def check_windows(self) -> Array:
        """Int16, [n, steps, channels]."""
        path = self.folder / "check.safetensors"
        try:
            return safetensors.numpy.load(path.read_bytes())["windows"]
        except (OSError, safetensors.SafetensorError) as error:
            raise StoreError(f"{path} is missing or damaged ({error}); run aar-export again") from error


def open_export(runs: Path, name: str) -> Export:
    """The export of the run `name`."""
    folder = runs / name / "export"
    again = f"run: aar-export --model {name} --int8"
    if not folder.parent.is_dir():
        raise StoreError(f"there is no run named {name!r} in {runs}")
    with locked_folder(folder):
        if not folder.is_dir():
            raise StoreError(f"the run {name!r} has no export; {again}")
        try:
            manifest = Manifest.model_validate_json((folder / "manifest.json").read_bytes())
        except (OSError, ValueError) as error:
            raise StoreError(f"{folder / 'manifest.json'} is missing or damaged; {again}") from error
        if manifest.format > FORMAT:
            raise StoreError(f"{folder} has format {manifest.format}; upgrade aar-edge to open it")
        model = Model.load(folder / "reference")
    if model.hash != manifest.model_hash:
        raise StoreError(f"the files in {folder} are from different exports; {again}")
    return Export(folder, manifest, model)
