"""Accuracy against battery current, as SVG."""

import io
from collections.abc import Sequence
from typing import NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from aar_deploy.results import CandidateResult

# Colour, size and meaning.
_STYLES = {
    "chosen": ("#c2410c", 100, "chosen"),
    "tied": ("#1d6fa5", 40, "as accurate as the best"),
    "less accurate": ("#6e7781", 30, "less accurate"),
}
_LINES = 16  # of names that fit above one another


class _Mark(NamedTuple):
    score: float
    current: float
    entry: CandidateResult


def accuracy_against_current(entries: Sequence[CandidateResult]) -> str:
    """Of the candidates that were scored."""
    marks = [_Mark(entry.macro_f1_int8 or 0, entry.cost.current_ua, entry) for entry in entries if entry.cost]
    marks.sort(key=lambda mark: -mark.score)
    margin = max(0.01, 0.1 * (marks[0].score - marks[-1].score))
    with matplotlib.rc_context({"font.size": 9.5, "svg.hashsalt": "aar"}):
        figure = Figure((8.6, 3.1), layout="constrained")
        axes = figure.subplots()
        currents = [mark.current for mark in marks]
        axes.set(xlabel="Estimated current, µA", xscale="log", xlim=(min(currents) / 1.5, 4 * max(currents)))
        axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}", minor_formatter="")
        axes.set(ylabel="Macro F1 in screening", ylim=(marks[-1].score - margin, marks[0].score + margin))
        axes.grid(color="#e6e8eb")
        axes.spines[["top", "right"]].set_visible(False)
        for status, (colour, size, meaning) in _STYLES.items():
            if own := [mark for mark in marks if mark.entry.status == status]:
                axes.scatter(
                    [m.current for m in own], [m.score for m in own], s=size, c=colour, label=meaning, zorder=3
                )
        for channels in dict.fromkeys(mark.entry.channels for mark in marks):
            _name(axes, [mark for mark in marks if mark.entry.channels == channels][:_LINES])
        figure.legend(loc="outside upper right", ncols=len(_STYLES), frameon=False)
        text = io.StringIO()
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return "<svg" + text.getvalue().partition("<svg")[2]


def _name(axes: Axes, marks: Sequence[_Mark]) -> None:
    """Sensors take most of a cell, so marks with the same ones stand in a column. Their names keep a line apart."""
    low, above = axes.get_ylim()
    line, left = (above - low) / (_LINES + 1), 1.15 * max(mark.current for mark in marks)
    for index, mark in enumerate(marks):
        above = min(max(mark.score, low + line * (len(marks) - index)), above - line)
        colour = _STYLES[mark.entry.status][0]
        leader = {"arrowstyle": "-", "color": colour, "lw": 0.5, "relpos": (0, 0.5), "patchA": None}
        axes.annotate(
            mark.entry.name, (mark.current, mark.score), (left, above), arrowprops=leader, c=colour, va="center"
        )
