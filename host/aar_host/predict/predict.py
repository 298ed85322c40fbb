"""From an export and recordings to a folder of results."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import polars as pl
from pydantic import BaseModel

from aar.arrays import Array
from aar.dataset import timed_windows
from aar.dataset.audit import Audit
from aar.dataset.recording import is_synthetic
from aar.dataset.sources import open_dataset
from aar.errors import AarError, ModelError, StoreError
from aar.io.files import atomic_file
from aar.io.sheets import write_sheet
from aar_export.stored import Export
from aar_host.predict.native import classifier
from aar_host.predict.picture import draw_timeline
from aar_host.predict.timeline import label_windows

FILES = {"labels": "labels.csv", "bouts": "bouts.csv", "budgets": "budgets.csv", "ethogram": "ethogram.png"}


class Prediction(BaseModel):
    model_hash: str
    synthetic: bool  # the recordings, or those that the model learned from
    animals: int
    windows: int
    bouts: int
    recorded_minutes: float
    minutes: dict[str, float]  # of each behaviour, in all
    files: dict[str, str]
    notes: list[str]  # what reading dropped or doubted


def predict(
    export: Export,
    data: Path,
    out: Path,
    cache: Path,
    zone: str | None = None,
    force: bool = False,
    on_windows: Callable[[int], None] = lambda count: None,
) -> Prediction:
    """Label every window of `data` as the device would. Labels that the recordings have are ignored."""
    model, paths = export.model, {key: out / name for key, name in FILES.items()}
    if model.head is None:
        raise ModelError("this export has no head, so it gives no labels; export it again without --head none")
    model.require_counts()
    _check_zone(zone)
    _check_free(list(paths.values()), data, force)
    audit = Audit()
    with classifier(export, cache) as classify:

        def counted(windows: Array) -> Array:
            on_windows(len(windows))
            return classify(windows)

        timeline = label_windows(model, timed_windows(data, model.shape, audit=audit), counted, zone)
    tables = {"labels": timeline.labels(), "bouts": timeline.bouts(), "budgets": timeline.budgets()}
    with ExitStack() as stack:  # so that a failure leaves none of the four new beside old ones
        scratch = {key: stack.enter_context(atomic_file(path)) for key, path in paths.items()}
        for key, table in tables.items():
            write_sheet(table, scratch[key])
        draw_timeline(timeline, scratch["ethogram"])
    animals = timeline.windows["animal"].unique()
    totals = tables["budgets"].group_by("model_label", maintain_order=True).agg(pl.col(pl.Float64).sum().round(2))
    return Prediction(
        model_hash=model.hash,
        synthetic=export.manifest.synthetic or any(map(is_synthetic, animals)),
        animals=len(animals),
        windows=len(timeline.windows),
        bouts=len(tables["bouts"]),
        recorded_minutes=totals["recorded_minutes"][0],
        minutes=dict(totals.select("model_label", "minutes").iter_rows()),
        files={key: str(path) for key, path in paths.items()},
        notes=_notes(audit),
    )


def _notes(audit: Audit) -> list[str]:
    """Samples that training would drop for their labels get a prediction like any others."""
    for reason in [reason for reason in audit.dropped if "label" in reason]:
        del audit.dropped[reason]
    return audit.lines


def _check_zone(zone: str | None) -> None:
    try:
        pl.Series([0], dtype=pl.Datetime).dt.replace_time_zone(zone)
    except pl.exceptions.PolarsError:
        raise AarError(f"there is no time zone {zone!r}; use a name such as Europe/Zurich") from None


def _check_free(paths: list[Path], data: Path, force: bool) -> None:
    read = {source.path.resolve() for source in open_dataset(data).files}
    for path in paths:
        if path.resolve() in read:
            raise StoreError(f"{path} is among the files being read; choose an --out outside the recordings")
        if path.exists() and not force:
            raise StoreError(f"{path} exists; add --force to replace it, or choose another --out")
    if paths[0].parent.is_file():
        raise StoreError(f"{paths[0].parent} is a file; --out names a folder")
