"""The commands and versions that repeat a deployment, and what its reader should bear in mind."""

import math
import platform
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from aar.dataset.audit import listed
from aar.hardware.boards import find_board
from aar.io.command import RUNS
from aar_deploy.candidates import Candidate
from aar_deploy.request import command_line, window_options
from aar_deploy.results import Accuracy, Built
from aar_deploy.search import Outcomes
from aar_deploy.shipping import VERIFIED_WINDOWS
from aar_deploy.trial import Search
from aar_firmware.toolchain import find_toolchain

_PACKAGES = ("aar-edge", "torch", "numpy", "scipy", "scikit-learn", "lightgbm", "onnxruntime")


def versions() -> dict[str, str]:
    return {name: version(name) for name in _PACKAGES} | {
        "Python": platform.python_version(),
        "GCC": find_toolchain().version,
    }


def commands(search: Search, outcomes: Outcomes, chosen: Candidate, runs: Path, name: str) -> dict[str, list[str]]:
    request, again = search.request, {"model": f"{name}-again", "runs": _unless_default(runs)}
    windows = window_options(chosen.windowing(request.windowing, search.shape))
    train = {"model": chosen.model, "data": request.data, **windows, "cv": "none", "seed": request.seed}
    return {
        "As it was run": [request.command],
        "The same search on a machine of any speed": [
            replace(request, minutes=math.inf, only=tuple(candidate.name for candidate in outcomes)).command
        ],
        "The chosen model alone": [
            command_line("aar-train", **train, name=again["model"], runs=again["runs"]),
            command_line("aar-export", **again, int8=True, **vars(search.budget(chosen))),
            command_line("aar-host bench", **again, board=request.board, windows=VERIFIED_WINDOWS, profile=True),
        ],
    }


def flash_command(board: str, firmware: Built, runs: Path, name: str) -> str | None:
    if not find_board(board).probe_target:
        return None
    return command_line("aar-firmware flash", model=name, board=board, app=firmware.app, runs=_unless_default(runs))


def caveats(accuracy: Accuracy, classes: tuple[str, ...]) -> list[str]:
    """What the number of animals lets one know."""
    fixed = "Accuracy chose nothing: this is the first candidate that fits, with all its sensors."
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
        notes.append(f"No test window shows {listed(untested)}.")
    return notes


def _unless_default(runs: Path) -> Path | None:
    return None if runs == RUNS else runs
