"""Time columns, in any usual spelling, as seconds on a clock."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import polars as pl

from aar.arrays import Array
from aar.clocks import DAY, Clock
from aar.dataset.description import DateOrder, Time
from aar.dataset.reading.cells import Cells, is_number
from aar.dataset.units import SECONDS
from aar.dataset.zones import to_utc, zone_named
from aar.errors import DataError

MAX_SPELLINGS = 8  # in one column
_EARLIEST_UNIX_TIME = 6e8  # 1989; as elapsed time it would be 19 years
_LATEST_UNIX_TIME = 1e10
SPREADSHEET_DAYS_AT_1970 = 25569

_FORMAT = 'Give an unusual layout under [time] in dataset.toml: format = "...", written with %Y %m %d %H %M %S %.f'
_BEFORE_ZONE = r":\d\d(?:[.,]\d+)?(?: ?[AaPp][Mm])?"
_ZONE = (  # such as CEST, GMT+02:00, +0100 [Europe/London] or GMT+0200 (Central European Summer Time)
    r"(?:Z|[-+]\d\d:?(?:\d\d)?)? ?"
    r"[(\[]?[A-Z][A-Za-z_]+(?:[/ ][A-Za-z_-]+)*(?: ?[-+]\d+(?::\d\d)?)?(?: \([^)]*\))?[)\]]?"
)
_NAMED_ZONE = re.compile(f"{_BEFORE_ZONE}(?! ?(?:[AaPp][Mm]|UTC|GMT)$) ?{_ZONE}$")
# Hours ahead of UTC. CST and IST are left out, because several zones use each.
_ABBREVIATIONS = {
    **{"UTC": "+0", "GMT": "+0", "WET": "+0", "WEST": "+1", "BST": "+1", "CET": "+1", "CEST": "+2", "MEZ": "+1"},
    **{"MESZ": "+2", "EET": "+2", "EEST": "+3", "SAST": "+2", "EAT": "+3", "JST": "+9", "KST": "+9", "AWST": "+8"},
    **{"ACST": "+9:30", "ACDT": "+10:30", "AEST": "+10", "AEDT": "+11", "NZST": "+12", "NZDT": "+13", "EST": "-5"},
    **{"EDT": "-4", "CDT": "-5", "MST": "-7", "MDT": "-6", "PST": "-8", "PDT": "-7", "AKST": "-9", "AKDT": "-8"},
}
_TIME_OF_DAY = r"(?i)^(?:(\d+):)?(\d+):(\d\d(?:[.,]\d+)?) ?([ap]m)?$"
_DATE = re.compile(
    r"(?:(?P<year_first>\d{4}(?P<mark>[-/.]?)\d\d?(?P=mark)\d\d?)"
    r"|\d\d?(?P<other_mark>[-/. ])(?P<month>\d\d?|[a-z]{3,})(?P=other_mark)(?P<year>\d{4}|\d\d))"
    r"(?:(?P<between>[T_, ]+)\d\d?:\d\d(?P<seconds>:\d\d(?:\.\d+)?)?(?P<half> ?[ap]m)?"
    r"(?P<zone_gap> ?)(?P<zone>Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?)?",
    re.IGNORECASE,
)


_Read: TypeAlias = tuple[Array, Clock | None]  # no clock if every cell is empty


def is_date(cell: str) -> bool:
    return bool(re.match(r"\d+[-/. ]\w+[-/. ]\d+|(19|20)\d\d[01]\d[0-3]\d$", cell))


def is_written_time(cell: str) -> bool:
    return not is_number(cell) and bool(re.match(_TIME_OF_DAY, cell) or re.match(r"\d+[-/. ]\w+[-/. ]\d+", cell))


class TimeReader:
    """Reads the blocks of one file alike: what the first block settles holds for the others."""

    def __init__(self, rules: Time, header_unit: str | None = None, counts_hz: float | None = None) -> None:
        """With `counts_hz`, plain numbers count samples or frames at that rate."""
        self._format, self._dates, self._zone = rules.format, rules.dates, rules.zone
        self._unit = rules.unit or (header_unit if header_unit in SECONDS else None)
        self._unit_stated, self._counts_hz = self._unit is not None, counts_hz
        self._clock: Clock | None = None
        self._last_utc = -np.inf

    @property
    def clock(self) -> Clock:
        return self._clock or Clock.ELAPSED

    def seconds(self, cells: Cells, date: Cells | None = None) -> Array:
        """NaN where a cell is empty. Times of day take their day from `date`, if it holds dates."""
        seconds, clock = self._read(cells, date)
        if clock is Clock.TIME_OF_DAY and date is not None and is_date(_first(date.text) or ""):
            days = replace(date, values=date.text.str.replace(r"[ T]\d\d?:\d\d.*$", ""))
            seconds, clock = seconds + self._from_repeated_dates(days), Clock.LOCAL
        if clock and self._clock not in (None, clock):
            raise DataError(f"{cells.file}: column {cells.column} mixes {self.clock.value} with {clock.value}.")
        self._clock = clock or self._clock
        return seconds

    def _read(self, cells: Cells, date: Cells | None) -> _Read:
        if cells.values.dtype in (pl.Datetime, pl.Duration):
            return _from_typed(cells.values)
        if cells.values.dtype.is_numeric() and not self._format:
            return self._from_numbers(cells)
        text = cells.text
        if (first := _first(text)) is None:
            return np.full(len(text), np.nan), None
        if self._format and not re.search("%-?[YyjdFDsce]", self._format):
            return _from_format_of_day(replace(cells, values=text), self._format)
        if date is not None and self._needs_date(first):
            text = date.text + " " + text
        elif re.match(_TIME_OF_DAY, first) and not self._format:
            return _from_times_of_day(cells, text)
        elif not is_written_time(first) and not self._format:
            return self._from_numbers(cells)
        cells = replace(cells, values=text)
        return (
            self._from_zoned_dates(cells)
            if not self._format and re.search(_NAMED_ZONE, first)
            else self._from_dates(cells, self._format)
        )

    def _needs_date(self, cell: str) -> bool:
        """Whether a time can be read only behind its date: it has a zone, or the format describes both columns."""
        if self._format:
            return _parse(pl.Series([cell]), self._format)[0] is None
        return bool(re.match(r"\d\d?:\d\d", cell)) and not re.match(_TIME_OF_DAY, cell)

    def _from_numbers(self, cells: Cells) -> _Read:
        numbers, other = cells.numbers()
        cells.refuse(other, f"is not a time. {_FORMAT}")
        values = numbers.cast(pl.Float64).to_numpy()
        if np.fmin.reduce(values, initial=0) <= -999:  # what loggers write for a missing value
            values = np.where(np.isin(values, (-999, -9999, -99999)), np.nan, values)
        known = values[np.isfinite(values)]
        if not len(known):
            return np.full(len(values), np.nan), None
        if self._counts_hz:
            return values / self._counts_hz, Clock.ELAPSED
        typical = known[len(known) // 2]
        self._unit = self._unit or next(
            (unit for unit in ("ms", "us", "ns") if _EARLIEST_UNIX_TIME < typical * SECONDS[unit] < _LATEST_UNIX_TIME),
            "s",
        )
        if not self._unit_stated and _skips_as_minutes_do(known):
            raise DataError(
                f"{cells.file}: column {cells.column} jumps from 59 to 100, as if it held hours, minutes and seconds. "
                'Under [time] in dataset.toml, give format = "%H%M%S%.f" if it does, or else unit = "s".'
            )
        seconds: Array = values * SECONDS[self._unit]
        cells.refuse(pl.Series(abs(seconds) > _LATEST_UNIX_TIME), f"is too large for a time in {self._unit}. {_FORMAT}")
        if self._unit == "days" and typical > SPREADSHEET_DAYS_AT_1970:
            return np.asarray(seconds - SPREADSHEET_DAYS_AT_1970 * DAY), Clock.LOCAL
        return seconds, Clock.UTC if typical * SECONDS[self._unit] > _EARLIEST_UNIX_TIME else Clock.ELAPSED

    def _from_repeated_dates(self, cells: Cells) -> Array:
        lengths, dates = cells.values.rle().struct.unnest()
        lines = cells.lines.gather(lengths.cum_sum() - lengths)
        return np.repeat(self._from_dates(replace(cells, values=dates, lines=lines), None)[0], lengths.to_numpy())

    def _from_zoned_dates(self, cells: Cells) -> _Read:
        """Dates that end in a zone's name, which polars does not read."""
        wall, written = cells.values.str.extract_groups(f"^(.*?{_BEFORE_ZONE}) ?({_ZONE})$").struct.unnest()
        cells.refuse(wall.is_null() & cells.values.is_not_null(), "has no time zone, unlike the times above it.")
        seconds = self._from_dates(replace(cells, values=wall), None)[0]
        names = written.drop_nulls().unique(maintain_order=True)
        if len(names) > MAX_SPELLINGS:
            raise DataError(f"{cells.file}: column {cells.column} names {len(names):,} different time zones.")
        for name in names:
            rows = written.eq_missing(name)
            if (zone := _zone_of(name) or self._zone) is None:
                cells.refuse(rows, 'has a time zone that is unknown or ambiguous. Name it under [time]: zone = "..."')
            chosen = rows.to_numpy()
            seconds[chosen] = to_utc(seconds[chosen], zone or "", cells.file, self._last_utc)
        self._last_utc = seconds[-1]
        return seconds, Clock.UTC

    def _from_dates(self, cells: Cells, layout: str | None) -> _Read:
        text = cells.values
        if not layout and re.search(r":\d\d:\d\d[,:]\d", text.drop_nulls().head(50).str.join(" ")[0]):
            text = text.str.replace(r"(:\d\d:\d\d)[,:](\d)", "$1.$2")
        seconds, clock = np.full(len(text), np.nan), None
        unread = text.is_not_null()
        for _ in range(MAX_SPELLINGS):
            if not unread.any():
                break
            rest = text.filter(unread)
            parsed = _parse(rest, layout) if layout else self._parse_like_first(rest, cells)
            if parsed is None or parsed[0] is None:
                break
            seconds[unread.arg_true().to_numpy()], its_clock = _from_typed(parsed)
            if clock not in (None, its_clock):
                raise DataError(f"{cells.file}: column {cells.column} mixes dates with and without a time zone.")
            unread, clock = unread & pl.Series(np.isnan(seconds)), its_clock
        cells.refuse(unread, f"is not a date and time. {_FORMAT}")
        return seconds, clock

    def _parse_like_first(self, text: pl.Series, cells: Cells) -> pl.Series | None:
        """Parse the cells that are spelled as the first is."""
        orders: tuple[DateOrder, ...] = (self._dates,) if self._dates else ("day-first", "month-first")
        formats = {_format_of(text[0], order): order for order in orders}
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
                f'Under [time] in dataset.toml, give dates = "day-first" if it is {day_first[0]:%d %B %Y}, '
                f'or dates = "month-first" if it is {month_first[0]:%d %B %Y}.'
            )
        return day_first


def _first(text: pl.Series) -> str | None:
    return next(iter(text.drop_nulls().head(1)), None)


def _from_typed(values: pl.Series) -> _Read:
    if isinstance(values.dtype, pl.Datetime):
        return (values.dt.epoch("us") / 1e6).to_numpy(), Clock.UTC if values.dtype.time_zone else Clock.LOCAL
    return (values.dt.total_microseconds() / 1e6).to_numpy(), Clock.ELAPSED


def _from_times_of_day(cells: Cells, text: pl.Series) -> _Read:
    hours, minutes, seconds, half = text.str.extract_groups(_TIME_OF_DAY).struct.unnest()
    cells.refuse(seconds.is_null() & text.is_not_null(), "is not a time like those above it.")
    cells.refuse(
        hours.is_null() & ~seconds.str.contains("[.,]"),
        "could be hours and minutes, or minutes and seconds. Write times as h:mm:ss, or give their format.",
    )
    hour = hours.cast(pl.Float64).fill_null(0).to_numpy()
    afternoon = half.str.to_lowercase().eq_missing("pm").to_numpy()
    hour = np.where(half.is_null().to_numpy(), hour, hour % 12 + 12 * afternoon)
    rest = minutes.cast(pl.Float64) * 60 + seconds.str.replace(",", ".").cast(pl.Float64)
    return np.asarray(hour * 3600 + rest.to_numpy()), Clock.TIME_OF_DAY


def _from_format_of_day(cells: Cells, layout: str) -> _Read:
    """A format with no date in it."""
    text = cells.values.str.replace(",", ".", literal=True) if "%.f" in layout else cells.values
    if digits := re.match(r"%H%M(%S(%[369]f)?)?(?=%\.|\.|$)", layout):  # saved as a number, 093000 lost its first zero
        width = 4 + 2 * bool(digits[1]) + int((digits[2] or "%0")[1])
        whole, fraction = text.str.splitn(".", 2).struct.unnest()
        text = whole.str.zfill(width) + (("." + fraction).fill_null("") if "." in layout else "")
    hour = "" if re.search("%-?[HIkTRXr]", layout) else "%H "
    parsed = _parse("1970-01-01 " + "00 " * bool(hour) + text, "%Y-%m-%d " + hour + layout)
    cells.refuse(parsed.is_null() & text.is_not_null(), f"is not a time of day in the format {layout!r}.")
    return _from_typed(parsed)[0], Clock.TIME_OF_DAY if not hour else Clock.ELAPSED


def _skips_as_minutes_do(numbers: Array) -> bool:
    """Whether these look like 095959.9, 100000.0: a time of day with no colons."""
    if numbers.max() >= 240_000 or numbers.min() < 0:
        return False
    skips = np.flatnonzero(np.diff(numbers) > 39)
    at_a_minute = (numbers[skips] % 100 >= 58) & (numbers[skips + 1] % 100 <= 1)
    return bool(len(numbers) > 50 * len(skips) and at_a_minute.any() and (numbers % 100 < 60).all())


def _zone_of(written: str) -> str | None:
    """An offset says most, so it wins over a name beside it."""
    if offset := re.search(r"^Z\b|(?<![/\w]GMT)[-+]\d+(:\d\d)?", written):
        return offset[0].replace("Z", "+0")
    name = written.strip("()[] ")
    with suppress(ValueError):
        return _ABBREVIATIONS.get(name) or (name if "/" in name and zone_named(name) else None)
    return None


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
