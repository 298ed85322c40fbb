"""Draws what each animal did and when: a lane for each behaviour, filled by its share of the time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import StepPatch

from aar.arrays import Array
from aar.io.files import atomic_file

_MAX_PANELS = 50
_COLUMNS = 1200  # about one a pixel


@dataclass(frozen=True)
class Panel:
    """One animal's stretches of time, in seconds: from 1970 if there is a `zone`, and otherwise from the first."""

    starts: Array
    stops: Array
    shares: Array  # [stretches, lanes]
    zone: str | None
    restarts: Sequence[float] = ()


def draw_panels(panels: Mapping[str, Panel], behaviours: Sequence[str], absences: Sequence[str], path: Path) -> None:
    """In the format that the suffix of `path` names. The last of `absences` is the time that no stretch covers."""
    shown, lanes = list(panels)[:_MAX_PANELS], [*behaviours, *absences]
    colours = [*(f"C{index}" for index in range(len(behaviours))), *["0.3"] * (len(absences) - 1), "0.75"]
    with mpl.rc_context({"text.parse_math": False, "date.converter": "concise"}):
        figure = Figure(figsize=(11, len(shown) * (0.9 + 0.3 * len(lanes))), layout="constrained")
        for axes, title in zip(figure.subplots(len(shown), squeeze=False)[:, 0], shown, strict=True):
            _draw(axes, panels[title], lanes, colours)
            axes.set_title(title, loc="left")
        if len(panels) > len(shown):
            figure.suptitle(f"The first {len(shown)} of {len(panels)} animals")
        with atomic_file(path) as scratch:
            figure.savefig(scratch, dpi=120)


def _draw(axes: Axes, panel: Panel, lanes: Sequence[str], colours: Sequence[str]) -> None:
    edges, shares = _columns(panel)
    unit = 86_400 if panel.zone else 3600 if edges[-1] > 7200 else 60
    for lane, (share, colour) in enumerate(zip(shares, colours, strict=True)):
        # Axes.stairs would visit each step in Python, to find limits that we set ourselves.
        axes.add_artist(StepPatch(0.9 * share - lane, edges / unit, baseline=-lane, color=colour, linewidth=0))
    axes.vlines(np.divide(panel.restarts, unit), 1 - len(lanes), 1, colors="black", linestyles="dotted")
    axes.set_yticks(0.45 - np.arange(len(lanes)), lanes)
    axes.set(xlim=(edges[0] / unit, edges[-1] / unit), ylim=(1 - len(lanes), 1))
    if panel.zone:
        axes.xaxis_date()
    scale = panel.zone or f"{'Hours' if unit == 3600 else 'Minutes'} of running"
    axes.set_xlabel(scale + ("; dotted lines are restarts" if panel.restarts else ""))


def _columns(panel: Panel) -> tuple[Array, Array]:
    """The edges of equal columns, and each lane's share of each column."""
    rates = np.column_stack([panel.shares, np.ones(len(panel.shares))])
    edges = np.linspace(panel.starts.min(), panel.stops.max(), _COLUMNS + 1)
    order = np.argsort(times := np.concatenate([panel.starts, panel.stops]))
    rate = np.cumsum(np.concatenate([rates, -rates])[order], axis=0)
    total = np.cumsum(rate * np.diff(times[order], append=edges[-1])[:, None], axis=0)
    until_edges = [np.interp(edges, times[order], np.append(0, lane[:-1])) for lane in total.T]
    *shares, covered = np.diff(until_edges) / np.diff(edges)
    return edges, np.array([*(np.array(shares) / np.maximum(covered, 1)), 1 - covered]).clip(0, 1)
