"""Windows on disk: written as they are cut, mapped back into memory, and kept until their inputs change."""

import hashlib
import json
import zipfile
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from aar.arrays import Array
from aar.dataset.sources import Dataset
from aar.io.files import checksum
from aar.sensor import WindowShape
from aar.windows import Windowing, Windows

FORMAT = 2  # raise it whenever the same files would give other windows
SAMPLES = "samples.int16"
_INDEX = "index.npz"  # a zip archive, so it has checksums of its own


def folder_for(data: Path, windowing: Windowing, cache: Path) -> Path:
    """One folder for each dataset and way of cutting it, so that new windows replace stale ones."""
    return cache / f"windows-{_digest([str(data.resolve()), asdict(replace(windowing, balance=None))])[:16]}"


def stamp_of(dataset: Dataset) -> str:
    """Changes when the description or any file does. The change time catches a copy that keeps the old date."""
    stats = [(source.name, source.path.stat()) for source in dataset.files]
    files = [(name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino) for name, stat in stats]
    return _digest([FORMAT, dataset.description.model_dump_json(), files, dataset.passed_over])


def map_samples(folder: Path, windows: int, shape: WindowShape) -> Array:
    return np.asarray(np.memmap(folder / SAMPLES, "<i2", "r", shape=(windows, shape.steps, len(shape.channels))))


def write_index(folder: Path, windows: Windows, stamp: str, remarks: Sequence[str]) -> None:
    facts = {name: getattr(windows, name) for name in ("classes", "animals", "multi_label", "synthetic")}
    facts |= {"stamp": stamp, "checksum": checksum(folder / SAMPLES)}
    facts |= {"shape": asdict(windows.shape), "remarks": remarks}
    arrays = {name: getattr(windows, name) for name in ("labels", "animal", "start")}
    np.savez(folder / _INDEX, facts=json.dumps(facts), **arrays)


def read_cached(folder: Path, stamp: str) -> tuple[Windows, list[str]] | None:
    """The windows and what was said while cutting them, or None if they are missing, stale or damaged."""
    try:
        with np.load(folder / _INDEX) as index:
            facts = json.loads(index["facts"].item())
            labels, animal, start = index["labels"], index["animal"], index["start"]
        if facts["stamp"] != stamp or facts["checksum"] != checksum(folder / SAMPLES):
            return None
        shape = WindowShape(facts["shape"]["rate_hz"], facts["shape"]["steps"], tuple(facts["shape"]["channels"]))
        samples = map_samples(folder, len(labels), shape)
    except (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile):
        return None
    classes, animals = tuple(facts["classes"]), tuple(facts["animals"])
    windows = Windows(shape, samples, classes, labels, animals, animal, start, facts["multi_label"], facts["synthetic"])
    return windows, facts["remarks"]


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()
