"""The ethogram of a timeline."""

from pathlib import Path

import polars as pl

from aar.clocks import Clock
from aar_host.ethogram import Panel, draw_panels
from aar_host.predict.timeline import Timeline


def draw_timeline(timeline: Timeline, path: Path) -> None:
    """One panel for each animal."""
    animals = timeline.runs_of(timeline.windows["label"].to_numpy()).partition_by("animal")
    panels = {f"{bouts['animal'][0]} (model-labelled)": _panel(bouts, timeline) for bouts in animals}
    draw_panels(panels, timeline.model.classes, ["not recorded"], path)


def _panel(bouts: pl.DataFrame, timeline: Timeline) -> Panel:
    """Recordings without dates follow one another."""
    seconds, zone = pl.col("stop") - pl.col("start"), None
    stop = seconds.cum_sum()
    if timeline.clock.dated:
        stop = timeline.on_the_wall(pl.col("stop")).dt.epoch("ms") / 1000
        zone = timeline.zone or ("UTC" if timeline.clock is Clock.UTC else "The logger's time")
    starts, stops = bouts.select(start=stop - seconds, stop=stop).to_numpy().T
    return Panel(starts, stops, timeline.holds(bouts["label"].to_numpy()), zone)
