"""The synthetic herd as a field study leaves it: a file from each logger, and a BORIS export for part of the time."""

import datetime
from pathlib import Path

import polars as pl

from aar.curation.simulate import RATE_HZ, goat_tables
from aar.errors import DataError
from aar.io.files import atomic_folder
from aar.sensor import ACCELEROMETER

_START = datetime.datetime(2024, 5, 17, 8)
_FILMED = (0.1, 0.7)  # from and to which share of each recording


def simulate_study(folder: Path, animals: int, minutes: float, seed: int) -> None:
    goats = goat_tables(animals, minutes, seed)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise DataError(f"{folder} exists and is not an empty folder. Choose another name.")
    with atomic_folder(folder.resolve()) as new:
        (new / "loggers").mkdir()
        observations = []
        for goat in goats:
            moment = pl.lit(_START) + pl.duration(milliseconds=(pl.col("time") * 1000).round())
            axes = (
                (pl.col(axis) * 1000).round().cast(pl.Int32).alias(f"{axis[1].upper()} (mg)") for axis in ACCELEROMETER
            )
            goat.select(moment.dt.to_string("%d/%m/%Y %H:%M:%S%.3f").alias("Timestamp"), *axes).write_csv(
                new / "loggers" / f"{goat['animal'][0]}_{_START:%Y%m%d}.csv"
            )
            observations.append(_observation(goat, *(round(share * minutes * 60) for share in _FILMED)))
        pl.concat(observations).write_csv(new / "boris.tsv", separator="\t", float_precision=3)


def _observation(goat: pl.DataFrame, start: int, stop: int) -> pl.DataFrame:
    """As BORIS exports aggregated events, with times that count from the start of the video."""
    filmed = goat[start * RATE_HZ : stop * RATE_HZ].with_columns(pl.col("time") - start)
    bouts = filmed.group_by(pl.col("label").rle_id().alias("bout"), maintain_order=True).agg(
        pl.col("animal", "label", "time").first(), stop=pl.col("time").last() + 1 / RATE_HZ
    )
    columns = {
        "Observation id": "video of " + pl.col("animal"),
        "Observation date": pl.lit(str(_START + datetime.timedelta(seconds=start))),
        "Subject": pl.col("animal"),
        "Behavior": pl.col("label"),
        "Behavior type": pl.lit("STATE"),
        "Start (s)": pl.col("time"),
        "Stop (s)": pl.col("stop"),
    }
    return bouts.select(**columns)
