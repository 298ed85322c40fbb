"""Each window's label in its place in time, and the tables that follow from that."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from aar.arrays import Array
from aar.clocks import DAY, Clock
from aar.dataset import TimedWindows
from aar.dataset.recording import changes, runs
from aar.errors import DataError
from aar.graph.heads.base import memberships
from aar.graph.model import Model

_SLACK = 0.1  # of a window: how far from the end of one the next may start, and still follow it


@dataclass(frozen=True)
class Timeline:
    """`windows` has animal, file, start and stop (seconds on `clock`), label, and after_gap, in order of time."""

    model: Model
    clock: Clock
    windows: pl.DataFrame
    zone: str | None = None  # in which days begin, for times in UTC

    def labels(self) -> pl.DataFrame:
        """A row for each window."""
        distinct = self.windows["label"].unique().to_numpy()
        names = [" + ".join(np.array(self.model.classes)[holds]) for holds in self.holds(distinct)]
        label = pl.col("label").replace_strict(distinct, names, return_dtype=pl.String)
        return self._written(self.windows.select("animal", "file", "start", "stop", model_label=label))

    def bouts(self) -> pl.DataFrame:
        """A row for each unbroken run of one behaviour."""
        parts = []
        for behaviour, holds in zip(self.model.classes, self.holds(self.windows["label"].to_numpy()).T, strict=True):
            bouts = self.runs_of(holds).filter("value")
            parts.append(bouts.with_columns(model_label=pl.lit(behaviour), seconds=_seconds().round(3)))
        return self._written(
            pl.concat(parts)
            .sort("first", maintain_order=True)
            .select("animal", "file", "start", "stop", "model_label", "seconds")
        )

    def budgets(self) -> pl.DataFrame:
        """A row for each animal, day and behaviour. A window counts towards the day on which it starts."""
        start = pl.col("start")
        day = self.on_the_wall(start).dt.date() if self.clock.dated else (start // DAY + 1).cast(pl.Int64)
        keys = ["animal", "day"] if self.clock.dated else ["animal", "file", "day"]
        windows = self.windows.with_columns(day=day, minutes=_seconds() / 60)
        parts = [
            windows.with_columns(holds=holds)
            .group_by(keys, maintain_order=True)
            .agg(
                model_label=pl.lit(behaviour),
                minutes=pl.col("minutes").filter("holds").sum(),
                recorded_minutes=pl.col("minutes").sum(),
            )
            for behaviour, holds in zip(self.model.classes, self.holds(windows["label"].to_numpy()).T, strict=True)
        ]
        return (
            pl.concat(parts)
            .with_columns(share=pl.col("minutes") / pl.col("recorded_minutes"))
            .with_columns(pl.col(pl.Float64).round(4))
            .sort(keys, maintain_order=True)
        )

    def runs_of(self, values: Array) -> pl.DataFrame:
        """Each unbroken run of windows with one value: its first window's row and index, its length and its stop."""
        first, lengths = runs(changes(values) | self.windows["after_gap"].to_numpy())
        stop = self.windows["stop"].gather(first + lengths - 1)
        return self.windows[first].with_columns(stop=stop, value=values[first], first=first, windows=lengths)

    def on_the_wall(self, seconds: pl.Expr) -> pl.Expr:
        """Dated `seconds` as a clock in the zone shows them."""
        moment = (seconds * 1e3).round().cast(pl.Int64).cast(pl.Datetime("ms", "UTC"))
        return moment.dt.convert_time_zone(self.zone or "UTC").dt.replace_time_zone(None)

    def holds(self, labels: Array) -> Array:
        """[labels, behaviours]: whether each behaviour holds."""
        return memberships(labels, len(self.model.classes), self.model.multi_label)

    def _written(self, table: pl.DataFrame) -> pl.DataFrame:
        return table.with_columns(pl.Series(end, map(self.clock.written, table[end])) for end in ("start", "stop"))


def label_windows(
    model: Model, batches: Iterable[TimedWindows], classify: Callable[[Array], Array], zone: str | None = None
) -> Timeline:
    """Keep each window's label and place, and none of its samples."""
    parts, first = [], None
    for batch in batches:
        first = first or batch
        _check_clock(batch, first, zone)
        columns = {"animal": batch.animal, "file": batch.file, "start": batch.time, "label": classify(batch.samples)}
        parts.append(pl.DataFrame(columns))
    if first is None:
        raise DataError(f"no recording runs for a whole window of {model.shape.seconds:g} s without a gap")
    return Timeline(model, first.clock, _in_order(pl.concat(parts), first.clock, model.shape.seconds), zone)


def _check_clock(batch: TimedWindows, first: TimedWindows, zone: str | None) -> None:
    if batch.clock is not first.clock and (batch.clock.dated or first.clock.dated):
        raise DataError(
            f"{first.file} has {first.clock.value}, but {batch.file} has {batch.clock.value}; predict them apart"
        )
    if zone and batch.clock is not Clock.UTC:
        raise DataError(f"--timezone is for {Clock.UTC.value}, and {batch.file} has {batch.clock.value}")


def _in_order(windows: pl.DataFrame, clock: Clock, seconds: float) -> pl.DataFrame:
    """Dated files of one animal join up. A logger's clock drifts, so a window stops where the next one starts."""
    start, source = pl.col("start"), ["animal"] if clock.dated else ["animal", "file"]
    follows = pl.all_horizontal(
        (start.diff() - seconds).abs() <= _SLACK * seconds, *(pl.col(key) == pl.col(key).shift() for key in source)
    ).fill_null(False)
    return windows.sort(["animal", "start"] if clock.dated else "animal", maintain_order=True).with_columns(
        after_gap=~follows, stop=pl.when(follows.shift(-1)).then(start.shift(-1)).otherwise(start + seconds)
    )


def _seconds() -> pl.Expr:
    return pl.col("stop") - pl.col("start")
