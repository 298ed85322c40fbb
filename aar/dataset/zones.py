"""Time zones: from a wall clock's times to UTC, through the nights on which it is put forward or back."""

import datetime
import re
from itertools import pairwise
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from aar.arrays import Array
from aar.clocks import Clock
from aar.errors import DataError

HOUR = 3600.0
_QUARTER = 900  # seconds; every zone changes its clock on a quarter of an hour


def zone_named(name: str) -> datetime.tzinfo:
    """A place such as Europe/Berlin, or a fixed offset such as +02:00 or GMT-5."""
    if found := re.fullmatch(r"(?:UTC|GMT)? ?([-+])(\d\d?):?(\d\d)?", name):
        minutes = int(found[2]) * 60 + int(found[3] or 0)
        return datetime.timezone(datetime.timedelta(minutes=minutes if found[1] == "+" else -minutes))
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"{name!r} is no time zone; write a place as Continent/City, or an offset as +hh:mm") from None


def utc_offsets(local: Array, zone: str) -> tuple[Array, Array]:
    """How far these wall-clock times are ahead of UTC, by the rule before and the rule after any change at that time.

    The first is the larger in the hour that comes twice, and the smaller in the hour that is skipped.
    """
    quarters, index = np.unique(np.nan_to_num(local) // _QUARTER, return_inverse=True)
    epoch = datetime.datetime(1970, 1, 1, tzinfo=zone_named(zone))
    walls = [epoch + datetime.timedelta(seconds=quarter * _QUARTER) for quarter in quarters]
    offsets = np.array([[wall.replace(fold=fold).utcoffset() for wall in walls] for fold in (0, 1)], "timedelta64[s]")
    before, after = offsets.astype(np.float64)[:, index.reshape(np.shape(local))]
    return before, after


def to_utc(local: Array, zone: str, file: str, previous: float = -np.inf) -> Array:
    """Times in the order in which they were written, of which the last before these was `previous`, in UTC.

    Their order tells the two passes of a repeated hour apart.
    """
    before, after = utc_offsets(local, zone)
    utc: Array = local - before
    if len(twice := np.flatnonzero(before > after)):
        breaks = np.flatnonzero((np.diff(twice) > 1) | (np.diff(local[twice]) < -HOUR / 2)) + 1
        for start, stop in pairwise([0, *breaks, len(twice)]):
            rows = twice[start:stop]
            went_back = 60 < (utc[rows[0] - 1] if rows[0] else previous) - utc[rows[0]] < 2 * HOUR
            runs_on = rows[-1] + 1 < len(local) and 0 <= local[rows[-1] + 1] - local[rows[-1]] < 60
            came_in = rows[0] > 0 and abs(local[rows[0]] - local[rows[0] - 1]) < 60
            if went_back or (runs_on and not came_in):
                utc[rows] = local[rows] - after[rows]
    kept_going = (abs(np.diff(local)) < 60) & (abs(np.diff(utc)) > HOUR / 3)
    if len(unchanged := np.flatnonzero((before < after) | np.append(False, kept_going))):
        hours, minutes = divmod(round(abs(offset := before[max(unchanged[0] - 1, 0)]) / 60), 60)
        fixed = f"{'-' if offset < 0 else '+'}{hours:02}:{minutes:02}"
        raise DataError(
            f"{file}: clocks in {zone} changed around {Clock.LOCAL.written(local[unchanged[0]])}, but this one ran on. "
            f'Give its fixed offset in dataset.toml:\n[time]\nzone = "{fixed}"'
        )
    return utc
