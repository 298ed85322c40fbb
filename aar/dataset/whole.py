"""Builds the timeline of labelled recordings, which come in any order and may be larger than memory."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

import numpy as np

from aar.arrays import Array
from aar.clocks import Clock
from aar.dataset.audit import Audit
from aar.dataset.cache import TIMELINE_LABELS, TIMELINE_SAMPLES
from aar.dataset.cutting import Cutter
from aar.dataset.recording import Sensed, State, class_names, counting, runs
from aar.dataset.sequences import Sequencer, file_order
from aar.dataset.truth import Truth
from aar.windows import Timeline, Windows

CONTEXT_WINDOWS = 64  # of unlabelled time that are kept on either side of a label, for a model with memory


@dataclass(frozen=True)
class _Spooled:
    """Where some samples of a recording wait."""

    recording: Sensed  # without its samples
    offsets: dict[str, int]  # of each array in the spool, in bytes
    samples: slice
    order: tuple[object, ...]


class TimelineBuilder:
    """Writes recordings to `spool` as they come, then reads them back in order of animal and time."""

    def __init__(self, spool: IO[bytes]) -> None:
        self._spool = spool
        self._segments: list[_Spooled] = []
        self._file_starts: dict[tuple[str, str], float] = {}

    def add(self, recording: Sensed, steps: int) -> None:
        if not len(recording := _near_labels(recording, steps)):
            return
        offsets = {}
        for name in ("time", "values", "state", "after_gap"):
            offsets[name] = self._spool.tell()
            self._spool.write(np.ascontiguousarray(getattr(recording, name)).data)
        empty = replace(recording.take(np.arange(0)), after_gap=np.zeros(0, bool))
        file_start = self._file_starts.setdefault((recording.animal, recording.file), recording.time[0])
        for segment in recording.segments:
            # Dates order the segments of all files. Other clocks start anew in each.
            start = recording.time[segment.start] if recording.clock.dated else file_start
            order = (recording.animal, *file_order(recording.file, start, recording.clock, join_clips=True))
            self._segments.append(_Spooled(empty, offsets, segment, order))

    def build(self, windows: Windows, folder: Path) -> Timeline:
        """The timeline of the animals in `windows`. Its samples and labels are written to `folder`, and left empty."""
        segments = [segment for segment in self._segments if segment.recording.animal in windows.animals]
        seen = class_names(state for segment in segments for state in segment.recording.states)
        classes = (*windows.classes, *(name for name in seen if name not in windows.classes))
        cutter, truth = Cutter(windows.shape), Truth()
        sequencer = Sequencer(cutter, join_clips=True)
        files: dict[tuple[str, Clock], int] = {}
        columns: dict[str, list[Array]] = defaultdict(list)
        with (folder / TIMELINE_SAMPLES).open("wb") as samples, (folder / TIMELINE_LABELS).open("wb") as labels:
            for recording in map(self._read, _in_order(segments)):
                truth.add(recording)
                for cut in sequencer.cut(recording):
                    part, first = cut.recording, cut.first
                    samples.write(cutter.samples(part, first, Audit()).data)
                    states = np.lib.stride_tricks.sliding_window_view(part.state, windows.shape.steps)[first]
                    labels.write(label_values(part.states, windows.classes, windows.multi_label)[states].data)
                    file = files.setdefault((part.file, part.clock), len(files))
                    columns["animal"].append(np.full(len(first), windows.animals.index(part.animal), np.int32))
                    columns["file"].append(np.full(len(first), file, np.int32))
                    columns["starts"].append(cut.starts)
                    columns["time"].append(part.time[first])
                    columns["seconds"].append(cutter.held(part, first, classes) / part.rate_hz)
        arrays = {name: np.concatenate(parts) for name, parts in columns.items()}
        seconds, labelled, true_bouts = truth.totals(windows.animals, classes)
        uncovered, covered = np.column_stack([seconds, labelled]), arrays.pop("seconds")
        np.subtract.at(uncovered, arrays["animal"], covered)
        uncovered = uncovered.round(6).clip(0)
        return Timeline(
            animals=windows.animals,
            classes=classes,
            files=tuple(file for file, _ in files),
            clocks=tuple(clock for _, clock in files),
            samples=np.zeros(0, np.int16),
            labels=np.zeros(0, np.int32),
            seconds=covered[:, :-1].astype(np.float32),
            labelled=covered[:, -1].astype(np.float32),
            uncovered=uncovered[:, :-1],
            uncovered_labelled=uncovered[:, -1],
            true_bouts=true_bouts,
            **arrays,
        )

    def _read(self, spooled: _Spooled) -> Sensed:
        def array(name: str) -> Array:
            like = getattr(spooled.recording, name)
            found = np.empty((spooled.samples.stop - spooled.samples.start, *like.shape[1:]), like.dtype)
            self._spool.seek(spooled.offsets[name] + spooled.samples.start * found[:1].nbytes)
            return np.frombuffer(self._spool.read(found.nbytes), like.dtype).reshape(found.shape)

        return replace(
            spooled.recording,
            time=array("time"),
            values=array("values"),
            state=array("state"),
            after_gap=array("after_gap"),
        )


def label_values(states: Sequence[State], classes: Sequence[str], multi_label: bool) -> Array:
    """Each state as a label of `Windows`: an index into `classes` or a mask of them; -1 for none."""
    value = {name: 1 << index if multi_label else index for index, name in enumerate(classes)}
    known = (state if state is None else [value[name] for name in state if name in value] for state in states)
    return np.array([sum(each) if each or (multi_label and each == []) else -1 for each in known], np.int32)


def _in_order(segments: list[_Spooled]) -> Iterator[_Spooled]:
    """Sorted, with those that are neighbours in the spool too as one."""
    held, *others = sorted(segments, key=lambda segment: segment.order)
    for segment in others:
        if segment.offsets is held.offsets and segment.samples.start == held.samples.stop:
            held = replace(held, samples=slice(held.samples.start, segment.samples.stop))
        else:
            yield held
            held = segment
    yield held


def _near_labels(recording: Sensed, steps: int) -> Sensed:
    """Without the whole windows that are far from any label."""
    if (labelled := recording.labelled).all():
        return recording
    first, lengths = runs(counting(runs(recording.after_gap)[1]) % steps == 0)
    near = np.convolve(np.logical_or.reduceat(labelled, first), np.ones(2 * CONTEXT_WINDOWS + 1))
    return recording.without(np.repeat(near[CONTEXT_WINDOWS:-CONTEXT_WINDOWS] == 0, lengths))
