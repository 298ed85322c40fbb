"""Cuts recordings as a collar does: window after window, across labels and files, but never across a gap."""

import math
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from aar.arrays import Array
from aar.clocks import Clock
from aar.dataset.cutting import Cutter
from aar.dataset.recording import Sensed, State, changes, runs


@dataclass(frozen=True)
class Cut:
    """Consecutive windows of one animal, which all start in `recording.file`."""

    recording: Sensed
    first: Array  # [n]: each window's first sample
    starts: Array  # bool [n]: whether a sequence begins


@dataclass(frozen=True)
class _Segment:
    file: str
    clock: Clock
    start: float
    stop: float
    samples: int
    label: State  # the one that holds from end to end, if one does


class Sequencer:
    """Takes each animal's recordings in order of time.

    Many datasets are clips: a file or a segment for each bout. A model that starts afresh with each clip is told when
    the behaviour changes, which no collar is. `join_clips`, for training and scoring, lays clips end to end.
    """

    def __init__(self, cutter: Cutter, join_clips: bool) -> None:
        self._cutter, self._join_clips = cutter, join_clips
        # By animal: its last segment, and the samples that the next window would start with.
        self._ends: dict[str, tuple[_Segment, Sensed]] = {}

    def cut(self, recording: Sensed) -> Iterator[Cut]:
        last, tail = self._ends.get(recording.animal, (None, None))
        segments = _segments(recording)
        after_gap = recording.after_gap.copy()
        after_gap[recording.after_gap] = [
            not (before and self._goes_on(before, after, recording, across_files=before is last))
            for before, after in zip([last, *segments], segments, strict=False)
        ]
        whole = replace(recording, after_gap=after_gap)
        held = len(tail) if tail and not after_gap[0] else 0
        if tail and held:
            whole = _joined(tail, whole)
        opens, lengths = runs(whole.after_gap | (np.arange(len(whole)) == 0))
        first = self._cutter.starts(opens, lengths)
        earlier = replace(whole, file=tail.file, clock=tail.clock) if tail and held else whole
        for owner, chosen in (earlier, first[first < held]), (whole, first[first >= held]):
            yield from (Cut(owner, batch, whole.after_gap[batch]) for batch in self._cutter.batches(chosen))
        following = max([opens[-1], *(first[-1:] + self._cutter.stride)])
        left = np.arange(following, len(whole))  # an index copies, so that the rest can be freed
        owner = earlier if following < held else whole
        self._ends[recording.animal] = segments[-1], replace(owner.take(left), after_gap=whole.after_gap[left])

    def _goes_on(self, before: _Segment, after: _Segment, recording: Sensed, across_files: bool) -> bool:
        slack = recording.max_step + 1 / recording.rate_hz
        if across_files and before.clock is after.clock and abs(after.start - before.stop) <= slack:
            return True
        if not self._join_clips or before.label is None or after.label is None:
            return False
        # A logger that sleeps between bursts of one length starts afresh on the animal too.
        return before.file != after.file or (before.label != after.label and before.samples != after.samples)


def file_order(file: str, start: float, clock: Clock, join_clips: bool) -> tuple[float, int]:
    """A key to sort files by. Clips that all start at zero are shuffled, as their names would sort them by label."""
    return start if clock.dated else math.floor(start), zlib.crc32(file.encode(errors="replace")) * join_clips


def _segments(recording: Sensed) -> list[_Segment]:
    first, lengths = runs(recording.after_gap)
    mixed = np.logical_or.reduceat(changes(recording.state) & ~recording.after_gap, first)
    stops = recording.time[first + lengths - 1] + 1 / recording.rate_hz
    labels = [
        None if varies else recording.states[at] for varies, at in zip(mixed, recording.state[first], strict=True)
    ]
    return [
        _Segment(recording.file, recording.clock, *facts)
        for facts in zip(recording.time[first].tolist(), stops.tolist(), lengths.tolist(), labels, strict=True)
    ]


def _joined(tail: Sensed, recording: Sensed) -> Sensed:
    states = tuple(dict.fromkeys(recording.states + tail.states))
    renumbered = [np.array([*map(states.index, part.states)], np.int32)[part.state] for part in (tail, recording)]
    return replace(
        recording,
        time=np.concatenate([tail.time, recording.time]),
        values=np.concatenate([tail.values, recording.values]),
        after_gap=np.concatenate([tail.after_gap, recording.after_gap]),
        state=np.concatenate(renumbered),
        states=states,
    )
