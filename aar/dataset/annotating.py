"""Lays the intervals of annotation files on the recordings that they belong to."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from aar.arrays import Array
from aar.clocks import DAY, Clock
from aar.dataset.audit import Audit, listed
from aar.dataset.description import Description
from aar.dataset.labels import UNLABELLED, shifted
from aar.dataset.names import name_key
from aar.dataset.recording import Recording, State
from aar.dataset.sources import AnnotationFiles, Source
from aar.dataset.tracks import Track, read_tracks
from aar.errors import DataError

_OBSERVED = ""  # in place of a label, for the span in which somebody was watching
_SLACK = 1e-4  # seconds, so that rounding does not move a sample across a boundary
_MAX_OVERRUN = 4  # plain numbers that run this many times as long as their recording are hardly seconds
_UNITS = 'time = { unit = "ms" } for milliseconds, time = { rate_hz = ... } for frames, or time = { unit = "s" }'


@dataclass
class _Use:
    """How a track has fallen on the recordings so far."""

    animal: str
    file: str
    covered: Array  # [intervals]: seconds that fell on samples
    ends_found: Array  # [intervals, 2]: in how many recordings each start and stop lay
    slack: float = 1.0  # seconds by which `covered` may be off, since samples are discrete
    recorded_to: float = -np.inf  # the end of the recordings, on the track's own clock


class Annotator:
    def __init__(self, files: AnnotationFiles, description: Description, audit: Audit) -> None:
        self._audit, self._active = audit, bool(files)
        self._tracks: dict[str, list[Track]] = defaultdict(list)
        self._uses: dict[Track, _Use] = {}
        self._spans: dict[tuple[str, str], tuple[float, float, Clock]] = {}  # by animal and file
        self._set_back: set[tuple[str, str]] = set()
        for rules, source in files:
            for track in read_tracks(rules, source, description, audit):
                self._tracks[name_key(track.animal)].append(track)

    def annotate(self, recording: Recording, source: Source, origin: float, description: Description) -> Recording:
        """`origin` is the time at which the recording's file starts."""
        offset = description.labels.offset_of(recording.animal)
        if not self._active:
            return shifted(recording, offset)
        key = (recording.animal, recording.file)
        if key in self._spans and recording.time[0] < self._spans[key][1]:
            self._set_back.add(key)
        self._spans[key] = (origin, recording.time[-1], recording.clock)
        stems = {"", source.stem.casefold(), source.fields.get("stem", "").casefold()}
        names = {name_key(recording.animal), name_key(recording.animal.removeprefix(description.animal_prefix)), ""}
        events: list[tuple[Array, Array, list[str]]] = []
        for track in (track for name in sorted(names) for track in self._tracks.get(name, ())):
            if track.recording.casefold() not in stems:
                continue
            times = track.times_for(recording, origin, description.time.zone) + offset
            ends = np.searchsorted(recording.time, times - _SLACK)
            watched = np.array([ends.min(), ends.max()])
            if watched[0] == watched[1]:
                continue
            self._record_use(track, recording, times, ends)
            if track.rules.covers == "recording":
                watched = np.array([0, len(recording)])
            labels = track.intervals["label"].to_list()
            events += [(ends[:, 0], ends[:, 1], labels), (watched[:1], watched[1:], [_OBSERVED])]
        state, states = _sweep(events, len(recording))
        return replace(recording, state=state, states=states)

    def finish(self) -> None:
        tracks = [track for tracks in self._tracks.values() for track in tracks]
        unused = [track.summary for track in tracks if track not in self._uses]
        if tracks and not self._uses:
            spans = [f"{a} from {c.written(t0)} to {c.written(t1)}" for (a, _), (t0, t1, c) in self._spans.items()]
            raise DataError(
                f"No annotation falls on a recording.\nAnnotated: {listed(unused)}\nRecorded: {listed(spans)}\n"
                'Under [[annotations]], match the names with subjects = { "subject" = "animal" }, '
                "and the clocks with start or offset."
                + f" If its numbers are no seconds, give their unit: {_UNITS}."
                * tracks[0].observation.unit_assumed
            )
        self._audit.note("Annotations that fall on no recording", *unused)
        for track, use in self._uses.items():
            _refuse_other_unit(track, use)
            self._audit.note("Annotated time that lies outside the recordings, or in their gaps", *_missed(track, use))

    def _record_use(self, track: Track, recording: Recording, times: Array, ends: Array) -> None:
        """Refuse to guess which of two recordings a track is about, or which pass of a clock that was set back."""
        use = self._uses.setdefault(
            track, _Use(recording.animal, recording.file, np.zeros(len(ends)), np.zeros_like(ends))
        )
        if use.animal != recording.animal or (use.file != recording.file and not track.anchored):
            raise DataError(
                f"{track.name} could belong to {use.animal} in {use.file} or to {recording.animal} in "
                f"{recording.file}. Under [[annotations]], put {{animal}} or {{recording}} in the files pattern, "
                "or give subjects or start."
            )
        use.covered += (ends[:, 1] - ends[:, 0]) / recording.rate_hz
        found = ~np.append(recording.after_gap, True)[ends]
        found[:, 0] |= abs(recording.time[ends[:, 0].clip(max=len(recording) - 1)] - times[:, 0]) < _SLACK
        use.ends_found += found
        use.slack = max(use.slack, 2 / recording.rate_hz)
        use.recorded_to = max(use.recorded_to, recording.time[-1] - times[0, 0] + track.intervals["start"][0])
        twice = (use.ends_found > 1).any(axis=1)
        if (recording.animal, recording.file) not in self._set_back:
            # Between files, a repeated time is a second logger, unless it is in the night on a wall clock.
            twice &= (recording.clock is Clock.LOCAL) & (times % DAY <= DAY / 6).any(axis=1)
        if twice.any():
            at = int(twice.argmax())
            start, stop = map(recording.clock.written, times[at])
            raise DataError(
                f"The clock of {recording.file} was set back, so {track.intervals['label'][at]!r} from "
                f"{start} to {stop} in {track.name} could lie in either pass of it. If summer time ended, name the "
                'time zone under [time] in dataset.toml: zone = "Continent/City". If not, split the file at the jump.'
            )


def _refuse_other_unit(track: Track, use: _Use) -> None:
    last = track.intervals["stop"].to_numpy().max()
    if track.observation.unit_assumed and last > _MAX_OVERRUN * use.recorded_to:
        raise DataError(
            f"{track.name} runs to {last:,.0f}, but the recording of {use.animal} ends at {use.recorded_to:,.0f} s, "
            f"so its times may not be seconds. If they are, {listed(_missed(track, use))} lie outside the recording. "
            f"Under [[annotations]], give their unit: {_UNITS}."
        )


def _missed(track: Track, use: _Use) -> list[str]:
    lengths = np.diff(track.times)[:, 0]
    missed = track.intervals.select("label", seconds=lengths - use.covered).filter(
        lengths - use.covered > use.slack + lengths / 100
    )
    totals = missed.group_by("label").agg(pl.col("seconds").sum())
    return [f"{seconds:.0f} s of {label} for {use.animal} in {track.name}" for label, seconds in totals.rows()]


def _sweep(events: list[tuple[Array, Array, list[str]]], samples: int) -> tuple[Array, tuple[State, ...]]:
    """Each sample's state, from labels that hold between two sample numbers."""
    steps: dict[int, list[tuple[str, int]]] = defaultdict(list, {0: []})
    for starts, stops, labels in events:
        for at in np.flatnonzero(starts < stops):
            steps[starts[at]].append((labels[at], 1))
            steps[stops[at]].append((labels[at], -1))
    holding: Counter[str] = Counter()
    states: dict[State, int] = {}
    edges, index = sorted(steps), []
    for edge in edges:
        for label, step in steps[edge]:
            holding[label] += step
        holding = +holding
        state = frozenset(holding.keys() - {_OBSERVED} if holding else UNLABELLED[:1])
        index.append(states.setdefault(state, len(states)))
    return np.repeat(np.array(index, np.int32), np.diff([*edges, samples])), tuple(states)
