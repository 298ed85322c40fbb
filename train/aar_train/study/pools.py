"""Where jobs run: on this machine's cores, or on a Dask cluster that shares no disk with it."""

# Much of Dask has no annotations.
# mypy: allow-untyped-calls

import logging
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import joblib

from aar.errors import ToolError
from aar.io.command import progress
from aar.windows import Windows
from aar_train.study.jobs import Job, Outcome, run_job

if TYPE_CHECKING:
    from distributed import Client, Future

# Given windows by digest and jobs, it yields each job's outcome as that comes.
Pool: TypeAlias = Callable[[Mapping[str, Windows], Sequence[Job]], Iterator[Outcome]]

_CONNECT_SECONDS = 10
_RESUME = "Finished fits are kept, so the same command resumes"


def local_cores(scratch: Path, processes: int | None = None) -> Pool:
    """One process for each core, unless `processes` says otherwise."""

    def run(windows: Mapping[str, Windows], jobs: Sequence[Job]) -> Iterator[Outcome]:
        count = min(processes or joblib.cpu_count(), len(jobs))
        parallel = joblib.Parallel(count, return_as="generator_unordered", batch_size=1)
        try:
            yield from parallel(joblib.delayed(run_job)(windows[job.windows], job, scratch.absolute()) for job in jobs)
        except BrokenExecutor as error:
            raise ToolError(f"a job's process was killed, perhaps for memory. {_RESUME}; try fewer --jobs.") from error

    return run


def cluster(address: str) -> Pool:
    """The workers of the Dask scheduler at `address`."""
    if not find_spec("distributed"):
        raise ToolError("--scheduler needs Dask; run: pip install 'aar-edge[studies]'")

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
                    raise ToolError(f"do the scheduler and every worker have aar-edge? One said: {error}") from error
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
