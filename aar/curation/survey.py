"""What a dataset holds, and what training would make of it."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from rich.console import RenderableType
from rich.table import Table

from aar.dataset.audit import Audit, listed
from aar.dataset.cleaning.timing import nominal_rate
from aar.dataset.cutting import Cutter
from aar.dataset.description import Description
from aar.dataset.loading import read_recordings
from aar.dataset.recording import Recording, is_synthetic
from aar.dataset.sources import Data, open_dataset
from aar.windows import Windowing

_MAX_LABEL_COLUMNS = 6


@dataclass
class Survey:
    files: int
    window_seconds: float
    samples: int = 0
    multi_label: bool = False
    seconds: Counter[str] = field(default_factory=Counter)  # by animal
    labelled: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))  # seconds by animal, label
    rates: Counter[float] = field(default_factory=Counter)  # seconds by rate
    channels: dict[str, tuple[float, float]] = field(default_factory=dict)  # the least and the greatest reading
    windows: int = 0
    windows_by_label: Counter[str] = field(default_factory=Counter)
    audit: Audit = field(default_factory=Audit)

    @property
    def labels(self) -> dict[str, float]:
        """Seconds of each label."""
        names = sorted({name for labels in self.labelled.values() for name in labels})
        return {name: round(sum(labels[name] for labels in self.labelled.values()), 3) for name in names}

    @property
    def synthetic(self) -> bool:
        return any(map(is_synthetic, self.seconds))

    def as_json(self) -> dict[str, Any]:
        return {
            "animals": len(self.seconds),
            "samples": self.samples,
            "rate_hz": self.rates.most_common(1)[0][0],
            "labels": self.labels,
            "rates_hz": sorted(self.rates),
            "files": self.files,
            "channels": list(self.channels),
            "ranges": {name: [round(end, 4) for end in ends] for name, ends in self.channels.items()},
            "by_animal": {
                animal: {
                    "seconds": round(seconds, 3),
                    "labels": {name: round(time, 3) for name, time in sorted(self.labelled[animal].items())},
                }
                for animal, seconds in sorted(self.seconds.items())
            },
            "window_seconds": self.window_seconds,
            "windows": self.windows,
            "windows_by_label": {name: self.windows_by_label[name] for name in self.labels},
            "dropped": [
                {"reason": reason, "samples": samples, "files": self.audit.files_of(reason)}
                for reason, samples in self.audit.dropped.most_common()
            ],
            "notes": self.audit.notes,
            "multi_label": self.multi_label,
            "synthetic": self.synthetic,
        }

    def shown(self) -> list[RenderableType]:
        rates = listed(f"{rate:g}" for rate in sorted(self.rates))
        headline = (
            f"{'Synthetic data. ' * self.synthetic}Animals: {len(self.seconds):,}. Files: {self.files:,}. "
            f"{self.samples:,} samples of {listed(self.channels)} at {rates} Hz."
        )
        labels = Table("label", "time", "animals", f"{self.window_seconds:g} s windows", box=None)
        for name, seconds in self.labels.items():
            animals = sum(name in labelled for labelled in self.labelled.values())
            labels.add_row(name, _duration(seconds), str(animals), f"{self.windows_by_label[name]:,}")
        return [
            headline,
            "",
            labels if self.labels else "No sample has a label.",
            "",
            self._animals(),
            "",
            *self.audit.lines,
        ]

    def _animals(self) -> Table:
        names = list(self.labels)
        wide = len(names) <= _MAX_LABEL_COLUMNS
        table = Table("animal", "recorded", *(names if wide else ["labels"]), box=None)
        for animal, seconds in sorted(self.seconds.items()):
            labelled = self.labelled[animal]
            cells = [_duration(labelled[name]) for name in names]
            in_one = ", ".join(f"{name} {cell}" for name, cell in zip(names, cells, strict=True) if name in labelled)
            table.add_row(animal, _duration(seconds), *(cells if wide else [in_one]))
        return table


def survey(data: Data, windowing: Windowing, watch: Callable[[Recording], None] | None = None) -> Survey:
    """Read all of `data` as training would, and keep only the totals. `watch` is shown each recording."""
    dataset = open_dataset(data)
    found = Survey(len(dataset.files), windowing.seconds)
    for recording in read_recordings(dataset, found.audit):
        _add_time(found, recording)
        if any(state is not None for state in recording.states):
            _add_windows(found, recording, windowing, dataset.description)
        if watch:
            watch(recording)
    found.audit.note("Labels without a single window", *(found.labels.keys() - found.windows_by_label.keys()))
    return found


def _add_time(found: Survey, recording: Recording) -> None:
    rate_hz = nominal_rate(recording.rate_hz)
    found.samples += len(recording)
    found.multi_label |= recording.multi_label
    seconds: Any = np.bincount(recording.state) / recording.rate_hz
    found.seconds[recording.animal] += sum(seconds.tolist())
    found.rates[rate_hz] += sum(seconds.tolist())
    for index in np.flatnonzero(seconds):
        found.labelled[recording.animal].update(dict.fromkeys(recording.states[index] or (), seconds[index].item()))
    for name, values in zip(recording.channels, recording.values.T, strict=True):
        least, greatest = found.channels.get(name, (np.inf, -np.inf))
        found.channels[name] = (min(least, float(values.min())), max(greatest, float(values.max())))


def _add_windows(found: Survey, recording: Recording, windowing: Windowing, description: Description) -> None:
    cutter = Cutter.of(windowing.shape(nominal_rate(recording.rate_hz), recording.channels), windowing, description)
    _, states = cutter.labelled(cutter.sensed(recording, found.audit), found.audit)
    found.windows += len(states)
    found.windows_by_label.update(name for state in states for name in state)


def _duration(seconds: float) -> str:
    whole = round(seconds)
    return f"{whole // 3600}:{whole // 60 % 60:02}:{whole % 60:02}"
