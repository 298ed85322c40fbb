"""An export on disk: all that firmware and host need."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, TypeAlias

import safetensors.numpy
from pydantic import BaseModel

from aar.arrays import Array
from aar.errors import StoreError
from aar.graph.model import Model
from aar.hardware.targets import DEFAULT_CORE
from aar.io.files import locked_folder

FORMAT = 1

Kernels: TypeAlias = Literal["tuned", "cmsis-nn"]


class Layer(BaseModel):
    """One kernel call of the C library. Its index is what AAR_PROFILE reports."""

    name: str
    kernel: str
    macs: int


class Library(BaseModel):
    """The C library in `c/`."""

    kernels: Kernels
    core: str = DEFAULT_CORE  # that the kernels were chosen for
    sources: list[str]  # relative to c/
    include_dirs: list[str]  # relative to c/
    compile_flags: list[str]
    layers: list[Layer]
    arena_bytes: int
    constant_bytes: int
    flash_bytes: int  # with an allowance for code; only a compiler knows the true size
    ram_bytes: int  # with an allowance for the stack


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
        return self.manifest.library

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
