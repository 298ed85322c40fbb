"""The files that Axivity, GENEActiv and ActiGraph loggers write themselves, read by actfast."""

from pathlib import Path

import numpy as np
import polars as pl

from aar.arrays import Array
from aar.dataset.recording import counting, runs
from aar.errors import DataError
from aar.sensor import ACCELEROMETER, GYROSCOPE

MAX_DEVICE_BYTES = 1 << 30
_EXPORT = "Export it as raw CSV with the logger's own software."


def read_device_file(path: Path, name: str) -> tuple[pl.DataFrame, list[str]]:
    """A tidy table on the logger's own clock, which has no time zone; and remarks."""
    import actfast

    if path.stat().st_size > MAX_DEVICE_BYTES:
        raise DataError(f"{name} is over 1 GB, too large to unpack in memory. {_EXPORT}")
    try:
        found = actfast.read(path, lenient=True)
    except ValueError as error:
        raise DataError(f"{name} cannot be read as an Axivity, GENEActiv or ActiGraph file: {error}") from None
    series = next((each for each in found["timeseries"].values() if "acceleration" in each), None)
    if series is None or len(series["datetime"]) < 2:
        raise DataError(f"{name} holds no samples in a form that can be read, as is so for the GT9X Link. {_EXPORT}")
    period = float(np.median(np.diff(series["datetime"][:1000])))
    # Where an ActiGraph file has no record of its parameters, actfast takes 30 Hz and a wrong scale.
    if (stated := found["metadata"].get("info", {}).get("Sample Rate", "")).isdigit() and round(1e9 / period) != int(
        stated
    ):
        raise DataError(f"{name} is in an older form, whose rate and scale cannot be read. {_EXPORT}")
    columns = {"time": pl.Series(_evenly_spaced(series["datetime"], period)).cast(pl.Datetime("ns"))}
    columns |= zip(ACCELEROMETER, map(pl.Series, series["acceleration"].T), strict=True)
    if len(series.get("gyroscope", ())):
        columns |= zip(GYROSCOPE, map(pl.Series, series["gyroscope"].T), strict=True)
    return pl.DataFrame(columns), ["Damaged or unfinished parts were left out of"] * bool(found["warnings"])


def _evenly_spaced(nanoseconds: Array, period: float) -> Array:
    """Each block of samples has a true time stamp, but actfast spaces the samples at the nominal `period`.

    A sensor is a few percent off that, so each block would end in a false gap or overlap. Stretch it to the next.
    """
    first, sizes = runs(np.append(True, abs(np.diff(nanoseconds) - period) > period / 1000))
    own = np.diff(nanoseconds[first]) / sizes[:-1]
    steady = np.append(abs(own / period - 1) < 0.1, False)
    periods = np.where(steady, np.append(own, 0), np.median(own[steady[:-1]]) if steady.any() else period)
    return np.asarray(
        np.repeat(nanoseconds[first], sizes) + (counting(sizes) * np.repeat(periods, sizes)).astype(np.int64)
    )
