"""Takes each animal's windows through the model in order, as its collar would, and keeps all but their samples."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

import polars as pl

from aar.clocks import Clock
from aar.dataset import TimedWindows
from aar.errors import DataError
from aar.graph.decisions import Decisions
from aar.scoring.predictions import gathered
from aar_export.stored import Export
from aar_host.predict.native import Stream, decider

OnWindows: TypeAlias = Callable[[int], None]  # told of each batch's size


@dataclass(frozen=True)
class Followed:
    """`windows` has animal, file, start (in seconds on the file's clock) and after_gap, in order of animal and time."""

    windows: pl.DataFrame
    decisions: Decisions
    clocks: dict[str, Clock]  # by file


def follow(
    export: Export,
    batches: Iterable[TimedWindows],
    cache: Path,
    on_windows: OnWindows,
    columns: Callable[[TimedWindows], dict[str, pl.Series]] | None = None,
) -> Followed:
    """Scoring gives `columns`, to keep more of each batch. Only then are the decisions' scores kept too."""
    model = export.model
    model.require_counts()
    places: dict[str, list[pl.DataFrame]] = defaultdict(list)
    decisions: dict[str, list[Decisions]] = defaultdict(list)
    clocks = {}

    def keep(animal: str, ready: Decisions) -> None:
        decisions[animal].append(ready if columns else replace(ready, scores=ready.scores[:, :0].copy()))

    with decider(export, cache) as new_stream:
        streams: dict[str, Stream] = defaultdict(new_stream)  # batches of different animals may alternate
        for batch in batches:
            clocks[batch.file] = batch.clock
            place = {"animal": batch.animal, "file": batch.file, "start": batch.time, "after_gap": batch.starts}
            places[batch.animal].append(pl.DataFrame(place | (columns(batch) if columns else {})))
            keep(batch.animal, streams[batch.animal].feed(batch.samples, batch.starts))
            on_windows(len(batch.time))
        for animal, stream in streams.items():
            keep(animal, stream.flush())
    if not places:
        raise DataError(f"no recording runs for a whole window of {model.shape.seconds:g} s without a gap")
    # Not sorted by time: where a clock was set back, two sequences share their times.
    windows = pl.concat([part for animal in sorted(places) for part in places[animal]], how="diagonal")
    return Followed(windows, gathered([part for animal in sorted(places) for part in decisions[animal]]), clocks)
