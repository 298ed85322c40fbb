"""Runs trials on all cores until the candidates or the time are used up."""

import os
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait

import joblib
from joblib.externals.loky import ProcessPoolExecutor

from aar.errors import ModelError, ToolError
from aar_deploy.candidates import Candidate
from aar_deploy.trial import CandidateTrial, Search, run_trial

Outcomes = dict[Candidate, CandidateTrial | str]

_MAX_PROCESSES = 8  # each holds torch
_FINISHING_SECONDS = 20  # to export, build, verify and report
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def run_search(search: Search, candidates: Sequence[Candidate], started: float, say: Callable[[str], None]) -> Outcomes:
    """What became of each candidate that was tried to the end, in their order. At least one is a trial.

    `started` is when the time allowed began, by `time.monotonic`.
    """
    chooses = search.validation.scheme == "nested"
    processes = min(joblib.cpu_count(), _MAX_PROCESSES, len(candidates)) if chooses else 1
    waiting, outcomes = list(candidates), Outcomes()
    pool = ProcessPoolExecutor(processes, initializer=_end_with, initargs=(os.getpid(),), env=_ONE_THREAD)
    running: dict[Future[CandidateTrial | str], Candidate] = {}
    try:
        while (chooses or not trials_of(outcomes)) and (waiting or running):
            left = started + _searching_seconds(search, outcomes) - time.monotonic()
            while waiting and len(running) < processes and (left > 0 or not (outcomes or running)):
                candidate = waiting.pop(0)
                running[pool.submit(run_trial, search, candidate)] = candidate
            patience = min(max(left, 0), threading.TIMEOUT_MAX) if trials_of(outcomes) else None
            if not (done := wait(running, patience, FIRST_COMPLETED).done):
                break
            for future in done:
                outcome = outcomes[running[future]] = future.result()
                say(f"{running.pop(future).name}: {_in_a_line(outcome)}")
    except BrokenExecutor as error:
        raise ToolError("a trial's process was killed, perhaps for memory; the same command resumes") from error
    finally:
        pool.shutdown(kill_workers=True)
    if not trials_of(outcomes):
        reasons = "".join(f"\n  {candidate.name}: {reason}" for candidate, reason in outcomes.items())
        raise ModelError(f"no candidate can be deployed{'; more --minutes would try others' * bool(waiting)}:{reasons}")
    return {candidate: outcomes[candidate] for candidate in candidates if candidate in outcomes}


def trials_of(outcomes: Outcomes) -> list[CandidateTrial]:
    return [outcome for outcome in outcomes.values() if isinstance(outcome, CandidateTrial)]


def _end_with(parent: int) -> None:
    """So that a search that was killed leaves nothing training."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _searching_seconds(search: Search, outcomes: Outcomes) -> float:
    """All the time allowed, less what the slowest candidate so far would need if it were chosen."""
    allowed = 60 * search.request.minutes
    refit = max((trial.refit_seconds for trial in trials_of(outcomes)), default=0)
    return max(allowed / 2, allowed - _FINISHING_SECONDS - refit)


def _in_a_line(outcome: CandidateTrial | str) -> str:
    if isinstance(outcome, str):
        return f"left out: {outcome}"
    return f"macro F1 {outcome.held_out.macro_f1:.3f}, an estimated {outcome.cost.battery.days:,.0f} days"
