"""Time columns, in any usual spelling, as seconds on a clock."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from aar.arrays import Array
from aar.clocks import DAY, Clock
from aar.dataset.description import DateOrder, Time
from aar.dataset.reading.cells import Cells, is_number
from aar.dataset.units import SECONDS
from aar.errors import DataError

MAX_SPELLINGS = 8  # in one column
_EARLIEST_UNIX_TIME = 6e8  # 1989; as elapsed time it would be 19 years
_LATEST_UNIX_TIME = 1e10
SPREADSHEET_DAYS_AT_1970 = 25569

_FORMAT = 'An unusual layout can be given in dataset.toml, as in [time] format = "%Y%m%d%H%M%S%.f"'
_TIME_OF_DAY = r"(?i)^(?:(\d+):)?(\d+):(\d\d(?:[.,]\d+)?) ?([ap]m)?$"
_DATE = re.compile(
    r"(?:(?P<year_first>\d{4}(?P<mark>[-/.]?)\d\d?(?P=mark)\d\d?)"
    r"|\d\d?(?P<other_mark>[-/. ])(?P<month>\d\d?|[a-z]{3,})(?P=other_mark)(?P<year>\d{4}|\d\d))"
    r"(?:(?P<between>[T_, ]+)\d\d?:\d\d(?P<seconds>:\d\d(?:\.\d+)?)?(?P<half> ?[ap]m)?"
    r"(?P<zone_gap> ?)(?P<zone>Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?)?",
    re.IGNORECASE,
)


def is_written_time(cell: str) -> bool:
    return not is_number(cell) and bool(re.match(_TIME_OF_DAY, cell) or re.match(r"\d+[-/. ]\w+[-/. ]\d+", cell))


class TimeReader:
    """Reads the blocks of one file alike: what the first block settles holds for the others."""

    def __init__(self, rules: Time, header_unit: str | None = None) -> None:
        self._format = rules.format
        self._unit = rules.unit or (header_unit if header_unit in SECONDS else None)
        self._dates = rules.dates
        self._clock: Clock | None = None

    @property
    def clock(self) -> Clock:
        return self._clock or Clock.ELAPSED

    def seconds(self, cells: Cells, date: Cells | None = None) -> Array:
        """NaN where a cell is empty."""
        if cells.values.dtype in (pl.Datetime, pl.Duration):
            return self._from_typed(cells.values, cells)
        if cells.values.dtype.is_numeric() and not self._format:
            return self._from_numbers(cells)
        text = cells.text
        first = next(iter(text.drop_nulls().head(1)), None)
        if first is None:
            return np.full(len(text), np.nan)
        if re.match(_TIME_OF_DAY, first) and not self._format:
            if date is None:
                return self._from_times_of_day(cells, text)
            text = date.text.str.replace(r"[ T]00:00:00.*$", "") + " " + text
        elif not is_written_time(first) and not self._format:
            return self._from_numbers(cells)
        return self._from_dates(replace(cells, values=text))

    def _settle(self, clock: Clock, cells: Cells) -> None:
        if self._clock not in (None, clock):
            raise DataError(f"{cells.file}: column {cells.column} mixes {self.clock.value} with {clock.value}.")
        self._clock = clock

    def _from_typed(self, values: pl.Series, cells: Cells) -> Array:
        if isinstance(values.dtype, pl.Datetime):
            self._settle(Clock.UTC if values.dtype.time_zone else Clock.LOCAL, cells)
            return (values.dt.epoch("us") / 1e6).to_numpy()
        self._settle(Clock.ELAPSED, cells)
        return (values.dt.total_microseconds() / 1e6).to_numpy()

    def _from_numbers(self, cells: Cells) -> Array:
        numbers, other = cells.numbers()
        cells.refuse(other, f"is not a time. {_FORMAT}")
        values = numbers.cast(pl.Float64).to_numpy()
        known = values[np.isfinite(values)]
        if not len(known):
            return np.full(len(values), np.nan)
        typical = known[len(known) // 2]
        self._unit = self._unit or next(
            (unit for unit in ("ms", "us", "ns") if _EARLIEST_UNIX_TIME < typical * SECONDS[unit] < _LATEST_UNIX_TIME),
            "s",
        )
        seconds: Array = values * SECONDS[self._unit]
        cells.refuse(pl.Series(abs(seconds) > _LATEST_UNIX_TIME), f"is too large for a time in {self._unit}. {_FORMAT}")
        if self._unit == "days" and typical > SPREADSHEET_DAYS_AT_1970:
            self._settle(Clock.LOCAL, cells)
            return np.asarray(seconds - SPREADSHEET_DAYS_AT_1970 * DAY)
        self._settle(Clock.UTC if typical * SECONDS[self._unit] > _EARLIEST_UNIX_TIME else Clock.ELAPSED, cells)
        return seconds

    def _from_times_of_day(self, cells: Cells, text: pl.Series) -> Array:
        hours, minutes, seconds, half = text.str.extract_groups(_TIME_OF_DAY).struct.unnest()
        cells.refuse(seconds.is_null() & text.is_not_null(), "is not a time like those above it.")
        cells.refuse(
            hours.is_null() & ~seconds.str.contains("[.,]"),
            "could be hours and minutes, or minutes and seconds. Write times as h:mm:ss.",
        )
        hour = hours.cast(pl.Float64).fill_null(0).to_numpy()
        afternoon = half.str.to_lowercase().eq_missing("pm").to_numpy()
        hour = np.where(half.is_null().to_numpy(), hour, hour % 12 + 12 * afternoon)
        self._settle(Clock.TIME_OF_DAY, cells)
        rest = minutes.cast(pl.Float64) * 60 + seconds.str.replace(",", ".").cast(pl.Float64)
        return np.asarray(hour * 3600 + rest.to_numpy())

    def _from_dates(self, cells: Cells) -> Array:
        text = cells.values
        if not self._format and re.search(r":\d\d:\d\d[,:]\d", text.drop_nulls().head(50).str.join(" ")[0]):
            text = text.str.replace(r"(:\d\d:\d\d)[,:](\d)", "$1.$2")
        seconds = np.full(len(text), np.nan)
        unread = text.is_not_null()
        for _ in range(MAX_SPELLINGS):
            if not unread.any():
                break
            rows = unread.arg_true()
            parsed = self._parse_like_first(text.filter(unread), cells)
            if parsed is None or parsed[0] is None:
                break
            seconds[rows.to_numpy()] = self._from_typed(parsed, cells)
            unread = unread & pl.Series(np.isnan(seconds))
        cells.refuse(unread, f"is not a date and time. {_FORMAT}")
        return seconds

    def _parse_like_first(self, text: pl.Series, cells: Cells) -> pl.Series | None:
        """Parse the cells that are spelled as the first is."""
        orders: tuple[DateOrder, ...] = (self._dates,) if self._dates else ("day-first", "month-first")
        formats = {self._format or _format_of(text[0], order): order for order in orders}
        readings = {order: _parse(text, layout) for layout, order in formats.items() if layout}
        if len(readings) < 2:
            return next(iter(readings.values()), None)
        day_first, month_first = readings.values()
        if day_first.null_count() != month_first.null_count():
            self._dates = min(readings, key=lambda order: readings[order].null_count())
            return readings[self._dates]
        if not day_first.equals(month_first):
            raise DataError(
                f"{cells.file}, column {cells.column}: {text[0]!r} could have the day or the month first. "
                'Say which in dataset.toml:\n[time]\ndates = "day-first"  # or "month-first"'
            )
        return day_first


def _parse(text: pl.Series, layout: str) -> pl.Series:
    zone = "UTC" if re.search("Z$|UTC$|GMT$|%#?:?z", layout) else None
    try:
        return text.str.to_datetime(layout, time_unit="us", time_zone=zone, strict=False, cache=False)
    except pl.exceptions.PolarsError as error:
        raise DataError(f"The time format {layout!r} cannot be used: {str(error).splitlines()[0]}") from None


def _format_of(example: str, order: DateOrder) -> str | None:
    found = _DATE.fullmatch(example)
    if not found:
        return None
    if found["year_first"]:
        layout = found["mark"].join(("%Y", "%m", "%d"))
    else:
        numbered = ("%d", "%m") if order == "day-first" else ("%m", "%d")
        parts = numbered if found["month"].isdigit() else ("%d", "%B")
        layout = found["other_mark"].join((*parts, "%Y" if len(found["year"]) == 4 else "%y"))
    if found["between"]:
        layout += found["between"] + ("%I:%M" if found["half"] else "%H:%M") + (":%S%.f" if found["seconds"] else "")
        layout += re.sub(r"\w+", "%p", found["half"] or "")
        layout += found["zone_gap"] + re.sub(r"[-+].*", "%#z", found["zone"] or "")
    return layout
