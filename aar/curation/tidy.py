"""Writes any dataset as one tidy table, which needs no description."""

from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from aar.clocks import Clock
from aar.dataset.audit import Audit, listed
from aar.dataset.cleaning.animals import refuse_doubtful_animals
from aar.dataset.labels import FLAG_PREFIX
from aar.dataset.loading import read_recordings
from aar.dataset.recording import Recording
from aar.dataset.sources import Data, open_dataset
from aar.errors import DataError
from aar.io.files import atomic_file
from aar.io.sheets import as_text
from aar.sensor import ACCELEROMETER, GYROSCOPE

_PAUSE = 60.0  # seconds between recordings of one animal whose clocks each start anew


@dataclass(frozen=True)
class Written:
    samples: int
    remarks: list[str]


def write_tidy(data: Data, target: str | PathLike[str]) -> Written:
    """Write the clean samples of `data`, labelled or not, to a .csv or .parquet file."""
    dataset, audit, target = open_dataset(data), Audit(), Path(target)
    if target.suffix.lower() not in (".csv", ".parquet"):
        raise DataError(f"The table's name must end in .csv or .parquet, unlike {target}.")
    dataset.refuse_as_target(target)
    # The columns are known only when every recording has been seen, so the parts wait on disk.
    with (
        atomic_file(target) as scratch,
        TemporaryDirectory(prefix=".", dir=target.parent, ignore_cleanup_errors=True) as folder,
    ):
        parts, samples = [], 0
        for number, table in enumerate(tidy_tables(read_recordings(dataset, audit))):
            table.write_ipc(path := Path(folder, f"{number}.arrow"))
            parts.append(pl.scan_ipc(path, glob=False))
            samples += len(table)
        refuse_doubtful_animals(audit)  # or the table would state them as facts
        whole = _with_every_flag(pl.concat(parts, how="diagonal"))
        if target.suffix.lower() == ".csv":
            whole.sink_csv(scratch)
        else:
            whole.sink_parquet(scratch)
        del whole, parts  # Windows cannot remove a file that is still mapped
    return Written(samples, audit.lines)


def tidy_tables(recordings: Iterator[Recording]) -> Iterator[pl.DataFrame]:
    first = None
    ends: dict[str, tuple[str, float, float]] = {}  # by animal: the last file, its shift and its last time
    for recording in recordings:
        kind = f"{listed(recording.channels)} and {recording.clock.value if recording.clock.dated else 'no dates'}"
        first = first or (recording.file, kind)
        if kind != first[1]:
            raise DataError(f"One table cannot hold both: {first[0]} has {first[1]}, {recording.file} has {kind}.")
        file, shift, end = ends.get(recording.animal, (recording.file, 0.0, -np.inf))
        shift = shift if file == recording.file else 0.0
        if not recording.clock.dated and recording.time[0] + shift <= end:
            shift = end + _PAUSE - recording.time[0]
        ends[recording.animal] = (recording.file, shift, recording.time[-1] + shift)
        yield pl.DataFrame(
            {
                "animal": pl.repeat(as_text(recording.animal), len(recording), eager=True),
                "time": _times(pl.Series(recording.time + shift), recording.clock),
                **{name: column.gather(recording.state) for name, column in _labels(recording).items()},
                **dict(zip(recording.channels, recording.values.T, strict=True)),
            }
        )


def _times(seconds: pl.Series, clock: Clock) -> pl.Series:
    if not clock.dated:
        return seconds.round(6)
    moments = (seconds * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
    return moments.dt.to_string("%Y-%m-%dT%H:%M:%S%.6f" + "Z" * (clock is Clock.UTC))


def _labels(recording: Recording) -> dict[str, pl.Series]:
    """Each label column's value for each of the recording's states."""
    states = recording.states
    names = {"label": pl.Series([as_text(min(state)) if state else None for state in states], dtype=pl.String)}
    if not recording.multi_label:
        return names
    classes = sorted({name for state in states for name in state or ()})
    known = {FLAG_PREFIX: pl.Series([None if state is None else 0 for state in states], dtype=pl.Int8)}
    return known | {
        FLAG_PREFIX + name: pl.Series([None if state is None else name in state for state in states]).cast(pl.Int8)
        for name in classes
    }


def _with_every_flag(table: pl.LazyFrame) -> pl.LazyFrame:
    """Where a labelled recording lacks a class altogether, its column says 0."""
    columns = table.collect_schema().names()
    if FLAG_PREFIX not in columns:
        return table
    if "label" in columns and table.select(pl.col("label").is_not_null().any()).collect().item():
        raise DataError(
            "Some files have one label column and others several. Choose in dataset.toml:\n[labels]\nmulti_label = true"
        )
    flags = sorted(name for name in columns if name.startswith(FLAG_PREFIX) and name != FLAG_PREFIX)
    channels = [name for name in columns if name in ACCELEROMETER + GYROSCOPE]
    filled = [pl.coalesce(pl.nth(columns.index(name)), FLAG_PREFIX) for name in flags]
    return table.select("animal", "time", *filled, *channels)
