"""What annotation files say of each animal, and how their clocks relate to the recordings'."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl

from aar.arrays import Array
from aar.clocks import DAY, Clock, on_clock
from aar.dataset.audit import Audit, listed
from aar.dataset.description import Annotations, Description, Moment, toml
from aar.dataset.names import name_key
from aar.dataset.reading.intervals import NO_SUBJECT, Observation, read_observations, time_rules
from aar.dataset.reading.times import TimeReader
from aar.dataset.recording import Recording
from aar.dataset.sources import Source
from aar.dataset.zones import utc_offsets
from aar.errors import DataError


@dataclass(frozen=True, eq=False)
class Track:
    """What one observation says of one animal."""

    name: str
    rules: Annotations
    animal: str  # empty if the file does not say
    recording: str  # the stem of the recording's file, or empty for any
    observation: Observation
    start: tuple[float, Clock] | None  # when its clock read zero, if that is stated
    intervals: pl.DataFrame

    @property
    def clock(self) -> Clock:
        return self.start[1] if self.start else self.observation.clock

    @property
    def anchored(self) -> bool:
        """Or else its zero is still the start of some recording."""
        return self.start is not None or self.clock.dated

    @property
    def times(self) -> Array:
        """[intervals, 2]: starts and stops on `clock`."""
        zero = self.start[0] if self.start else 0.0
        return np.asarray(self.intervals["start", "stop"].to_numpy() + zero + (self.rules.offset or 0))

    @property
    def summary(self) -> str:
        first, last = map(self.clock.written, (self.times.min(), self.times.max()))
        return f"{self.animal or 'any animal'} from {first} to {last} in {self.name}"

    def times_for(self, recording: Recording, origin: float, zone: str | None) -> Array:
        """`times` on the clock of `recording`, whose file starts at `origin`."""
        times, clocks = self.times, (self.clock, recording.clock)
        if self.clock is recording.clock is Clock.TIME_OF_DAY:  # those past midnight are on the recording's second day
            return np.asarray(times + DAY * ((times[:, 1:] <= origin) & (times[:, :1] + DAY < recording.time[-1])))
        if self.clock is recording.clock or clocks == (Clock.TIME_OF_DAY, Clock.ELAPSED):
            return times
        if self.clock is Clock.ELAPSED and not self.anchored:
            self._refuse_later_observation(recording, origin)
            return times + origin
        if clocks == (Clock.LOCAL, Clock.UTC) and (zone := self.rules.time.zone or zone):
            return np.asarray(times - self._ahead_of_utc(zone))
        if self.clock.dated and recording.clock.dated and self.rules.offset is not None:
            return times
        if self.clock is Clock.TIME_OF_DAY:
            fix = "start: the date and time at which it reads 0:00:00 (midnight, or the start of the video)"
        elif self.clock.dated and recording.clock.dated:
            fix = 'offset: the seconds to add to its times. Or name the time zone under [time]: zone = "..."'
        elif recording.clock.dated:
            fix = "start as a date and time"
        else:
            fix = "an offset only after writing both files' times alike"
        raise DataError(
            f"{self.name} has {self.clock.value}, but {recording.file} has {recording.clock.value}. "
            f"Under [[annotations]], give {fix}."
        )

    def _refuse_later_observation(self, recording: Recording, origin: float) -> None:
        """BORIS's observation date is often just the day of scoring. One inside the recording hardly is."""
        if self.rules.start is None and self.rules.offset is None and recording.clock.dated:
            reader, date = TimeReader(self.rules.time.model_copy(update={"format": None})), np.nan
            with suppress(DataError):
                date = reader.seconds(self.observation.date)[0]
            if origin + 1 < date < recording.time[-1]:
                raise DataError(
                    f"{self.name} is dated {reader.clock.written(date)}, after {recording.file} began. Under "
                    '[[annotations]], say from when its times count: start = "observation date", start = "recording", '
                    "or a date and time."
                )

    def _ahead_of_utc(self, zone: str) -> Array:
        """A video's clock runs on when the wall clock changes, so only its start is looked up."""
        from_video = self.start and self.observation.clock is Clock.ELAPSED
        wall = np.array([[self.start[0]]]) if self.start and from_video else self.times - (self.rules.offset or 0)
        before, after = utc_offsets(wall, zone)
        if self.rules.repeated_hour is None and (before > after).any():
            raise DataError(
                f"{self.name}: {Clock.LOCAL.written(wall[before > after][0])} came twice in {zone}, as summer time "
                'ended. Under [[annotations]], say which pass is meant: repeated_hour = "first" or "second". '
                "If the file has both, write its times with their offset from UTC."
            )
        return after if self.rules.repeated_hour == "second" else before


def read_tracks(rules: Annotations, source: Source, description: Description, audit: Audit) -> list[Track]:
    observations = read_observations(source, rules, description, audit)
    unclear = _share_subjects(observations) if rules.start in (None, "recording") else len(observations) > 1
    if unclear and not isinstance(rules.start, dict) and rules.start != "observation date":
        raise DataError(_several_starts(source, observations))
    return [track for observation in observations for track in _tracks(observation, rules, source, description)]


def _tracks(observation: Observation, rules: Annotations, source: Source, description: Description) -> list[Track]:
    start = _start(observation, rules, source, description)
    if start is not None and observation.clock.dated:
        raise DataError(f"{source.name} has dates of its own, so [[annotations]] takes an offset for it, not a start.")
    subjects = {name_key(subject): animal for subject, animal in rules.subjects.items()}
    nobody = subjects.get(name_key(NO_SUBJECT), source.fields.get("animal", ""))
    if not nobody and (observation.intervals["subject"] != "").any():
        nobody = NO_SUBJECT  # beside named subjects, these are not to be given to whichever animal comes
    name, recording = f"{source.name} {observation.name}".strip(), source.fields.get("recording", "")
    return [
        Track(name, rules, subjects.get(name_key(subject), subject or nobody), recording, observation, start, part)
        for (subject,), part in observation.intervals.partition_by("subject", as_dict=True).items()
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
    if start is None or start == "recording":
        return None
    if not isinstance(start, str):
        return on_clock(start)
    reader = TimeReader(time_rules(rules, description).model_copy(update={"format": None}))
    seconds = reader.seconds(observation.date)[0]
    if not reader.clock.dated:
        raise DataError(f"{source.name} states no observation date. Give its start as a date and time.")
    return seconds, reader.clock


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
