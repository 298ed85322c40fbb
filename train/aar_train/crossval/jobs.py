"""A job: the fits that share one extractor on one fold. It needs its windows, and nothing from any other job."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import ClassVar, TypeAlias

import numpy as np
from threadpoolctl import threadpool_limits

from aar.arrays import Array
from aar.errors import AarError, StoreError, ToolError
from aar.graph.core import Graph
from aar.graph.model import Model
from aar.io.files import atomic_file, locked_folder
from aar.windows import Windows
from aar_train.crossval.store import Result, code_key, key_of
from aar_train.extractor import Extractor
from aar_train.fit import fit_extractor, fit_model
from aar_train.scores import predict
from aar_train.settings import Settings
from aar_train.splits import Fold
from aar_train.task import Task

# By each fit's key: its result, or why it failed.
Outcome: TypeAlias = dict[str, Result | str]

_one_job = threading.Lock()


@dataclass(frozen=True)
class Method:
    """What is done with a fold: train, and predict its test windows. A subclass's fields are part of a fit's key."""

    packages: ClassVar[tuple[str, ...]] = ("aar", "aar_train")  # whose code the result depends on

    def extract(self, task: Task) -> Extractor:
        return fit_extractor(task)

    def result(self, task: Task, extractor: Callable[[], Extractor]) -> Result:
        """`extractor` trains on its first call, and gives the same to the job's other fits."""
        return asdict(predict(fit_model(task, extractor()), task))


@dataclass(frozen=True)
class Job:
    windows: str  # their key
    stamp: object  # of their file
    fold: Fold
    method: Method
    code: str  # the key of the code that is to run it
    fits: dict[str, Settings] = field(default_factory=dict)  # by key


def stamp_of(windows: Windows) -> object:
    """Tells the file that the samples are mapped from, if any, from a later file of that name."""
    with suppress(AttributeError, TypeError, OSError):
        stat = Path(windows.samples.base.filename).stat()  # type: ignore[union-attr]
        return stat.st_ino, stat.st_mtime_ns
    return None


def run_job(windows: Windows, job: Job, scratch: Path) -> Outcome:
    if job.code != code_key(job.method.packages):
        raise ToolError("a worker has another aar-edge, or other versions of its libraries; install the same on both")
    if stamp_of(windows) not in (None, job.stamp):  # a local process maps the cache's file again, by its name
        raise StoreError("the recordings changed during cross-validation; start it again")
    tasks = {key: sharing_task(windows, job.windows, job.fold, fit, scratch) for key, fit in job.fits.items()}
    extractor = cache(partial(job.method.extract, next(iter(tasks.values()))))
    outcome: Outcome = {}
    with _repeatably():
        for key, task in tasks.items():
            try:
                outcome[key] = job.method.result(task, extractor)
            except AarError as error:
                outcome[key] = str(error)
    return outcome


def sharing_task(windows: Windows, key: str, fold: Fold, settings: Settings, scratch: Path) -> Task:
    """Tasks that are given one `scratch` folder compute each table of features once between them."""
    folder = scratch / f"features-{key_of((key, code_key(Method.packages)))[:16]}"
    return _SharingTask(windows, fold, settings, folder=folder)


@contextmanager
def _repeatably() -> Iterator[None]:
    """Torch's generator belongs to the whole process, and its sums depend on the number of threads."""
    import torch  # slow to load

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
