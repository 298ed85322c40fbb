"""The way from a dataset's files to clean, labelled recordings."""

import re
from collections.abc import Iterator

from aar.dataset.annotating import Annotator
from aar.dataset.audit import Audit
from aar.dataset.cleaning.correcting import Corrections
from aar.dataset.cleaning.health import Health
from aar.dataset.cleaning.pairing import by_sensor, with_gyroscope
from aar.dataset.cleaning.repeats import Repeats
from aar.dataset.cleaning.timing import evenly_sampled, in_time_order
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
    try:
        yield from _read(dataset, audit)
    except DataError as error:
        if len(dataset.parts) > 1 and re.search(r"\[(columns|units|time)\]", str(error)):
            raise DataError(
                f"{error}\n# For one of the [[sources]], write [sources.units] and so on below it."
            ) from None
        raise


def _read(dataset: Dataset, audit: Audit) -> Iterator[Recording]:
    audit.note("Tables that were passed over, since `files` in dataset.toml does not name them", *dataset.passed_over)
    animals, repeats = Spellings(audit), Repeats(audit)
    readers = [_RecordingReader(part.description, animals, repeats, audit) for part in dataset.parts]
    healths = [Health(part.description.units, audit) for part in dataset.parts]
    shared = Annotator(dataset.annotations, dataset.description, audit)
    annotators = [
        shared if part.annotations is None else Annotator(part.annotations, part.description, audit)
        for part in dataset.parts
    ]
    labeller = LabelRules(audit)
    found = False
    for source in dataset.sources:
        reader, health, description = readers[source.part], healths[source.part], dataset.parts[source.part].description
        recordings = reader.recordings(source)
        if source.gyroscope:
            recordings = with_gyroscope(recordings, reader.recordings(source.gyroscope), audit)
        for recording in recordings:
            origin = reader.origins[recording.file, recording.animal]
            recording = health.checked(annotators[source.part].annotate(recording, source, origin, description))
            if len(recording) and health.sound:
                found = True
                yield labeller.label(recording, description.labels)
    for part, health in zip(dataset.parts, healths, strict=True):
        audit.note("exclude_animals names animals that no file has", *animals.unmet(part.description.exclude_animals))
        audit.note("[labels.offset] names animals that no file has", *animals.unmet([*part.description.labels.offset]))
        health.finish()
    if not found:
        raise DataError("\n".join(["The files hold no usable samples.", *audit.lines]))
    for annotator in dict.fromkeys(annotators):
        annotator.finish()
    labeller.finish([part.description.labels for part in dataset.parts])


class _RecordingReader:
    def __init__(self, description: Description, animals: Spellings, repeats: Repeats, audit: Audit) -> None:
        self._description, self._animals, self._repeats, self._audit = description, animals, repeats, audit
        self._corrections = Corrections(description)
        self.origins: dict[tuple[str, str], float] = {}  # by file and animal: the first row's time, even if dropped

    def recordings(self, source: Source) -> Iterator[Recording]:
        for rows in map(self._corrections.applied, read_rows(source, self._description, self._animals, self._audit)):
            sensors = [self._even(part, rows.time[0]) for part in by_sensor(rows, self._audit)]
            if len(sensors) == 2:
                yield from with_gyroscope(sensors[0], sensors[1], self._audit)
            elif sensors:
                yield from sensors[0]

    def _even(self, rows: Rows, first_row: float) -> list[Recording]:
        passes = in_time_order(rows, self._audit)
        self.origins.setdefault((rows.file, rows.animal), min(first_row, passes[0].time[0]))
        if not self._description.keep_repeats:
            self._repeats.refuse_copy(rows)
            passes = list(filter(len, map(self._repeats.unseen, passes)))
        stated_hz = None if rows.channels == GYROSCOPE else self._description.time.rate_hz
        return evenly_sampled(passes, stated_hz, self._audit)
