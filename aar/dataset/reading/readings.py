"""From the numbers in a file to g and degrees a second, with NaN where the logger had no reading."""

import numpy as np

from aar.arrays import Array
from aar.dataset.description import Units
from aar.dataset.reading.cells import largest_size
from aar.dataset.units import ACCELERATIONS, TURNING_RATES
from aar.sensor import ACCELEROMETER

_NINES = np.array([999, 999.9, 999.99, 999.999, 9999, 9999.9, 9999.99, 99999, 999999], np.float32)
_MAX_TIMES_GRAVITY = 50


def in_standard_units(values: Array, channels: tuple[str, ...], written: list[str | None], units: Units) -> None:
    """Convert `values` [samples, channels] in place. `written` are the units that the header states."""
    for first in range(0, len(channels), 3):
        sensor, is_accelerometer = values[:, first : first + 3], channels[first] in ACCELEROMETER
        _blank_markers(sensor, units.missing)
        counts, stated = (
            (units.counts_per_g, units.accelerometer) if is_accelerometer else (units.counts_per_dps, units.gyroscope)
        )
        known = ACCELERATIONS if is_accelerometer else TURNING_RATES
        scale = (
            1 / np.array(counts) if counts else [known.get(stated or u or "", 1) for u in written[first : first + 3]]
        )
        if is_accelerometer and units.zero is not None:
            sensor -= np.array(units.zero, np.float32)
        sensor *= np.array(scale, np.float32)
        if is_accelerometer:
            _blank_impossible(sensor)


def _blank_markers(sensor: Array, stated: list[float]) -> None:
    """Loggers write -999 and the like for a missing reading. Among raw counts it may be a true one, and then stays."""
    if stated:
        sensor[np.isin(sensor, np.array(stated, np.float32))] = np.nan
    if largest_size(sensor) < _NINES[0]:
        return
    nines = np.isin(abs(sensor), _NINES)
    everywhere = nines[:, 0] & (sensor[:, 0] == sensor[:, 1]) & (sensor[:, 0] == sensor[:, 2])
    for values, suspects in zip(sensor.T, nines.T, strict=True):
        rows, others = np.flatnonzero(suspects), np.flatnonzero(~suspects & ~np.isnan(values))
        if len(rows) and len(others) > 1:
            after = np.searchsorted(others, rows)
            neighbours = values[others[np.clip([after - 1, after], 0, len(others) - 1)]]
            usual_step = np.median(abs(np.diff(values[others[:20_000]])))
            leap = abs(neighbours - values[rows]).min(axis=0)
            rows = rows[(leap > abs(values[rows]) / 2) & (leap > 8 * usual_step)]
        values[rows] = np.nan
    sensor[everywhere] = np.nan


def _blank_impossible(acceleration: Array) -> None:
    """Whatever the unit, no animal gives many times the usual length of the readings, which is gravity."""
    if largest_size(acceleration) > _MAX_TIMES_GRAVITY:
        lengths = np.linalg.norm(np.nan_to_num(acceleration[:: len(acceleration) // 5000 + 1]).clip(-1e9, 1e9), axis=1)
        gravity = float(np.median(lengths[lengths > 0])) if lengths.any() else 1.0
        acceleration[abs(acceleration) > _MAX_TIMES_GRAVITY * max(gravity, 1)] = np.nan
