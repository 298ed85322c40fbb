"""A job: the fits that share one extractor on one fold. It needs its windows, and nothing from any other job."""

import hashlib
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import TypeAlias

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from aar.arrays import Array
from aar.errors import AarError, StoreError, ToolError
from aar.graph.core import Graph
from aar.graph.model import Model
from aar.io.files import atomic_file, locked_folder
from aar.windows import Windows
from aar_train.batches import batches
from aar_train.extractor import Extractor
from aar_train.fit import fit_extractor, fit_model
from aar_train.scores import Predictions, predict
from aar_train.settings import Settings
from aar_train.splits import Fold
from aar_train.study import ablations
from aar_train.study.grid import Ablation
from aar_train.task import Task

VERSION = version("aar-edge")

# By each fit's key: what it said of its test windows, or why it failed.
Outcome: TypeAlias = dict[str, Predictions | str]

_one_job = threading.Lock()


@dataclass(frozen=True)
class Job:
    windows: str  # their digest
    fold: Fold
    ablation: Ablation
    fits: dict[str, Settings] = field(default_factory=dict)  # by key
    version: str = field(default_factory=lambda: VERSION)


def digest_of(windows: Windows) -> str:
    """Of all that a fit can read of them, and of aar-edge's version."""
    digest = hashlib.sha256(repr((VERSION, windows.shape, windows.classes, windows.multi_label)).encode())
    digest.update(np.array([windows.labels, windows.animal, windows.start], "<i8").tobytes())
    for batch in batches(windows.samples, np.arange(len(windows))):
        digest.update(batch.tobytes())
    return digest.hexdigest()


def run_job(windows: Windows, job: Job, scratch: Path) -> Outcome:
    """Jobs that are given one `scratch` folder compute each table of features once between them."""
    if job.version != VERSION:
        raise ToolError(f"a worker has aar-edge {VERSION}, and the study {job.version}; install the same on both")
    if digest_of(windows) != job.windows:  # a local process maps the cache's file by name, and that may be a new one
        raise StoreError("the recordings changed while the study ran; start it again")
    outcome: Outcome = {}
    extractor = None
    with _repeatably():
        for key, settings in job.fits.items():
            task = _SharingTask(windows, job.fold, settings, folder=scratch / f"features-{job.windows[:16]}")
            try:
                extractor = extractor or _extractor(task, job.ablation)
                outcome[key] = predict(fit_model(task, extractor), task)
            except AarError as error:
                outcome[key] = str(error)
    return outcome


def _extractor(task: Task, ablation: Ablation) -> Extractor:
    return fit_extractor(task) if ablation == Ablation() else ablations.extract(ablation, task)


@contextmanager
def _repeatably() -> Iterator[None]:
    """Torch's generator belongs to the whole process, and its sums depend on the number of threads."""
    with _one_job:
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            with threadpool_limits(1):
                yield
        finally:
            torch.set_num_threads(threads)


@dataclass(frozen=True)
class _SharingTask(Task):
    folder: Path = Path()

    def outputs(self, graph: Graph) -> Array:
        path = self.folder / f"{Model(self.windows.shape, (), graph, None).hash}.npy"
        with locked_folder(path):
            try:
                return np.asarray(np.load(path, mmap_mode="r"))
            except (OSError, ValueError, EOFError):
                table = super().outputs(graph)
                with atomic_file(path) as scratch:
                    np.save(scratch, table)
                return table
