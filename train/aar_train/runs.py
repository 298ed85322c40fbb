"""A trained run on disk: plain files, with everything that export and bench need and no recordings."""

import hashlib
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from pydantic import BaseModel

from aar.arrays import Array
from aar.errors import StoreError
from aar.graph.model import Model
from aar.io.files import atomic_folder, locked_folder
from aar.training_data import TrainingData

FORMAT = 1
PREDICTIONS, REPORT = "predictions.csv", "report.html"  # in a run that was scored on whole recordings

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.+-]{0,63}")


class RunDescription(BaseModel):
    """run.json."""

    format: int = FORMAT
    model: str
    float_hash: str
    int8_hash: str
    held_out: bool
    synthetic: bool
    settings: dict[str, Any]
    source: dict[str, Any] = {}  # where the windows came from
    animals: list[str] | None = None  # that it learned from, in lower case; None where nobody knows
    training_data: TrainingData | None = None  # what it was like; None in runs that did not record it
    scores: dict[str, Any]
    parameters: int = 0
    validation_losses: list[float] = []


@dataclass(frozen=True)
class KeptWindows:
    """windows.safetensors. Windows are int16 [n, steps, channels]; labels are as in `Windows`."""

    check_windows: Array
    check_labels: Array
    validation_windows: Array
    validation_labels: Array
    calibration_windows: Array


@dataclass(frozen=True)
class Run(KeptWindows):
    """A run's folder, read whole."""

    folder: Path
    description: RunDescription
    float_model: Model
    int8_model: Model

    @property
    def held_out(self) -> bool:
        """Whether the check windows are from animals that training never saw."""
        return self.description.held_out

    @property
    def synthetic(self) -> bool:
        return self.description.synthetic


def run_folder(runs: Path, name: str) -> Path:
    """Where the run `name` lies."""
    if not _NAME.fullmatch(name):
        raise StoreError(
            f"{name!r} cannot name a run: use up to 64 letters, digits and _ . + -, starting with a letter or digit"
        )
    return runs / name


def check_free(runs: Path, name: str, force: bool) -> None:
    """Refuse to replace a run unasked, or ever to replace something that is not a run."""
    folder = run_folder(runs, name)
    with locked_folder(folder):
        if (folder / "run.json").is_file() or (folder / "windows.safetensors").is_file():  # one may have been lost
            if not force:
                raise StoreError(f"{folder} already holds a run; add --force to replace it, or choose another --name")
        elif folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise StoreError(f"{folder} exists and is not a run; move it, or choose another --name")


def save_run(run: Run, files: Mapping[str, str | Callable[[Path], None]], force: bool = False) -> None:
    """Write `run` to its folder, all or nothing, with further `files`: their text, or what writes them."""
    with locked_folder(run.folder):
        check_free(run.folder.parent, run.folder.name, force)
        with atomic_folder(run.folder) as folder:
            run.float_model.save(folder / "float")
            run.int8_model.save(folder / "int8")
            kept = {field.name: np.ascontiguousarray(getattr(run, field.name)) for field in fields(KeptWindows)}
            kept["seal"] = _seal(kept, run.description)
            (folder / "windows.safetensors").write_bytes(safetensors.numpy.save(kept))
            for name, content in files.items():
                if isinstance(content, str):
                    (folder / name).write_bytes(content.encode())
                else:
                    content(folder / name)
            (folder / "run.json").write_text(run.description.model_dump_json(indent=2), encoding="utf-8")


def open_run(runs: Path, name: str) -> Run:
    """The run `name`."""
    with held_run(runs, name) as run:
        return run


@contextmanager
def held_run(runs: Path, name: str) -> Iterator[Run]:
    """The run `name`, which no other command can replace until the block ends."""
    folder = run_folder(runs, name)
    missing = StoreError(f"there is no run named {name!r} in {runs}; make one with aar-train")
    if not runs.is_dir() or not (folder.exists() or any(runs.glob(f".{name}.*"))):
        raise missing  # before a lock file is made for a mistyped name
    with locked_folder(folder):
        if not folder.is_dir():
            raise missing
        description = _read_description(folder / "run.json")
        float_model = Model.load(folder / "float", description.float_hash)
        int8_model = Model.load(folder / "int8", description.int8_hash)
        kept = _read_windows(folder / "windows.safetensors", description)
        yield Run(**vars(kept), folder=folder, description=description, float_model=float_model, int8_model=int8_model)


class _Version(BaseModel):
    format: int


def _read_description(path: Path) -> RunDescription:
    try:
        text = path.read_bytes()
        if (version := _Version.model_validate_json(text).format) > FORMAT:
            raise StoreError(f"{path} has format {version}; upgrade aar-edge to open it")
        return RunDescription.model_validate_json(text)
    except (OSError, ValueError) as error:
        raise StoreError(f"{path} is missing or damaged; train the run again") from error


def _read_windows(path: Path, description: RunDescription) -> KeptWindows:
    try:
        arrays = safetensors.numpy.load(path.read_bytes())
        seal = arrays.pop("seal", None)
        kept = KeptWindows(**arrays)
    except (OSError, TypeError, safetensors.SafetensorError) as error:
        raise StoreError(f"{path} is missing or damaged; train the run again") from error
    if seal is not None and not np.array_equal(seal, _seal(arrays, description)):
        raise StoreError(f"{path} is damaged, or from another run; train the run again")
    return kept


def _seal(arrays: Mapping[str, Array], description: RunDescription) -> Array:
    """Ties the windows to their model."""
    digest = hashlib.sha256(description.int8_hash.encode())
    for name in sorted(arrays):
        digest.update(arrays[name].tobytes())
    return np.frombuffer(digest.digest(), np.uint8)
