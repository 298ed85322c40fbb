"""The whole path: search, choose, train on all animals, build, verify and report."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from aar.dataset import load_windows
from aar.errors import StoreError
from aar.io.files import atomic_file, checksum, locked_folder
from aar.io.sheets import write_sheet
from aar.scoring.scores import score
from aar_deploy import provenance
from aar_deploy.candidates import list_candidates
from aar_deploy.finals import Selection, run_finals
from aar_deploy.plan import Plan, first_windowing
from aar_deploy.report import write_report
from aar_deploy.request import Request
from aar_deploy.results import Accuracy, Data, Deployment, SensorCost, candidate_results
from aar_deploy.search import run_search
from aar_deploy.selection import Outcomes
from aar_deploy.sensing import aliasing_notes
from aar_deploy.shipping import ship
from aar_deploy.validation import plan_validation
from aar_host.tools import find_tools
from aar_train.confidence import learned_confidence, with_confidence
from aar_train.crossval.jobs import sharing_task
from aar_train.crossval.runner import Split
from aar_train.crossval.store import key_of
from aar_train.fit import fit_model
from aar_train.runs import PREDICTIONS, REPORT, Run, check_free, open_run, run_folder, save_run
from aar_train.splits import fold_notes, make_folds
from aar_train.training import NO_SCORES, as_run

MOSTLY_MISSED = 0.5  # a behaviour's recall

_RESULT = "deployment.json"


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
    windowing = first_windowing(request, runs / ".cache")
    windows = load_windows(request.data, windowing, runs / ".cache")
    key = key_of((request.command, Split(windows, {}).key))
    name = f"deploy-{key[:6]}" if name is None else name
    with locked_folder(runs / ".cache" / f"deploying-{run_folder(runs, name).name}"):
        if not _own_run(runs, name, key):
            check_free(runs, name, force)
        elif not force and (stored := _finished(runs / name)):
            say(f"{runs / name} is this deployment already; --force makes it again.")
            return stored
        plan = Plan(request, windowing, windows, plan_validation(windows, request.seed), runs / ".cache")
        deployment = _deploy(plan, runs, name, key, force, started, say)
        write_report(deployment, runs / name / REPORT)
        with atomic_file(runs / name / _RESULT) as scratch:
            scratch.write_text(deployment.model_dump_json(indent=2), encoding="utf-8")
    return deployment


def _deploy(
    plan: Plan, runs: Path, name: str, key: str, force: bool, started: float, say: Callable[[str], None]
) -> Deployment:
    request, nested = plan.request, plan.validation.scheme == "nested"
    candidates = list_candidates(plan.windows, plan.windowing.seconds, request.window_seconds is not None, request.only)
    if not force and (own := _own_run(runs, name, key)):
        say(f"{own.folder} is trained already; making the rest again.")
        tried = [candidate for candidate in candidates if candidate.name in own.description.source["tried"]]
        outcomes = run_search(replace(plan, request=replace(request, minutes=math.inf)), tried, started, say)
    else:
        say(f"Screening candidates on {len(plan.windows.animals):,} animals, for {request.minutes:g} minutes in all.")
        outcomes = run_search(plan, candidates, started, say)
    say("Scoring the best on held-out animals.")
    selection = run_finals(plan, candidates, outcomes)
    chosen, accuracy = selection.chosen, Accuracy.of(selection, plan)
    say(f"Training {chosen.candidate.name} on all animals.")
    _train(plan, outcomes, selection, runs / name, key, force)
    say(f"Exporting, building and verifying it for {request.board}.")
    shipped = ship(runs, name, request, plan.budget(chosen.candidate), chosen.sensor)
    split, results = plan.split(chosen.candidate), candidate_results(plan, candidates, outcomes, selection)
    predictions = with_confidence(selection.predictions, selection.tested)
    scores = score(predictions)
    if plan.validation.scheme != "same-animal":
        write_sheet(predictions.table(), runs / name / PREDICTIONS)
    return Deployment(
        model=name,
        choice=next(entry for entry in results if entry.status == "chosen"),
        macro_f1_int8=None if plan.validation.scheme == "same-animal" else accuracy.int8.macro_f1,
        synthetic=plan.windows.synthetic,
        notes=[
            *provenance.caveats(accuracy, plan.windows.classes),
            *fold_notes(split.windows, plan.validation.folds(split.windows, request.seed)[0]),
            *aliasing_notes(split.windows, chosen.sensor),
            *shipped.export.manifest.notes,
            *chosen.cost.battery.warnings,
        ],
        data=Data.of(str(request.data), split.windows),
        accuracy=accuracy,
        scores=scores,
        mostly_missed={name: x for name, x in scores.recall.items() if x is not None and x < MOSTLY_MISSED},
        sensor_cost=SensorCost.of(selection),
        candidates=results,
        not_tried=provenance.not_tried(results, nested),
        budget=request.limits(shipped.export.model.shape),
        agreement=shipped.export.manifest.agreement,
        battery=shipped.bench.battery or chosen.cost.battery,
        bench=shipped.bench,
        firmware=shipped.firmware,
        flash_command=provenance.flash_command(request, shipped.firmware, chosen.sensor, runs, name),
        commands=provenance.commands(plan, outcomes, chosen.candidate, runs, name),
        versions=provenance.versions(),
        seconds=round(time.monotonic() - started, 1),
        report=str(runs / name / REPORT),
    )


def _train(plan: Plan, outcomes: Outcomes, selection: Selection, folder: Path, key: str, force: bool) -> None:
    """Unless an interrupted deployment got that far."""
    chosen, own = selection.chosen.candidate, _own_run(folder.parent, folder.name, key)
    source = {"deployment": key, "candidate": chosen.name, "tried": [candidate.name for candidate in outcomes]}
    if own and source.items() <= own.description.source.items():
        (folder / _RESULT).unlink(missing_ok=True)
        return
    split, settings = plan.split(chosen), plan.settings(chosen)
    windows, (fold,) = plan.windows_of(plan.windowing_of(chosen)), make_folds(split.windows, "none", settings.seed)
    task = sharing_task(windows, split.key, fold, settings, plan.cache)
    fit = fit_model(task)
    if plan.validation.scheme != "same-animal":
        fit = fit.changed(confidence=learned_confidence(selection.predictions))
    source |= {"data": str(plan.request.data), **vars(plan.windowing_of(chosen))}
    save_run(as_run(fit, task, folder, {"cv": "none", **NO_SCORES, "notes": []}, source), fit.files, force)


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
