"""From an export and recordings to what each animal did."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import polars as pl
from pydantic import BaseModel

from aar.clocks import Clock
from aar.dataset import Data, TimedWindows
from aar.dataset.audit import Audit
from aar.dataset.recording import is_synthetic
from aar.dataset.sources import open_dataset
from aar.dataset.zones import zone_named
from aar.errors import AarError, DataError
from aar.io.sheets import write_sheet
from aar_export.stored import Export
from aar_host.predict.activity import Activity, per_day
from aar_host.predict.following import OnWindows, follow
from aar_host.predict.recordings import judgeable_windows
from aar_host.predict.results import check_free, written_together

FILES = {
    "labels": "labels.csv",
    "bouts": "bouts.csv",
    "budgets": "budgets.csv",
    "summary": "summary.csv",
    "ethogram": "ethogram.png",
}


class Prediction(BaseModel):
    """The tables by behaviour are of all animals together."""

    model_hash: str
    synthetic: bool  # the recordings, or those that the model learned from
    animals: int
    windows: int
    bouts: int
    recorded_minutes: float
    minutes: dict[str, float]
    minutes_a_day: dict[str, float | None]
    bouts_a_day: dict[str, float | None]
    mean_bout_seconds: dict[str, float | None]
    flagged_minutes: dict[str, float]  # by flag; this time has no behaviour
    files: dict[str, str]
    notes: list[str]  # what reading dropped or doubted


def predict(
    export: Export,
    data: Data,
    out: Path,
    cache: Path,
    zone: str | None = None,
    force: bool = False,
    on_windows: OnWindows = lambda count: None,
) -> Prediction:
    """Write the tables and the picture of `label_recordings` to the folder `out`."""
    from aar_host.predict.picture import draw_activity  # slow to load

    paths = {key: Path(out, name) for key, name in FILES.items()}
    check_free(paths.values(), data, force)
    activity, notes = label_recordings(export, data, cache, zone, on_windows)
    with written_together(paths) as scratch:
        for key, table in ("labels", activity.labels), ("bouts", activity.bouts):
            times = (pl.Series(end, map(activity.clock.written, table[end]), pl.String) for end in ("start", "stop"))
            write_sheet(table.with_columns(times), scratch[key])
        write_sheet(activity.budgets, scratch["budgets"])
        write_sheet(activity.summary, scratch["summary"])
        draw_activity(activity, scratch["ethogram"])
    animals = activity.windows["animal"].unique()
    totals = per_day(activity.summary.drop("animal").group_by("model_label", maintain_order=True).sum())
    totals = totals.with_columns(pl.col(pl.Float64).round(2))
    keys = "minutes", "minutes_a_day", "bouts_a_day", "mean_bout_seconds"
    return Prediction(
        model_hash=export.model.hash,
        synthetic=export.manifest.synthetic or any(map(is_synthetic, animals)),
        animals=len(animals),
        windows=len(activity.windows),
        bouts=len(activity.bouts),
        recorded_minutes=totals["recorded_minutes"][0],
        **{key: dict(totals.select("model_label", key).iter_rows()) for key in keys},
        flagged_minutes=activity.flagged_minutes,
        files={key: str(path) for key, path in paths.items()},
        notes=notes,
    )


def label_recordings(
    export: Export, data: Data, cache: Path, zone: str | None = None, on_windows: OnWindows = lambda count: None
) -> tuple[Activity, list[str]]:
    """Label every window as the device would, whatever labels it has. Also give what reading dropped or doubted."""
    if zone:
        _check_zone(zone)
    audit = Audit()
    followed = follow(export, _on_one_clock(judgeable_windows(export, data, audit), zone), cache, on_windows)
    # Samples that training would drop for their labels get a prediction like any others.
    for reason in [reason for reason in audit.dropped if "label" in reason]:
        del audit.dropped[reason]
    if Clock.UTC in followed.clocks.values():
        zone = zone or open_dataset(data).description.time.zone
    return Activity.of(export.model, followed, zone), audit.lines


def _check_zone(zone: str) -> None:
    try:
        zone_named(zone)
    except ValueError:
        raise AarError(f"there is no time zone {zone!r}; use a name such as Europe/Zurich") from None


def _on_one_clock(batches: Iterable[TimedWindows], zone: str | None) -> Iterator[TimedWindows]:
    """Refuse files whose days cannot be told in the same way."""
    first = None
    for batch in batches:
        first = first or batch
        if batch.clock is not first.clock and (batch.clock.dated or first.clock.dated):
            raise DataError(
                f"{first.file} has {first.clock.value}, but {batch.file} has {batch.clock.value}; predict them apart"
            )
        if zone and batch.clock is not Clock.UTC:
            raise DataError(f"--timezone is for {Clock.UTC.value}, and {batch.file} has {batch.clock.value}")
        yield batch
