"""The ethogram of predicted activity."""

from pathlib import Path

import numpy as np
import polars as pl

from aar.clocks import Clock
from aar.graph.decisions import NO_LABEL
from aar_host.ethogram import Panel, draw_panels
from aar_host.predict.activity import Activity


def draw_activity(activity: Activity, path: Path) -> None:
    """One panel for each animal."""
    animals = activity.runs_of(activity.windows["label"].to_numpy()).partition_by("animal")
    panels = {f"{bouts['animal'][0]} (model-labelled)": _panel(bouts, activity) for bouts in animals}
    draw_panels(panels, activity.model.classes, ["flagged", "not recorded"], path)


def _panel(bouts: pl.DataFrame, activity: Activity) -> Panel:
    """Recordings without dates follow one another."""
    seconds, zone, labels = (bouts["stop"] - bouts["start"]).to_numpy(), None, bouts["label"].to_numpy()
    stops = seconds.cumsum()
    if activity.clock.dated:
        stops = activity.on_the_wall(bouts["stop"].to_numpy())
        zone = activity.zone or ("UTC" if activity.clock is Clock.UTC else "The logger's time")
    return Panel(stops - seconds, stops, np.column_stack([activity.holds(labels), labels == NO_LABEL]), zone)
