"""What each animal did and when: each window's label in its place in time, and the tables that follow from that."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from aar.arrays import Array
from aar.clocks import DAY, Clock
from aar.dataset.recording import changes, runs
from aar.dataset.zones import zone_named
from aar.graph.model import Model
from aar.scoring.predictions import SLACK, behaviours_of, decision_columns, label_names
from aar.scoring.tally import MINUTES_A_DAY
from aar_host.predict.following import Followed

_SECONDS = pl.col("stop") - pl.col("start")
_QUARTER = 900  # seconds
_PLACE = ("animal", "file", "start", "stop")


@dataclass(frozen=True, eq=False)
class Activity:
    """`windows` has animal, file, start and stop (seconds on `clock`), after_gap, label, confidence and flag."""

    model: Model
    clock: Clock
    windows: pl.DataFrame
    zone: str | None = None  # in which days begin, for times in UTC

    @classmethod
    def of(cls, model: Model, followed: Followed, zone: str | None = None) -> Self:
        """A logger's clock drifts, so a window stops where the next one starts."""
        start, seconds, decisions = pl.col("start"), model.shape.seconds, followed.decisions
        after_gap = pl.col("after_gap") | ((start.diff() - seconds).abs() > SLACK * seconds).fill_null(True)
        windows = followed.windows.with_columns(
            after_gap=after_gap,
            stop=pl.when(~after_gap.shift(-1)).then(start.shift(-1)).otherwise(start + seconds),
            label=decisions.labels,
            **decision_columns(decisions.confidence, decisions.flags, model.calibrated),
        )
        return cls(model, next(iter(followed.clocks.values())), windows, zone)

    @cached_property
    def labels(self) -> pl.DataFrame:
        """A row for each window."""
        names = label_names(self.windows["label"].to_numpy(), self.model.classes, self.model.multi_label)
        return self.windows.select(*_PLACE, names.alias("model_label"), "confidence", "flag")

    @cached_property
    def bouts(self) -> pl.DataFrame:
        """A row for each unbroken run of one behaviour."""
        parts = [
            self.runs_of(holds).filter("value").with_columns(model_label=pl.lit(behaviour), seconds=_SECONDS.round(3))
            for behaviour, holds in self._behaviours.items()
        ]
        return pl.concat(parts).sort("first", maintain_order=True).select(*_PLACE, "model_label", "seconds")

    @cached_property
    def budgets(self) -> pl.DataFrame:
        """A row for each animal, day and behaviour. A window or a bout counts towards the day on which it starts."""
        keys = ["animal", "day"] if self.clock.dated else ["animal", "file", "day"]
        totals = self._totals(keys).with_columns(share=_of_judged_time("minutes"))
        columns = "model_label", "minutes", "recorded_minutes", "share", "flagged_minutes", "bouts"
        return totals.select(*keys, *columns).with_columns(pl.col(pl.Float64).round(4))

    @cached_property
    def summary(self) -> pl.DataFrame:
        """A row for each animal and behaviour."""
        return per_day(self._totals(["animal"]))

    @property
    def flagged_minutes(self) -> dict[str, float]:
        """By flag."""
        flagged = self.windows.drop_nulls("flag").group_by("flag").agg((_SECONDS.sum() / 60).round(2))
        return dict(flagged.sort("flag").iter_rows())

    def runs_of(self, values: Array) -> pl.DataFrame:
        """Each unbroken run of windows with one value: its first window's row and index, and its stop."""
        first, lengths = runs(changes(values) | self.windows["after_gap"].to_numpy())
        stop = self.windows["stop"].gather(first + lengths - 1)
        return self.windows[first].with_columns(stop=stop, value=values[first], first=first)

    def holds(self, labels: Array) -> Array:
        """[labels, behaviours]: whether each behaviour holds."""
        return behaviours_of(labels, len(self.model.classes), self.model.multi_label)

    def on_the_wall(self, seconds: Array) -> Array:
        """`seconds` as a clock in the zone shows them. Every zone changes its clock on a quarter of an hour."""
        if self.zone is None:
            return seconds
        quarters, index = np.unique(seconds // _QUARTER * _QUARTER, return_inverse=True)
        zone = zone_named(self.zone)
        ahead = np.array([datetime.fromtimestamp(quarter, zone).utcoffset() for quarter in quarters], "timedelta64[s]")
        return np.asarray(seconds + ahead.astype(float)[index])

    @cached_property
    def _behaviours(self) -> dict[str, Array]:
        return dict(zip(self.model.classes, self.holds(self.windows["label"].to_numpy()).T, strict=True))

    def _totals(self, keys: list[str]) -> pl.DataFrame:
        minutes, holds = pl.col("minutes"), pl.col("holds")
        days = pl.Series(self.on_the_wall(self.windows["start"].to_numpy().round(3)) // DAY).cast(pl.Int64)
        windows = self.windows.with_columns(
            day=days.cast(pl.Date) if self.clock.dated else days + 1, minutes=_SECONDS / 60
        )
        parts = [
            windows.with_columns(holds=held, begins=changes(held) | windows["after_gap"].to_numpy())
            .group_by(keys, maintain_order=True)
            .agg(
                model_label=pl.lit(behaviour),
                minutes=minutes.filter(holds).sum(),
                recorded_minutes=minutes.sum(),
                flagged_minutes=minutes.filter(pl.col("flag").is_not_null()).sum(),
                bouts=(holds & pl.col("begins")).sum(),
            )
            for behaviour, held in self._behaviours.items()
        ]
        return pl.concat(parts).sort(keys, maintain_order=True)


def per_day(totals: pl.DataFrame) -> pl.DataFrame:
    """Add rates to totals of minutes and bouts. A day here is 24 hours of time that was not flagged."""
    return totals.with_columns(
        minutes_a_day=MINUTES_A_DAY * _of_judged_time("minutes"),
        bouts_a_day=MINUTES_A_DAY * _of_judged_time("bouts"),
        mean_bout_seconds=pl.when(pl.col("bouts") > 0).then(60 * pl.col("minutes") / pl.col("bouts")),
    ).with_columns(pl.col(pl.Float64).round(4))


def _of_judged_time(column: str) -> pl.Expr:
    judged = pl.col("recorded_minutes") - pl.col("flagged_minutes")
    return pl.when(judged > 1e-6).then(pl.col(column) / judged)
