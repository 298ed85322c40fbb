"""Windows on disk: written as they are cut, mapped back into memory, and kept until their inputs change.

Windows (the system) cannot rename or delete a file that some process has mapped. So each version gets a folder with a
new name, its index is written last, and older folders are removed where that is possible.
"""

import hashlib
import json
import shutil
import uuid
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial, reduce
from pathlib import Path
from typing import Any

import numpy as np

from aar.arrays import Array
from aar.clocks import Clock
from aar.dataset.sources import Dataset, Source
from aar.errors import StoreError
from aar.io.files import atomic_file, locked_folder
from aar.sensor import WindowShape
from aar.windows import Timeline, Windowing, Windows

FORMAT = 4  # raise it whenever the same files would give other windows
SAMPLES, TIMELINE_SAMPLES, TIMELINE_LABELS = "samples.int16", "timeline.int16", "timeline-labels.int32"
_INDEX = "index.npz"  # a zip archive, so it has checksums of its own
_FACTS = ("classes", "animals", "multi_label", "synthetic", "recorded_hz")
_ARRAYS = ("labels", "animal", "start")
_TIMELINE_FACTS = ("classes", "animals", "files")
_TIMELINE_ARRAYS = (
    *("animal", "starts", "file", "time", "seconds", "labelled"),
    *("uncovered", "uncovered_labelled", "true_bouts"),
)

Remarks = list[str]  # what was said while cutting


def cached(
    dataset: Dataset, windowing: Windowing, cache: Path, cut: Callable[[Path], tuple[Windows, Remarks]]
) -> tuple[Windows, Remarks]:
    """The windows in `cache`, if they are fresh and whole. Or else `cut` writes their samples to a new folder."""
    stamp = _stamp(dataset)
    place = stamp if dataset.path is None else str(dataset.path.resolve())
    name = f"windows-{_digest([place, asdict(replace(windowing, balance=None))])[:16]}"
    with locked_folder(cache / name):
        older = [cache / path.name for path in cache.glob(f"{name}*")]
        if found := next(filter(None, (_read(folder, stamp) for folder in older)), None):
            return found
        (folder := cache / f"{name}-{uuid.uuid4().hex[:8]}").mkdir()
        try:
            _write_index(folder, *cut(folder), stamp)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        for stale in older:
            shutil.rmtree(stale, ignore_errors=True)
        if found := _read(folder, stamp):
            return found
    raise StoreError(f"The windows just written to {folder} cannot be read back.")


def _stamp(dataset: Dataset) -> str:
    files = [(source.name, *_version(source)) for source in dataset.files]
    return _digest([FORMAT, dataset.description.model_dump_json(), files, dataset.passed_over])


def _version(source: Source) -> tuple[object, ...]:
    """Changes when the file does. The change time catches a copy that keeps the old date."""
    if source.frame is not None:
        return str(source.frame.schema), hashlib.sha256(source.frame.hash_rows().to_numpy().tobytes()).hexdigest()
    stat = source.path.stat()
    return stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino


def _write_index(folder: Path, windows: Windows, remarks: Remarks, stamp: str) -> None:
    timeline = windows.whole
    facts = {
        "stamp": stamp,
        "checksums": _checksums(folder),
        "remarks": remarks,
        "shape": asdict(windows.shape),
        "windows": {name: getattr(windows, name) for name in _FACTS},
        "timeline": {name: getattr(timeline, name) for name in _TIMELINE_FACTS},
        "clocks": [clock.name for clock in timeline.clocks],
    }
    arrays = {name: getattr(windows, name) for name in _ARRAYS}
    arrays |= {f"timeline {name}": getattr(timeline, name) for name in _TIMELINE_ARRAYS}
    with atomic_file(folder / _INDEX) as scratch:
        np.savez(scratch, facts=json.dumps(facts), **arrays)


def _read(folder: Path, stamp: str) -> tuple[Windows, Remarks] | None:
    """None if the windows are missing, stale or damaged."""
    try:
        with (folder / _INDEX).open("rb") as file, np.load(file) as index:
            facts = json.loads(index["facts"].item())
            if facts["stamp"] != stamp or facts["checksums"] != _checksums(folder):
                return None
            shape = WindowShape(**_with_tuples(facts["shape"]))
            window = (shape.steps, len(shape.channels))
            timeline = Timeline(
                clocks=tuple(Clock[name] for name in facts["clocks"]),
                samples=_mapped(folder / TIMELINE_SAMPLES, np.int16, window),
                labels=_mapped(folder / TIMELINE_LABELS, np.int32, window[:1]),
                **_with_tuples(facts["timeline"]) | {name: index[f"timeline {name}"] for name in _TIMELINE_ARRAYS},
            )
            known = _with_tuples(facts["windows"]) | {name: index[name] for name in _ARRAYS}
            samples = _mapped(folder / SAMPLES, np.int16, window)
            return Windows(shape, samples, timeline=timeline, **known), facts["remarks"]
    except (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile):
        return None


def _mapped(path: Path, dtype: type[np.integer], row: tuple[int, ...]) -> Array:
    rows = path.stat().st_size // np.empty(row, dtype).nbytes
    return np.asarray(np.memmap(path, dtype, "r", shape=(rows, *row)))


def _checksums(folder: Path) -> list[int]:
    """A CRC finds damage, and is several times as fast as a hash."""
    sums = []
    for name in (SAMPLES, TIMELINE_SAMPLES, TIMELINE_LABELS):
        with (folder / name).open("rb") as file:
            sums.append(reduce(lambda crc, block: zlib.crc32(block, crc), iter(partial(file.read, 1 << 20), b""), 0))
    return sums


def _with_tuples(facts: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in facts.items()}


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()
