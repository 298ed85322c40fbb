"""Where jobs run: on this machine's cores, or on a Dask cluster that shares no disk with it."""

# Much of Dask has no annotations.
# mypy: allow-untyped-calls

import logging
import math
import multiprocessing
import os
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import joblib
import psutil

from aar.errors import ToolError, missing_extra
from aar.io.command import progress
from aar.windows import Windows
from aar_train.crossval.jobs import Job, Outcome, run_job

if TYPE_CHECKING:
    from distributed import Client, Future

# Given windows by key and jobs, it yields each job's outcome as that comes.
Pool: TypeAlias = Callable[[Mapping[str, Windows], Sequence[Job]], Iterator[Outcome]]

_CONNECT_SECONDS = 10
_RESUME = "Finished fits are kept, so the same command resumes"


def local_cores(scratch: Path, processes: int | None = None, deadline: float = math.inf) -> Pool:
    """One process for each core, unless `processes` says otherwise; with one, jobs run in this process.

    At the `deadline`, by `time.monotonic`, it ends its processes and yields no more.
    """

    def run(windows: Mapping[str, Windows], jobs: Sequence[Job]) -> Iterator[Outcome]:
        count = processes or joblib.cpu_count()
        parallel = joblib.Parallel(
            count, return_as="generator_unordered", batch_size=1, initializer=_end_with, initargs=(os.getpid(),)
        )
        outcomes = parallel(joblib.delayed(run_job)(windows[job.windows], job, scratch.absolute()) for job in jobs)
        try:
            with suppress(StopIteration, multiprocessing.TimeoutError):
                while count > 1 or time.monotonic() < deadline:
                    parallel.timeout = deadline - time.monotonic()  # joblib's is for the next outcome alone
                    yield next(outcomes)
        except BrokenExecutor as error:
            raise ToolError(f"a job's process was killed, perhaps for memory. {_RESUME}; try fewer --jobs.") from error

    return run


def _end_with(parent: int) -> None:
    """So that a command that was killed leaves nothing training. On Windows, os.getppid would not show it."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def cluster(address: str) -> Pool:
    """The workers of the Dask scheduler at `address`."""
    if not find_spec("distributed"):
        raise missing_extra("--scheduler", "studies")

    def run(windows: Mapping[str, Windows], jobs: Sequence[Job]) -> Iterator[Outcome]:
        from distributed import KilledWorker, as_completed

        with _connected(address) as client:
            futures = _submit(client, windows, jobs)
            for future in as_completed(futures, loop=client.loop):
                try:
                    yield future.result()
                except KilledWorker:
                    yield dict.fromkeys(futures[future].fits, "it killed several workers, perhaps for memory")
                except (ImportError, RuntimeError) as error:  # the second is how a scheduler reports the first
                    raise ToolError(f"do the scheduler and every worker have aar-edge? One reports: {error}") from error
                except CancelledError as error:
                    raise ToolError(f"the scheduler at {address} went away. {_RESUME}.") from error
                future.release()

    return run


@contextmanager
def _connected(address: str) -> Iterator["Client"]:
    from distributed import Client
    from distributed.utils import silence_logging_cmgr

    with silence_logging_cmgr(logging.CRITICAL):  # or a lost scheduler is logged with a traceback
        try:
            client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise ToolError(f"no Dask scheduler answers at {address}: {error}") from error
        with client:
            if not client.nthreads():
                progress.print(f"Waiting for workers; start some with: dask worker {address}", soft_wrap=True)
            yield client


def _submit(client: "Client", windows: Mapping[str, Windows], jobs: Sequence[Job]) -> dict["Future[Outcome]", Job]:
    """Scattered windows would die with their worker. As the result of a task, the scheduler can hand them out again."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        sent = {key: client.submit(_held, windows[key], pure=False) for key in {job.windows for job in jobs}}
    return {client.submit(_on_a_worker, sent[job.windows], job, pure=False): job for job in jobs}


def _held(windows: Windows) -> Windows:
    return windows


def _on_a_worker(windows: Windows, job: Job) -> Outcome:
    from distributed import get_worker

    return run_job(windows, job, Path(get_worker().local_directory))
