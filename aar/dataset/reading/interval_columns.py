"""Which column of an annotation file is which: BORIS, ELAN, Audacity and plain tables of starts and stops."""

import re
from dataclasses import dataclass, field

import numpy as np

from aar.arrays import Array
from aar.dataset.reading.cells import is_number
from aar.dataset.reading.headings import ANIMAL_NAMES, LABEL_NAMES, named, position, split_unit
from aar.dataset.reading.times import is_written_time

TIER = "tier"  # stands for the name of an ELAN tier, in `columns` of [[annotations]]

_START_DATE, _STOP_DATE = "(start|begin|onset|from)date", "(stop|end|finish|offset|to|until)date"
_PLAIN = {
    "start": (
        "start",
        "(start|begin|onset|from)((date)?time(stamp)?|frame|sample)?|(time|t|frame)(start|begin)",
        "time",
        _START_DATE,
    ),
    "stop": (
        "stop",
        "(stop|end|finish|offset|to|until)((date)?time(stamp)?|frame|sample)?|(time|t|frame)(stop|end)",
        _STOP_DATE,
    ),
    "duration": ("duration",),
    "status": ("status", "behaviou?rtype"),
    "label": (*LABEL_NAMES, "state|event"),
    "animal": ANIMAL_NAMES[:3],
    "date": (_START_DATE, "date|day"),
    "stop_date": (_STOP_DATE,),
}
_BORIS = {
    "start": ("start (s)",),
    "stop": ("stop (s)",),
    "status": ("behavior type", "status"),
    "label": ("behavior",),
    "animal": ("subject",),
}
_FILES = ("file", "file path")  # ELAN's last columns
_BORIS_OBSERVATION = {"observation": "observation id", "observed_on": "observation date"}


@dataclass(frozen=True)
class IntervalColumns:
    first: int  # the first row of intervals
    names: list[str]
    roles: dict[str, int]
    tiers: list[int] = field(default_factory=list)  # ELAN's columns of labels, if each tier has its own
    above: dict[str, str] = field(default_factory=dict)  # what BORIS wrote above the header, by role
    unit: str | None = None  # of plain numbers, where the program settles it
    from_video: bool = False  # h:mm:ss is no time of day, but counts from the start


def find_interval_columns(head: list[list[str]], stated: dict[str, str], file: str) -> IntervalColumns | None:
    for index, row in enumerate(head):
        found = _boris(head, index) or _elan_with_header(row, index) or _plain(row, index, stated)
        if found:
            chosen = {role: column for role, column in stated.items() if not (found.tiers and column == TIER)}
            found.roles.update({role: position(column, row, file) for role, column in chosen.items()})
            return found
    return _label_track(head) or _elan(head)


def holds_intervals(head: list[list[str]]) -> bool:
    """Three numbers in a row may be a label track, but are more likely a recording."""
    if (found := find_interval_columns(head, {}, "")) is None:
        return False
    label = slice(at := found.roles.get("label", 0), at + 1)
    return found.names in head or any(not is_number(cell) for row in head[found.first :] for cell in row[label] if cell)


def _plain(row: list[str], index: int, stated: dict[str, str]) -> IntervalColumns | None:
    patterns = _PLAIN | {role: (re.escape(split_unit(column)[0]),) for role, column in stated.items()}
    roles = {role: found[0] for role, wanted in patterns.items() if (found := named(row, wanted))}
    roles |= {
        role: found[0] for role, name in _BORIS_OBSERVATION.items() if (found := named(row, [split_unit(name)[0]]))
    }
    if {"start", "label"} <= roles.keys() and {"stop", "duration", "status"} & roles.keys():
        return IntervalColumns(index + 1, row, roles)
    return None


def _boris(head: list[list[str]], index: int) -> IntervalColumns | None:
    """The user's own variables, of any name, stand before Subject. BORIS's columns follow it."""
    names = [re.sub(r"[ ._]+s\.?$", " (s)", name.lower()).replace(".", " ").replace("_", " ") for name in head[index]]
    last = {name: at for at, name in enumerate(names)}
    for own in {name: at for name, at in last.items() if at >= last.get("subject", 0)}, last:  # unless they were moved
        roles = {role: own[name] for role, wanted in _BORIS.items() for name in reversed(wanted) if name in own}
        if "stop" not in roles and "status" in roles and "time" in last:
            roles["start"] = last["time"]
        if {"start", "label"} <= roles.keys() and {"stop", "status"} & roles.keys():
            break
    else:
        return None
    roles |= {role: names.index(name) for role, name in _BORIS_OBSERVATION.items() if name in names}
    lines = {row[0].lower(): row[1] for row in reversed(head[:index]) if len(row) > 1}
    above = {role: lines[name] for role, name in _BORIS_OBSERVATION.items() if name in lines}
    if "observation" not in roles | above and "behavioral category" not in last:
        return None
    return IntervalColumns(index + 1, head[index], roles, above=above, unit="s")


def _elan_with_header(row: list[str], index: int) -> IntervalColumns | None:
    """Begin Time - ss.msec, End Time - ss.msec and so on, then a column for each tier."""
    found = [re.fullmatch(r"(begin time|end time|duration) - (.+)", name.lower()) for name in row]
    times = {(match[1], match[2]): at for at, match in enumerate(found) if match}
    for spelling, unit in ("ss.msec", "s"), ("msec", "ms"), ("hh:mm:ss.ms", None):
        if ("begin time", spelling) in times and ("end time", spelling) in times:
            roles = {"start": times["begin time", spelling], "stop": times["end time", spelling]}
            tiers = [at for at, name in enumerate(row) if name and not found[at] and name.lower() not in _FILES]
            return IntervalColumns(index + 1, row, roles, tiers, unit=unit, from_video=True) if tiers else None
    return None


def _elan(head: list[list[str]]) -> IntervalColumns | None:
    """No header: tier, (participant), begin, end, (duration), label. Each time may come in up to four spellings."""
    width = max(map(len, head))
    numbers = [index for index, row in enumerate(head) if len(row) > 3 and not np.isnan(_seconds(row[2]))]
    if not numbers or any(is_number(head[index][0]) or is_written_time(head[index][0]) for index in numbers):
        return None
    times = np.array([[*map(_seconds, head[index]), *[np.nan] * (width - len(head[index]))] for index in numbers]).T
    for start in (1, 2):
        spellings = next(
            n for n in range(1, width + 1) if start + n >= width or not _same(times[start], times[start + n])
        )
        stop, after = start + spellings, start + 2 * spellings
        if after >= width or not (times[stop] >= times[start]).all():
            continue
        has_duration = after + spellings < width and _same(times[stop] - times[start], times[after])
        label = after + spellings * has_duration
        if start == 1 and not has_duration and not np.isnan(times[after]).all() and after + 1 < width:
            continue  # the participant is a number
        if start == 2 or has_duration or ":" not in head[numbers[0]][start]:
            roles = {TIER: 0, "start": start, "stop": stop, "label": label} | ({"animal": 1} if start == 2 else {})
            whole = all(head[index][start].isdigit() and head[index][stop].isdigit() for index in numbers)
            in_ms = whole and (start == 2 or has_duration) and np.median(times[stop] - times[start]) >= 200
            names = [next((role for role, at in roles.items() if at == column), "") for column in range(width)]
            return IntervalColumns(
                numbers[0], names, roles, unit="ms" if in_ms else None if whole else "s", from_video=True
            )
    return None


def _seconds(cell: str) -> float:
    """A number, h:mm:ss.s or a time code with frames, roughly."""
    if not re.fullmatch(r"\d{1,12}(:\d\d){0,3}([.,]\d+)?([eE][-+]\d\d?)?", cell):
        return np.nan
    parts = [float(part) for part in cell.replace(",", ".").split(":")]
    return sum(part * 60.0**power for power, part in enumerate(reversed(parts[:3]))) + sum(parts[3:]) / 27


def _same(one: Array, other: Array) -> bool:
    """Whether two columns hold the same times, if one of them in milliseconds."""
    return any((abs(one * a - other * b) < 0.15).all() for a, b in ((1, 1), (1, 1e-3), (1e-3, 1)))


def _label_track(head: list[list[str]]) -> IntervalColumns | None:
    """Audacity puts a label's frequencies on a line of their own, after a backslash."""
    rows = [row for row in head if sum(map(bool, row)) >= 3 and row[0] != "\\"]
    if not rows or not all(map(_is_interval, rows)):
        return None
    first = next(index for index, row in enumerate(head) if _is_interval(row))
    return IntervalColumns(first, ["start", "stop", "label"], {"start": 0, "stop": 1, "label": 2})


def _is_interval(row: list[str]) -> bool:
    """A label after two cells, of which one may be faulty."""
    return any(row[2:3]) and not any(row[3:]) and any(is_number(cell) or is_written_time(cell) for cell in row[:2])
