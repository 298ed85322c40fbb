"""The whole path: search, choose, train on all animals, build, verify and report."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import joblib

from aar.dataset import load_windows
from aar.errors import StoreError
from aar.io.files import atomic_file, checksum, locked_folder
from aar.windows import Windows
from aar_deploy import provenance
from aar_deploy.candidates import Candidate, list_candidates
from aar_deploy.report import write_report
from aar_deploy.request import Request
from aar_deploy.results import Accuracy, CandidateResult, Data, Deployment
from aar_deploy.search import Outcomes, run_search, trials_of
from aar_deploy.selection import select
from aar_deploy.shipping import ship
from aar_deploy.trial import Search
from aar_deploy.validation import plan_validation
from aar_host.tools import find_tools
from aar_train.runs import Run, check_free, open_run, run_folder
from aar_train.splits import fold_notes
from aar_train.training import train

_RESULT, _REPORT = "deployment.json", "report.html"


def deploy(
    request: Request,
    runs: Path = Path("runs"),
    name: str | None = None,
    force: bool = False,
    say: Callable[[str], None] = lambda line: None,
) -> Deployment:
    """Deploy as the run `name`, by default one named after the request and its windows.

    The same request resumes if it was interrupted, and returns its stored result if it finished. Once the run is
    trained its choice stands, and only `force` searches further.
    """
    started = time.monotonic()
    find_tools(request.board)
    windows = load_windows(request.data, request.windowing, runs / ".cache")
    key: str = joblib.hash((request.command, windows))
    name = f"deploy-{key[:6]}" if name is None else name
    with locked_folder(runs / ".cache" / f"deploying-{run_folder(runs, name).name}"):
        if not _own_run(runs, name, key):
            check_free(runs, name, force)
        elif not force and (stored := _finished(runs / name)):
            say(f"{runs / name} is this deployment already; --force makes it again.")
            return stored
        deployment = _deploy(request, windows, runs, name, key, force, started, say)
        write_report(deployment, runs / name / _REPORT)
        with atomic_file(runs / name / _RESULT) as scratch:
            scratch.write_text(deployment.model_dump_json(indent=2), encoding="utf-8")
    return deployment


def _deploy(
    request: Request,
    windows: Windows,
    runs: Path,
    name: str,
    key: str,
    force: bool,
    started: float,
    say: Callable[[str], None],
) -> Deployment:
    candidates, validation = list_candidates(windows, request.only), plan_validation(windows, request.seed)
    search = Search(request, validation, windows.shape, windows.classes, windows.animals, runs / ".cache")
    if not force and (own := _own_run(runs, name, key)):
        say(f"{own.folder} is trained already; making the rest again.")
        tried = [candidate for candidate in candidates if candidate.name in own.description.source["tried"]]
        outcomes = run_search(replace(search, request=replace(request, minutes=math.inf)), tried, started, say)
    else:
        say(f"Trying candidates on {len(windows):,} windows, for {request.minutes:g} minutes in all.")
        outcomes = run_search(search, candidates, started, say)
    selection = select(trials_of(outcomes), validation, windows.animals)
    chosen, accuracy = selection.chosen.candidate, Accuracy.of(selection, validation, windows)
    say(f"Training {chosen.name} on all animals.")
    _train(search, outcomes, chosen, runs, name, key, force)
    say(f"Exporting, building and verifying it for {request.board}.")
    shipped = ship(runs, name, request, search.budget(chosen))
    return Deployment(
        model=name,
        choice=CandidateResult.of(chosen, outcomes, selection),
        macro_f1_int8=None if validation.scheme == "same-animal" else accuracy.int8.macro_f1,
        synthetic=windows.synthetic,
        notes=[
            *provenance.caveats(accuracy, windows.classes),
            *fold_notes(windows, validation.folds(windows, request.seed)[0]),
            *shipped.export.manifest.notes,
            *selection.chosen.cost.battery.warnings,
        ],
        data=Data.of(str(request.data), windows),
        accuracy=accuracy,
        candidates=[CandidateResult.of(candidate, outcomes, selection) for candidate in candidates],
        budget=request.limits(shipped.export.model.shape),
        agreement=shipped.export.manifest.agreement,
        bench=shipped.bench,
        firmware=shipped.firmware,
        flash_command=provenance.flash_command(request.board, shipped.firmware, runs, name),
        commands=provenance.commands(search, outcomes, chosen, runs, name),
        versions=provenance.versions(),
        seconds=round(time.monotonic() - started, 1),
        report=str(runs / name / _REPORT),
    )


def _train(search: Search, outcomes: Outcomes, chosen: Candidate, runs: Path, name: str, key: str, force: bool) -> None:
    """Unless an interrupted deployment got that far."""
    own, tried = _own_run(runs, name, key), [candidate.name for candidate in outcomes]
    if own and (own.description.source["candidate"], own.description.source["tried"]) == (chosen.name, tried):
        (own.folder / _RESULT).unlink(missing_ok=True)
        return
    windowing = chosen.windowing(search.request.windowing, search.shape)
    source = {"data": str(search.request.data), **vars(windowing)}
    source |= {"deployment": key, "candidate": chosen.name, "tried": tried}
    train(search.windows(chosen), search.settings(chosen), "none", runs, name, force=force, source=source)


def _own_run(runs: Path, name: str, key: str) -> Run | None:
    with suppress(StoreError):
        if (run := open_run(runs, name)).description.source.get("deployment") == key:
            return run
    return None


def _finished(folder: Path) -> Deployment | None:
    """Unless its report has gone since, or its firmware is no longer the one that was verified."""
    with suppress(OSError, ValueError):
        stored = Deployment.model_validate_json((folder / _RESULT).read_bytes())
        if Path(stored.report).is_file() and checksum(Path(stored.firmware.elf)) == stored.firmware.sha256:
            return stored
    return None
