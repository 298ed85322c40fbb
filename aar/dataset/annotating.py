"""Lays the intervals of annotation files on the recordings that they belong to."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from aar.arrays import Array
from aar.clocks import DAY, Clock, on_clock
from aar.dataset.audit import Audit, listed
from aar.dataset.description import Annotations, Description, Moment, toml
from aar.dataset.labels import UNLABELLED, shifted
from aar.dataset.names import name_key
from aar.dataset.reading.intervals import NO_SUBJECT, Observation, read_observations, time_rules
from aar.dataset.reading.times import TimeReader
from aar.dataset.recording import Recording, State
from aar.dataset.sources import Dataset, Source
from aar.errors import DataError

_OBSERVED = ""  # in place of a label, for the span in which somebody was watching
_SLACK = 1e-4  # seconds, so that rounding does not move a sample across a boundary


@dataclass
class _Track:
    """What one observation says of one animal."""

    name: str
    rules: Annotations
    animal: str  # empty if the file does not say
    recording: str  # the stem of the recording's file, or empty for any
    clock: Clock
    anchored: bool  # or else its zero is still the start of some recording
    intervals: pl.DataFrame
    used_by: tuple[str, str] | None = None  # animal and file


class Annotator:
    def __init__(self, dataset: Dataset, audit: Audit) -> None:
        self._audit, self._labels = audit, dataset.description.labels
        self._tracks: dict[str, list[_Track]] = defaultdict(list)
        self._spans: dict[tuple[str, str], tuple[float, float, Clock]] = {}
        for rules, source in dataset.annotations:
            observations = read_observations(source, rules, dataset.description, audit)
            unclear = _share_subjects(observations) if rules.start is None else len(observations) > 1
            if unclear and not isinstance(rules.start, dict | str):
                raise DataError(_several_starts(source, observations))
            for observation in observations:
                for track in _tracks(observation, rules, source, dataset.description):
                    self._tracks[name_key(track.animal)].append(track)
        self._active = bool(dataset.annotations)

    def annotate(self, recording: Recording, source: Source, origin: float) -> Recording:
        """`origin` is the time at which the recording's file starts."""
        offset = self._labels.offset_of(recording.animal)
        if not self._active:
            return shifted(recording, offset)
        key = (recording.animal, recording.file)
        self._spans[key] = (origin, recording.time[-1], recording.clock)
        stems = {"", source.stem.casefold(), source.fields.get("stem", "").casefold()}
        events: list[tuple[Array, Array, list[str]]] = []
        for track in self._tracks[name_key(recording.animal)] + self._tracks[""]:
            if track.recording.casefold() not in stems:
                continue
            times = _shift(track, recording, origin) + offset + track.intervals["start", "stop"].to_numpy()
            if track.clock is recording.clock is Clock.TIME_OF_DAY:
                times += DAY * ((times[:, 1:] <= origin) & (times[:, :1] + DAY < recording.time[-1]))  # past midnight
            ends = np.searchsorted(recording.time, times - _SLACK)
            watched = np.array([ends.min(), ends.max()])
            if watched[0] == watched[1]:
                continue
            _claim(track, key)
            if track.rules.covers == "recording":
                watched = np.array([0, len(recording)])
            labels = track.intervals["label"].to_list()
            events += [(ends[:, 0], ends[:, 1], labels), (watched[:1], watched[1:], [_OBSERVED])]
        state, states = _sweep(events, len(recording))
        return replace(recording, state=state, states=states)

    def finish(self) -> None:
        tracks = [track for tracks in self._tracks.values() for track in tracks]
        unused = [_summary(track) for track in tracks if track.used_by is None]
        if tracks and len(unused) == len(tracks):
            spans = [f"{a} from {c.written(t0)} to {c.written(t1)}" for (a, _), (t0, t1, c) in self._spans.items()]
            raise DataError(
                f"No annotation falls on a recording.\nAnnotated: {listed(unused)}\nRecorded: {listed(spans)}\n"
                'Under [[annotations]], match the names with subjects = { "subject" = "animal" }, '
                "and the clocks with start or offset."
            )
        self._audit.note("Annotations that fall on no recording", *unused)


def _tracks(observation: Observation, rules: Annotations, source: Source, description: Description) -> list[_Track]:
    start = _start(observation, rules, source, description)
    if start is not None and observation.clock.dated:
        raise DataError(f"{source.name} has dates of its own, so [[annotations]] takes an offset for it, not a start.")
    zero, clock = start or (0.0, observation.clock)
    intervals = observation.intervals.with_columns(pl.col("start", "stop") + zero + (rules.offset or 0))
    subjects = {name_key(subject): animal for subject, animal in rules.subjects.items()}
    nobody = subjects.get(name_key(NO_SUBJECT), source.fields.get("animal", ""))
    if not nobody and (intervals["subject"] != "").any():
        nobody = NO_SUBJECT  # beside named subjects, these are not to be given to whichever animal comes
    return [
        _Track(
            name=f"{source.name} {observation.name}".strip(),
            rules=rules,
            animal=subjects.get(name_key(part["subject"][0]), part["subject"][0] or nobody),
            recording=source.fields.get("recording", ""),
            clock=clock,
            anchored=start is not None or clock.dated,
            intervals=part,
        )
        for part in intervals.partition_by("subject")
    ]


def _start(
    observation: Observation, rules: Annotations, source: Source, description: Description
) -> tuple[float, Clock] | None:
    """When the observation's clock read zero."""
    start: Moment | str | None
    if isinstance(rules.start, dict):
        keys = (observation.name, source.name, source.path.name, source.stem)
        if (start := next((rules.start[key] for key in keys if key in rules.start), None)) is None:
            raise DataError(f"start under [[annotations]] has no entry for {toml(observation.name or source.name)}.")
    else:
        start = rules.start
    if not isinstance(start, str):
        return None if start is None else on_clock(start)
    reader = TimeReader(time_rules(rules, description).model_copy(update={"format": None}))
    seconds = reader.seconds(observation.date)[0]
    if not reader.clock.dated:
        raise DataError(f"{source.name} states no observation date. Give its start as a date and time.")
    return seconds, reader.clock


def _shift(track: _Track, recording: Recording, origin: float) -> float:
    """What to add to the track's times to put them on the recording's clock."""
    if track.clock is recording.clock or (track.clock, recording.clock) == (Clock.TIME_OF_DAY, Clock.ELAPSED):
        return 0.0
    if track.clock is Clock.ELAPSED and not track.anchored:
        return origin
    if track.clock.dated and recording.clock.dated and track.rules.offset is not None:
        return 0.0
    if track.clock is Clock.TIME_OF_DAY:
        fix = "start: the date and time at which it reads 0:00:00 (midnight, or the start of the video)"
    elif track.clock.dated and recording.clock.dated:
        fix = f"offset: the seconds to add to its times (for times in UTC+2 against UTC, {-DAY / 12:.0f}), or 0"
    elif recording.clock.dated:
        fix = "start as a date and time"
    else:
        fix = "an offset only after writing both files' times alike"
    raise DataError(
        f"{track.name} has {track.clock.value}, but {recording.file} has {recording.clock.value}. "
        f"Under [[annotations]], give {fix}."
    )


def _claim(track: _Track, key: tuple[str, str]) -> None:
    """Refuse to guess which of two recordings a track is about."""
    earlier, track.used_by = track.used_by or key, key
    if earlier[0] != key[0] or (earlier != key and not track.anchored):
        raise DataError(
            f"{track.name} could belong to {earlier[0]} in {earlier[1]} or to {key[0]} in {key[1]}. "
            "Under [[annotations]], put {animal} or {recording} in the files pattern, or give subjects or start."
        )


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


def _summary(track: _Track) -> str:
    times = track.intervals["start", "stop"].to_numpy()
    first, last = map(track.clock.written, (times.min(), times.max()))
    return f"{track.animal or 'any animal'} from {first} to {last} in {track.name}"


def _share_subjects(observations: list[Observation]) -> bool:
    """Whether one subject has several observations that each count from their own zero."""
    subjects = [name for part in observations if not part.clock.dated for name in part.intervals["subject"].unique()]
    return len(set(subjects)) < len(subjects)


def _several_starts(source: Source, observations: list[Observation]) -> str:
    return (
        f"{source.name} holds the observations {listed(o.name for o in observations)}, each with its own clock. "
        f'Under [[annotations]], give start = "observation date", '
        f"or start = {{ {toml(observations[0].name)} = ..., ... }}"
    )
