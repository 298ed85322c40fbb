"""What a flash log holds, as periods for a time budget and as tables of recordings."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl

from aar.errors import AarError, DataError, StoreError
from aar.graph.model import Model
from aar.io.files import atomic_file
from aar.io.sheets import write_sheet
from aar.sensor import ACCELEROMETER, WindowShape
from aar_export.stored import open_export
from aar_export.uplink import SEQUENCE_BITS, UplinkLayout
from aar_firmware.sampling import AXES
from aar_host.collar.flash_log import FlashLog, Record, RecordKind
from aar_host.collar.ledger import Ledger
from aar_host.collar.packets import Packet

_CHANNELS = {RecordKind.ACCELEROMETER: ACCELEROMETER, RecordKind.BOTH_SENSORS: AXES}


def find_model(runs: Path, log: FlashLog) -> Model:
    """The one export in `runs` that wrote the latest period."""
    found = {}
    for folder in sorted(runs.glob("*/export")):
        with suppress(AarError):
            model = open_export(runs, folder.parent.name).model
            UplinkLayout(model).decode(log.of(RecordKind.PERIOD)[-1].body)
            found[model.hash] = model
    if len(found) != 1:
        raise AarError(f"{len(found) or 'no'} models in {runs} fit this collar's log; name its run with --model")
    return found.popitem()[1]


def add_periods(ledger: Ledger, log: FlashLog, collar: str | None) -> str:
    """Returns the collar's name: the given one, or the one under which the ledger has its uplinks."""
    packets = list(_packets(ledger.layout, log))
    name = ledger.owner_of(packets, collar)
    ledger.add((packet._replace(collar=name) for packet in packets), logged=True)
    return name


def _packets(layout: UplinkLayout, log: FlashLog) -> Iterator[Packet]:
    latest: dict[int, int] = {}
    for record in log.of(RecordKind.PERIOD):
        received = 0
        with suppress(DataError):  # the ledger counts those
            period, before = layout.decode(record.body)[-1], latest.get(record.boot, 0)
            place = latest[record.boot] = before + (period.sequence - before) % (1 << SEQUENCE_BITS[period.version])
            utc = log.utc(record.boot, np.array([(place + 1) * period.windows * layout.model.shape.seconds]))
            received = 0 if utc is None else round(utc[0])
        yield Packet(record.body, None, received)


def recordings(log: FlashLog, animal: str) -> list[pl.DataFrame]:
    """Tidy tables, in g and degrees a second: one for each rate and set of channels, those with dates first.

    A start whose clock was never set gets a table of its own, with seconds since that start.
    """
    runs: dict[tuple[int, int, bytes], list[Record]] = defaultdict(list)
    for record in log.of(*_CHANNELS):
        runs[record.boot, record.kind, record.body[4:6]].append(record)
    tables: dict[tuple[int, int, bytes], list[pl.DataFrame]] = defaultdict(list)
    for (boot, kind, rate), records in runs.items():
        tables[-1 if log.clocks[boot] else boot, kind, rate].append(_table(log, records, animal))
    return [pl.concat(parts) for _, parts in sorted(tables.items())]


def _table(log: FlashLog, records: list[Record], animal: str) -> pl.DataFrame:
    channels = _CHANNELS[RecordKind(records[0].kind)]
    steps = (len(records[0].body) - 6) // (2 * len(channels))
    fields = np.dtype([("number", "<u4"), ("centihertz", "<u2"), ("counts", "<i2", (steps, len(channels)))])
    windows = np.frombuffer(b"".join(record.body for record in records), fields)
    shape = WindowShape(int(windows["centihertz"][0]) / 100, steps, channels)
    seconds = (windows["number"][:, None] * float(steps) + np.arange(steps)).ravel() / shape.rate_hz
    utc = log.utc(records[0].boot, seconds)
    time = (
        pl.Series(seconds)
        if utc is None
        else pl.Series(np.rint(1e6 * utc).astype("i8"), dtype=pl.Datetime("us", "UTC"))
    )
    values = (windows["counts"].reshape(-1, len(channels)) / shape.counts_per_unit).round(5)
    return pl.DataFrame(values, list(channels), orient="row").select(
        pl.lit(animal).alias("animal"), time.alias("time"), pl.all()
    )


def write_recordings(tables: list[pl.DataFrame], out: Path) -> list[Path]:
    """The first to `out`, and any others beside it. Nothing is written over."""
    paths = [out if index == 0 else out.with_stem(f"{out.stem}-{index + 1}") for index in range(len(tables))]
    if taken := [path for path in paths if path.exists()]:
        raise StoreError(f"{taken[0]} exists, and the recordings are still on the logger; choose another --out")
    for table, path in zip(tables, paths, strict=True):
        if path.suffix.lower() == ".parquet":
            with atomic_file(path) as scratch:
                table.write_parquet(scratch)
        else:
            write_sheet(table, path)
    return paths
