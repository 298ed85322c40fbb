"""The commands and versions that repeat a deployment, and what its reader should bear in mind."""

import math
import platform
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from aar.dataset.audit import listed
from aar.hardware.boards import find_board
from aar.hardware.imus import Sensor
from aar.io.command import RUNS
from aar_deploy.candidates import Candidate
from aar_deploy.plan import Plan
from aar_deploy.request import Request, command_line
from aar_deploy.results import Accuracy, Built, CandidateResult
from aar_deploy.selection import Outcomes
from aar_deploy.shipping import VERIFIED_WINDOWS
from aar_firmware.toolchain import find_toolchain

_PACKAGES = ("aar-edge", "torch", "numpy", "scipy", "scikit-learn", "lightgbm", "onnxruntime")


def versions() -> dict[str, str]:
    return {name: version(name) for name in _PACKAGES} | {
        "Python": platform.python_version(),
        "GCC": find_toolchain().version,
    }


def commands(plan: Plan, outcomes: Outcomes, chosen: Candidate, runs: Path, name: str) -> dict[str, list[str]]:
    request, windowing, settings = plan.request, plan.windowing_of(chosen), plan.settings(chosen).used
    again = {"model": f"{name}-again", "runs": _unless_default(runs)}
    train = {key: settings.get(key) for key in ("model", "smoother", "epochs", "seed")} | {"data": request.data}
    train |= {"window": windowing.seconds, "rate": windowing.rate_hz, "channels": windowing.channels, "cv": "none"}
    return {
        "As it was run": [request.command],
        "The same search on a machine of any speed": [
            replace(request, minutes=math.inf, only=tuple(candidate.name for candidate in outcomes)).command
        ],
        "The chosen model alone": [
            command_line("aar-train", **train, name=again["model"], runs=again["runs"]),
            command_line("aar-export", **again, int8=True, **vars(plan.budget(chosen))),
            command_line("aar-host bench", **again, board=request.board, windows=VERIFIED_WINDOWS, profile=True),
        ],
    }


def flash_command(request: Request, firmware: Built, sensor: Sensor, runs: Path, name: str) -> str | None:
    if not find_board(request.board).probe_target:
        return None
    collar = {"sensor": sensor.imu.name, "sensor-mode": sensor.mode.name, **request.radio_options}
    options = {"board": request.board, "app": firmware.app} | (collar if firmware.app == "collar" else {})
    return command_line("aar-firmware flash", model=name, **options, runs=_unless_default(runs))


def not_tried(candidates: Sequence[CandidateResult], chooses: bool) -> str:
    """How many candidates were not tried and why, and what none of the tried ones had."""
    counts = Counter[str](entry.status for entry in candidates)
    reasons = {
        "dropped": "were a step on from weak ones",
        "not reached": "were not reached in the time allowed (--minutes)" if chooses else "need more animals to judge",
    }
    if not (missing := [f"{counts[status]:,} {why}" for status, why in reasons.items() if counts[status]]):
        return ""
    traits: dict[str, Callable[[CandidateResult], str]] = {
        "model": lambda entry: entry.model,
        "window of": lambda entry: f"{entry.window_seconds:g} s",
        "rate of": lambda entry: f"{entry.rate_hz:g} Hz",
        "channels": lambda entry: " ".join(entry.channels),
    }
    never = []
    for what, trait in traits.items():
        seen = {trait(entry) for entry in candidates if entry.status not in reasons}
        if unseen := [value for value in dict.fromkeys(map(trait, candidates)) if value not in seen]:
            never.append(f"{what} {', '.join(unseen)}")
    text = f"Not tried: of {len(candidates):,} candidates, {' and '.join(missing)}."
    return text + f" Never tried: {'; '.join(never)}." * bool(never)


def caveats(accuracy: Accuracy, classes: tuple[str, ...]) -> list[str]:
    """What the number of animals lets one know."""
    fixed = "Accuracy chose nothing: this is the first candidate that fits."
    notes = []
    if accuracy.scheme == "same-animal":
        notes.append(
            f"One animal cannot tell how the model does on another. {fixed} The scores are for other windows of "
            "the same animal and bouts, which overstates even that. Cost and firmware checks hold as usual."
        )
    elif len(accuracy.groups) == 2:
        notes.append(
            "Two animals can test each other's model, but cannot also choose one, or tell how much animals differ. "
            f"{fixed} The next animal's score may be far from this one. Cost and firmware checks hold as usual."
        )
    elif accuracy.scheme == "held-out":
        notes.append(f"A third of these animals shows too little to train on, as a fair choice needs. {fixed}")
    if untested := [name for name in classes if accuracy.int8.f1[name] is None]:
        notes.append(f"No test animal shows {listed(untested)}.")
    return notes


def _unless_default(runs: Path) -> Path | None:
    return None if runs == RUNS else runs
