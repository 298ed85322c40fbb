"""Every window of some recordings, labelled or not, as they are read."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from aar.arrays import Array
from aar.clocks import Clock
from aar.dataset.audit import Audit
from aar.dataset.cutting import Cutter
from aar.dataset.loading import read_recordings
from aar.dataset.reading.rows import first_time
from aar.dataset.recording import Recording, State, class_names
from aar.dataset.sequences import Sequencer, file_order
from aar.dataset.sources import Data, Dataset, Source, open_dataset
from aar.dataset.truth import Truth
from aar.sensor import WindowShape
from aar.windows import Windowing


@dataclass(frozen=True)
class TimedWindows:
    """Consecutive windows of one animal."""

    animal: str
    file: str
    clock: Clock
    time: Array  # float64 [n]: of each first sample, in seconds on `clock`
    samples: Array  # int16 counts, [n, steps, channels]
    labels: list[State]  # the classes that hold in more than half of each window
    starts: Array  # bool [n]: whether a sequence begins, or goes on, even from the animal's last batch
    classes: tuple[str, ...]
    seconds: Array  # float32 [n, classes]: the time for which each holds in the window
    labelled: Array  # float32 [n]: the seconds that have a label
    multi_label: bool


def timed_windows(
    data: Data,
    shape: WindowShape,
    overlap: float = 0.0,
    audit: Audit | None = None,
    truth: Truth | None = None,
    on_recording: Callable[[Recording], None] | None = None,
) -> Iterator[TimedWindows]:
    """Every window of `shape` in `data`, as a collar would cut them: across labels and files, but never across a gap.

    They come in order of time, in batches of bounded size. A fault in the data may be raised after some have come.
    `audit` collects what was dropped. `truth` collects the labelled bouts, to score against; with it, files that each
    hold one bout are laid end to end, so that no sequence starts where the behaviour changes.
    `on_recording` is shown each recording at its own rate, before it is cut.
    """
    dataset, audit = open_dataset(data), audit or Audit()
    cutter = Cutter.of(shape, Windowing(overlap=overlap), dataset.description)
    sequencer = Sequencer(cutter, join_clips=truth is not None)
    for recording in read_recordings(in_order_of_time(dataset, join_clips=truth is not None), audit):
        if on_recording:
            on_recording(recording)
        sensed = cutter.sensed(recording, audit)
        if truth is not None:
            truth.add(sensed)
        for cut in sequencer.cut(sensed):
            part, first = cut.recording, cut.first
            classes = class_names(part.states)
            seconds = (cutter.held(part, first, classes) / part.rate_hz).astype(np.float32)
            yield TimedWindows(
                animal=part.animal,
                file=part.file,
                clock=part.clock,
                time=part.time[first],
                samples=cutter.samples(part, first, audit),
                labels=cutter.prevailing(part, first),
                starts=cut.starts,
                classes=tuple(classes),
                seconds=seconds[:, :-1],
                labelled=seconds[:, -1],
                multi_label=part.multi_label,
            )


def in_order_of_time(dataset: Dataset, join_clips: bool = False) -> Dataset:
    """The dataset with its files sorted by their first rows, since names such as 31-05 and 01-06 do not sort so."""

    def order(source: Source) -> tuple[float, int]:
        return file_order(source.name, *first_time(source, dataset.parts[source.part].description), join_clips)

    return replace(dataset, sources=tuple(sorted(dataset.sources, key=order))) if dataset.sources[1:] else dataset
