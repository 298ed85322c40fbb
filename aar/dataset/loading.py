"""The way from a dataset's files to clean, labelled recordings."""

from collections.abc import Iterator
from dataclasses import replace

from aar.clocks import DAY, Clock
from aar.dataset.annotating import Annotator
from aar.dataset.audit import Audit
from aar.dataset.cleaning.health import Health
from aar.dataset.cleaning.pairing import by_sensor, with_gyroscope
from aar.dataset.cleaning.repeats import Repeats
from aar.dataset.cleaning.timing import evenly_sampled, in_time_order, past_midnight
from aar.dataset.description import Description
from aar.dataset.labels import LabelRules
from aar.dataset.names import Spellings
from aar.dataset.reading.rows import read_rows
from aar.dataset.recording import Recording, Rows
from aar.dataset.sources import Dataset, Source
from aar.errors import DataError
from aar.sensor import GYROSCOPE


def read_recordings(dataset: Dataset, audit: Audit) -> Iterator[Recording]:
    """Recordings one at a time. Some faults show only across files, so the error may follow the last of them."""
    description = dataset.description
    audit.note("Tables that were passed over, since `files` in dataset.toml does not name them", *dataset.passed_over)
    reader = _RecordingReader(description, audit)
    annotator = Annotator(dataset, audit)
    health = Health(description.units, audit)
    labeller = LabelRules(description.labels, audit)
    found = False
    for source in dataset.sources:
        recordings = reader.recordings(source)
        if source.gyroscope:
            recordings = with_gyroscope(recordings, reader.recordings(source.gyroscope), audit)
        for recording in recordings:
            origin = reader.origins[recording.file, recording.animal]
            recording = health.checked(annotator.annotate(recording, source, origin))
            if len(recording) and health.sound:
                found = True
                yield labeller.label(recording)
    audit.note("exclude_animals names animals that no file has", *reader.animals.unmet(description.exclude_animals))
    audit.note("[labels.offset] names animals that no file has", *reader.animals.unmet(list(description.labels.offset)))
    health.finish()
    if not found:
        raise DataError("\n".join(["The files hold no usable samples.", *audit.lines]))
    annotator.finish()
    labeller.finish()


class _RecordingReader:
    def __init__(self, description: Description, audit: Audit) -> None:
        self._description, self._audit = description, audit
        self.animals, self._repeats = Spellings(audit), Repeats(audit)
        # By file and animal: the time of the first row, even if it is dropped, and of the last so far.
        self.origins: dict[tuple[str, str], float] = {}
        self._ends: dict[tuple[str, str], float] = {}

    def recordings(self, source: Source) -> Iterator[Recording]:
        for rows in map(self._on_its_day, read_rows(source, self._description, self.animals, self._audit)):
            sensors = [self._even(part, rows.time[0]) for part in by_sensor(rows, self._audit)]
            if len(sensors) == 2:
                yield from with_gyroscope(sensors[0], sensors[1], self._audit)
            elif sensors:
                yield from sensors[0]

    def _on_its_day(self, rows: Rows) -> Rows:
        """Times of day go on counting past midnight, also from one piece of a long file to the next."""
        if rows.clock is not Clock.TIME_OF_DAY:
            return rows
        time = past_midnight(rows.time)
        time = time + DAY * max(round((self._ends.get((rows.file, rows.animal), 0) - time[0]) / DAY), 0)
        self._ends[rows.file, rows.animal] = time[-1]
        return replace(rows, time=time)

    def _even(self, rows: Rows, first_row: float) -> list[Recording]:
        passes = in_time_order(rows, self._audit)
        self.origins.setdefault((rows.file, rows.animal), min(first_row, passes[0].time[0]))
        if not self._description.keep_repeats:
            self._repeats.refuse_copy(rows)
            passes = list(filter(len, map(self._repeats.unseen, passes)))
        stated_hz = None if rows.channels == GYROSCOPE else self._description.time.rate_hz
        return evenly_sampled(passes, stated_hz, self._audit)
