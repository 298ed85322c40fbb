"""Where a recording's table starts, and which of its columns is which."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby

from aar.dataset.audit import listed
from aar.dataset.description import Columns, toml
from aar.dataset.labels import FLAG_PREFIX
from aar.dataset.reading.cells import is_number
from aar.dataset.reading.contents import clock_rank, could_be_gyroscope, counts_rows, holds_behaviours, kind_of
from aar.dataset.reading.headings import (
    ANIMAL_NAMES,
    DELAY,
    LABEL_NAMES,
    TIME_NAMES,
    VAGUE_LABEL_NAMES,
    axis_named,
    named,
    position,
    positions,
    split_unit,
)
from aar.dataset.reading.times import is_date, is_written_time
from aar.dataset.sources import Source, names_gyroscope
from aar.dataset.units import ACCELERATIONS, TURNING_RATES, is_unit, unit_key
from aar.errors import DataError
from aar.sensor import ACCELEROMETER, GYROSCOPE


class AmbiguousColumnsError(DataError):
    """Several columns could play one role."""

    def __init__(self, file: str, choices: dict[str, list[str]]) -> None:
        self.choices = choices
        lines = [f"{role} = {toml(names[0])}  # or {listed(names[1:])}" for role, names in choices.items()]
        super().__init__("\n".join([f"{file}: choose between these columns in dataset.toml:", "[columns]", *lines]))


@dataclass(frozen=True)
class TableLayout:
    header: int | None
    first: int  # the first row of samples
    names: list[str]
    units: list[str | None]
    columns: list[list[str]] = field(repr=False)  # the first cells of each that are not empty
    roles: dict[str, int]  # animal, date, time, delay and the channels
    labels: list[int]

    @cached_property
    def channels(self) -> tuple[str, ...]:
        return tuple(channel for channel in ACCELEROMETER + GYROSCOPE if channel in self.roles)

    @property
    def unused(self) -> list[int]:
        return [index for index in range(len(self.names)) if index not in [*self.roles.values(), *self.labels]]

    @property
    def time_counts_rows(self) -> bool:
        """Whether the time column may be no more than the number of each animal's row."""
        if (time := self.roles.get("time")) is None or self.units[time]:
            return False
        animals = self.columns[self.roles["animal"]] if "animal" in self.roles else []
        own = [cell for cell, animal in zip(self.columns[time], animals, strict=False) if animal == animals[0]]
        return counts_rows(own or self.columns[time], split_unit(self.names[time])[0])


def find_layout(head: list[list[str]], source: Source, stated: Columns) -> TableLayout:
    sample_rows = (index for index, row in enumerate(head) if sum(map(is_number, row)) >= 3)
    header = next((index for index, row in enumerate(head) if _names_channels(row, source, stated)), None)
    first = header + 1 if header is not None else next(sample_rows, None)
    if first is None:
        raise DataError(_no_channels(source, max(head, key=len)))
    if header is None:
        header = _unknown_header(head, first)
    first = next((index for index in range(first, len(head)) if _has_values(head[index])), len(head))
    rows = [row for row in head[first:] if any(row)]
    if not rows:
        raise DataError(f"{source.name} has a header but no samples.")

    def under(names: list[str]) -> TableLayout:
        units = _units(names, head[header + 1 : first] if header is not None else [])
        columns = [[row[index] for row in rows if index < len(row) and row[index]] for index in range(len(names))]
        if header is not None:
            found = _by_name(names, units, columns, source)
        else:
            found = {} if stated.ax or stated.gx else _by_position(columns, source)
        layout = TableLayout(header, first, names, units, columns, *_settle(found, names, source, stated))
        if not layout.channels:
            raise DataError(_no_channels(source, names if header is not None else rows[0]))
        return layout

    if header is None:
        return under([f"{n + 1}" for n in range(max(map(_width, rows)))])
    names = head[header]
    if isinstance(stated.ax, int):  # positions count the rows' cells, whatever stands above them
        return under(names)
    if (surplus := _width(names) - max(map(_width, rows))) > 0:
        if len(names) > max(map(len, rows)):
            return _one_that_fits(under, [names, names[surplus:]], source)
        if re.search("^#.|:$", names[0]):  # a spreadsheet has filled up the rows, or else the last column is empty
            with suppress(DataError):
                return _one_that_fits(under, [names, names[surplus:]], source)
    if min(map(_width, rows)) == len(names) + 1 and kind_of([row[0] for row in rows], could_count=True) == "c":
        with suppress(DataError):
            return _one_that_fits(under, [["", *names]], source)  # R names no column for its row numbers
    return under(names)


def _one_that_fits(under: Callable[[list[str]], TableLayout], headers: list[list[str]], source: Source) -> TableLayout:
    """Of the ways to lay a header over rows of another length, the one that puts times and readings in their places."""
    fitting = []
    for names in headers:
        with suppress(DataError):
            layout = under(names)
            time = layout.roles.get("time")
            if all(kind_of(layout.columns[layout.roles[channel]]) in "ni" for channel in layout.channels):
                if time is not None and kind_of(layout.columns[time], could_count=True) in "tc":
                    return layout
                fitting += [layout] * (time is None)
    if len(fitting) == 1:
        return fitting[0]
    raise DataError(
        f"{source.name}: the header has more names than the rows have cells, so it does not tell which column is "
        f"which: {listed(headers[0], 30)}. Mend it, or give the columns by position under [columns] in dataset.toml."
    )


def _names_channels(row: list[str], source: Source, stated: Columns) -> bool:
    if all(map(is_number, row[-3:])):
        return False
    wanted = [column for role in source.only if isinstance(column := getattr(stated, role), str)]
    return any(positions(column, row) for column in wanted) or sum(axis_named(cell) is not None for cell in row) >= 3


def _unknown_header(head: list[list[str]], first: int) -> int | None:
    above = next((index for index in reversed(range(first)) if any(head[index])), None)
    return above if above is not None and sum(map(bool, head[above])) >= max(3, _width(head[first]) - 1) else None


def _has_values(row: list[str]) -> bool:
    return any(is_number(cell) or is_written_time(cell) for cell in row)


def _width(row: list[str]) -> int:
    return next((width for width in range(len(row), 0, -1) if row[width - 1]), 0)


def _units(names: list[str], below: list[list[str]]) -> list[str | None]:
    """From each name, which may be no more than one, as millis is; or from a row of units under the header."""
    cells = [[row[index] for row in below if index < len(row)] for index in range(len(names))]
    return [
        split_unit(name)[1] or next((unit_key(cell) for cell in (name, *column) if is_unit(cell)), None)
        for name, column in zip(names, cells, strict=True)
    ]


def _by_name(
    names: list[str], units: list[str | None], columns: list[list[str]], source: Source
) -> dict[str, list[int]]:
    ranked: dict[str, list[tuple[int, int]]] = {}
    for index, name in enumerate(names):
        if axis := axis_named(name):
            rank, sensor, letter = axis
            by_unit = "a" if units[index] in ACCELERATIONS else "g" if units[index] in TURNING_RATES else ""
            by_file = "g" if names_gyroscope(source.name) else "a"
            ranked.setdefault((by_unit or sensor or by_file) + letter, []).append((rank, index))
    found = {role: [index for rank, index in all_ if rank == min(all_)[0]] for role, all_ in ranked.items()}
    found["animal"] = [
        index
        for index in named(names, ANIMAL_NAMES)
        if split_unit(names[index])[0] != "id" or len(set(columns[index])) < len(columns[index])  # or a row's number
    ]
    flags = [index for index, name in enumerate(names) if name.startswith(FLAG_PREFIX)]
    vague = [index for index in named(names, [VAGUE_LABEL_NAMES]) if not holds_behaviours(columns[index])]
    found["label"] = [] if flags else [index for index in named(names, LABEL_NAMES) if index not in vague]
    found["labels"] = flags or named(names, [".*(behav|label).*(?<!num)(?<!id)(?<!code)"])
    dates = named(names, ["date|day"])
    found["delay"] = [index for index, name in enumerate(names) if name == DELAY]
    times = [index for index in named(names, TIME_NAMES) if index not in found["delay"]]
    times += [index for index in dates if re.search(r":\d*[1-9]", " ".join(columns[index]))]
    counters = [index for index in times if counts_rows(columns[index], split_unit(names[index])[0])]
    found["time"] = sorted(times, key=lambda index: (index in counters, clock_rank(columns[index])))[:1]
    found["date"] = [index for index in dates if index not in found["time"] and any(map(is_date, columns[index][:1]))][
        :1
    ]
    return found


def _by_position(columns: list[list[str]], source: Source) -> dict[str, list[int]]:
    """Three or six axes, perhaps after a time or a date and a time, and perhaps before a label; or a tidy table."""
    kinds = "".join(kind_of(cells, could_count=index < 2) for index, cells in enumerate(columns))
    readings = "(?P<axes>[nic]{3}|[nic]{6})"
    found = re.fullmatch(f"(?:(?P<date>t)?(?P<time>[tc]))?{readings}(?P<label>[wi])?", kinds) or re.fullmatch(
        f"(?P<animal>[wi])(?P<time>[tc])(?P<label>[wi]){readings}", kinds
    )
    if not found:
        return {}
    roles = {role: [found.start(role)] for role, kind in found.groupdict().items() if kind and role != "axes"}
    axes = range(*found.span("axes"))
    channels: tuple[str, ...] = ACCELEROMETER + GYROSCOPE
    if len(axes) == 3 and names_gyroscope(source.name):
        channels = channels[3:]
    elif len(axes) == 6 and not (gyroscope := could_be_gyroscope(columns[axes[3] : axes.stop])):
        if gyroscope is None:
            raise DataError(
                f"{source.name} has no header, and columns {axes[3] + 1} to {axes.stop} may or may not be a gyroscope. "
                "Under [columns] in a dataset.toml, give the positions of time, ax, ay and az, and of gx, gy, gz if so."
            )
        channels = channels[:3]
    if found["label"] == "i" and len(list(groupby(cells := columns[found.start("label")]))) > max(len(cells) / 10, 3):
        del roles["label"]  # it changes too often, as a battery's voltage does
    return roles | {channel: [index] for channel, index in zip(channels, axes, strict=False)}


def _settle(
    found: dict[str, list[int]], names: list[str], source: Source, stated: Columns
) -> tuple[dict[str, int], list[int]]:
    """Let dataset.toml and the path overrule what the names suggest, and refuse what stays unclear."""
    several = found.pop("labels", [])
    wanted = [role for role in ("animal", "label") if role not in source.fields] + [
        "date",
        "time",
        "delay",
        *source.only,
    ]
    found = {role: found[role] for role in wanted if found.get(role)}
    for role in ("animal", "date", "time", *source.only):
        if (column := getattr(stated, role)) is not None:
            found[role] = [position(column, names, source.name)]
    if stated.label is not None and source.only != GYROSCOPE:
        found.pop("label", None)
        several = [position(column, names, source.name) for column in stated.label]
    elif "label" in source.fields:
        several = []
    if unclear := {role: [names[index] for index in choices] for role, choices in found.items() if len(choices) > 1}:
        raise AmbiguousColumnsError(source.name, unclear)
    labels = found.pop("label", several)
    for sensor in (ACCELEROMETER, GYROSCOPE):
        missing = [channel for channel in sensor if channel not in found]
        if 0 < len(missing) < len(sensor):
            raise DataError(f"{source.name} has no column for {listed(missing)}. Its columns are {listed(names, 40)}.")
    roles = {role: index for role, (index,) in found.items()}
    if len({roles[role] for role in source.only if role in roles}) < sum(role in roles for role in source.only):
        raise DataError(f"{source.name}: [columns] gives one column to two channels.")
    return roles, labels


def _no_channels(source: Source, row: list[str]) -> str:
    return (
        f"{source.name}: no accelerometer columns were found in {toml([cell[:40] for cell in row[:30]])}. "
        "Name them under [columns] in a dataset.toml, by name or by position. If the file is no recording, "
        "list it there under exclude or [[annotations]]. `aar-data init FOLDER` drafts a dataset.toml."
    )
