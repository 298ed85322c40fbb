"""A picture of each animal's signals, with its labels behind them."""

import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from aar.arrays import Array
from aar.dataset.recording import Recording, changes, runs
from aar.errors import DataError
from aar.io.files import atomic_file
from aar.sensor import ACCELEROMETER, GYROSCOPE

MAX_ANIMALS = 24
_POINTS = 1500  # of each recording's outline
_AXIS_COLOURS = ("#0b4f8a", "#a3240f", "#222222")


@dataclass(frozen=True)
class _Outline:
    """A recording, thinned to the least and the greatest readings of short spans."""

    channels: tuple[str, ...]
    seconds: float
    time: Array
    values: Array
    bouts: dict[str, Array]  # by label: [bouts, 2], the start and the length in seconds


class Plot:
    """Collects recordings. Each animal's are drawn end to end, without the gaps."""

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() not in (".png", ".svg", ".pdf"):
            raise DataError(f"The picture's name must end in .png, .svg or .pdf, unlike {path}.")
        self._path = path
        self._outlines: dict[str, list[_Outline]] = {}

    def add(self, recording: Recording) -> None:
        if recording.animal not in self._outlines and len(self._outlines) == MAX_ANIMALS:
            return
        spans = np.arange(0, len(recording), len(recording) // _POINTS + 1)
        ends = [extreme.reduceat(recording.values, spans) for extreme in (np.minimum, np.maximum)]
        first, lengths = runs(changes(recording.state))
        every = np.stack([first, lengths], axis=1) / recording.rate_hz
        bouts = {
            " + ".join(sorted(state)): every[recording.state[first] == index]
            for index, state in enumerate(recording.states)
            if state
        }
        values = np.stack(ends, axis=1).reshape(-1, len(recording.channels))
        seconds, time = len(recording) / recording.rate_hz, np.repeat(spans, 2) / recording.rate_hz
        self._outlines.setdefault(recording.animal, []).append(
            _Outline(recording.channels, seconds, time, values, bouts)
        )

    def save(self, title: str) -> None:
        every = [outline for outlines in self._outlines.values() for outline in outlines]
        sensors = [sensor for sensor in (ACCELEROMETER, GYROSCOPE) if any(sensor[0] in o.channels for o in every)]
        labels = sorted({label for outline in every for label in outline.bouts})
        palette = colormaps["Set2" if len(labels) <= 8 else "tab20"]
        colours = {label: palette(index % palette.N, alpha=0.55) for index, label in enumerate(labels)}
        style = rc_context({"text.parse_math": False, "svg.fonttype": "none"})  # a viewer's fonts have more letters
        with style, warnings.catch_warnings(), atomic_file(self._path) as scratch:
            warnings.filterwarnings("ignore", "Glyph")
            figure = Figure(figsize=(16, 1.6 + 1.5 * len(self._outlines)), layout="constrained")
            grid = figure.subplots(len(self._outlines), len(sensors), squeeze=False)
            for row, (animal, outlines) in zip(grid, sorted(self._outlines.items()), strict=True):
                for axes, sensor in zip(row, sensors, strict=True):
                    _draw(axes, outlines, sensor, colours)
                    axes.set_title(animal, loc="left", fontsize="medium")
            keys = [Patch(color=colour) for colour in colours.values()] + [
                Line2D([], [], color=c) for c in _AXIS_COLOURS
            ]
            figure.legend(keys, [*labels, "x", "y", "z"], loc="outside right upper")
            figure.suptitle(title)
            figure.supxlabel("minutes recorded, without the gaps")
            figure.savefig(scratch, dpi=100)


def _draw(
    axes: Axes, outlines: list[_Outline], sensor: tuple[str, ...], colours: dict[str, tuple[float, float, float, float]]
) -> None:
    starts = np.cumsum([0, *(outline.seconds for outline in outlines)])
    placed = list(zip(starts, outlines, strict=False))
    for label, colour in colours.items():
        bouts = [(bout + np.array([at, 0])) / 60 for at, outline in placed for bout in outline.bouts.get(label, ())]
        axes.broken_barh(bouts, (0, 1), transform=axes.get_xaxis_transform(), facecolor=colour)
    for channel, line in zip(sensor, _AXIS_COLOURS, strict=True):
        parts = [(at + o.time, o.values[:, o.channels.index(channel)]) for at, o in placed if channel in o.channels]
        if parts:
            time, values = map(np.concatenate, zip(*parts, strict=True))
            axes.plot(time / 60, values, color=line, linewidth=0.4, alpha=0.8)
    axes.set(xlim=(0, starts[-1] / 60), ylabel="g" if sensor == ACCELEROMETER else "°/s")
