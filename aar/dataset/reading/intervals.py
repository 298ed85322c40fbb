"""Annotation files: BORIS exports, Audacity label tracks and plain tables of starts and stops."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from aar.arrays import Array
from aar.clocks import DAY, Clock
from aar.dataset.audit import Audit
from aar.dataset.description import Annotations, Description, Time
from aar.dataset.names import clean_name
from aar.dataset.reading.cells import TOTALS, Cells, is_number
from aar.dataset.reading.columns import ANIMAL_NAMES, LABEL_NAMES, named, position, split_unit
from aar.dataset.reading.tables import LINE, open_table
from aar.dataset.reading.times import SPREADSHEET_DAYS_AT_1970, TimeReader, is_written_time
from aar.dataset.sources import Source
from aar.errors import DataError

MAX_INTERVALS = 1_000_000  # in one file
NO_SUBJECT = "No focal subject"

_START_DATE, _STOP_DATE = "(start|begin|onset|from)date", "(stop|end|finish|offset|to|until)date"
_NAMES = {
    # The plain names come first, because BORIS puts the user's own variables, of any name, before its columns.
    "start": ("start", "(start|begin|onset|from)((date)?time(stamp)?)?|(time|t)(start|begin)", "time", _START_DATE),
    "stop": ("stop", "(stop|end|finish|offset|to|until)((date)?time(stamp)?)?|(time|t)(stop|end)", _STOP_DATE),
    "duration": ("duration",),
    "status": ("status", "behaviou?rtype"),
    "label": (*LABEL_NAMES, "state|event"),
    "animal": ANIMAL_NAMES[:3],
    "date": (_START_DATE, "date|day"),
    "stop_date": (_STOP_DATE,),
    "observation": ("observationid",),
    "observed_on": ("observationdate",),
}
_TIMES = ("start", "stop", "duration", "date", "stop_date")


@dataclass(frozen=True)
class Observation:
    """Intervals that share a clock: one BORIS observation, or else a whole file."""

    name: str
    clock: Clock
    intervals: pl.DataFrame  # start, stop, label, subject (empty if none)
    date: Cells  # BORIS's observation date; unparsed, because it is seldom needed


def holds_intervals(head: list[list[str]]) -> bool:
    words = any(not is_number(row[2]) for row in head if _is_interval(row))
    return _header(head, None) is not None or (words and _is_label_track(head))


def read_observations(source: Source, rules: Annotations, description: Description, audit: Audit) -> list[Observation]:
    cells, above = _columns(source, rules)
    if not cells:
        audit.note("No intervals in", source.name)
        return []
    start, stop, clock = _times(cells, time_rules(rules, description))
    frame = pl.DataFrame(
        {"start": start, "stop": stop, LINE: cells["start"].lines}
        | {role: _names(cells.get(role), len(start), above.get(role, "")) for role in _NAMES if role not in _TIMES}
    ).rename({"animal": "subject"})
    frame = frame.with_columns(pl.col("subject").replace(NO_SUBJECT, ""), pl.col("status").str.to_uppercase())
    named_rows = (pl.col("label") != "") & ~pl.col("label").str.to_lowercase().is_in(TOTALS)
    if frame.filter(~named_rows).height:
        audit.note("Rows without a label were left out of", source.name)
    frame = frame.filter(named_rows)
    if "stop" not in cells and "duration" not in cells:
        frame = _pair_events(frame, source.name)
    points = (pl.col("status") == "POINT") | (pl.col("start") == pl.col("stop"))
    audit.note("Point events last no time and were left out", *frame.filter(points)["label"].unique())
    frame = frame.filter(~points)
    for wrong, why in (
        (pl.col("start").is_nan() | pl.col("stop").is_nan(), "lacks its start or its stop"),
        (pl.col("stop") < pl.col("start"), "stops before it starts"),
    ):
        if (faulty := frame.filter(wrong)).height:
            raise DataError(f"{source.name}, line {faulty[LINE][0]}: the interval of {faulty['label'][0]!r} {why}.")
    return [
        Observation(
            part["observation"][0], clock, part, Cells(part["observed_on"][:1], part[LINE], source.name, "date")
        )
        for part in frame.partition_by("observation")
    ]


def time_rules(rules: Annotations, description: Description) -> Time:
    """An annotation file has its own unit and format, but dates are written alike throughout a dataset."""
    return rules.time.model_copy(update={"dates": rules.time.dates or description.time.dates})


def _columns(source: Source, rules: Annotations) -> tuple[dict[str, Cells], dict[str, str]]:
    """The table's columns by role, and what BORIS wrote above the header."""
    table = open_table(source.path, source.name, Description(encoding=rules.encoding, sheet=rules.sheet))
    if (header := _header(table.head, rules)) is not None:
        first, names, roles = header + 1, table.head[header], _roles(table.head[header], rules)
        roles |= {role: position(column, names, source.name) for role, column in rules.columns.items()}
    elif _is_label_track(table.head):
        first = next(index for index, row in enumerate(table.head) if _is_interval(row))
        names, roles = ["start", "stop", "label"], {"start": 0, "stop": 1, "label": 2}
    else:
        raise DataError(
            f"{source.name}: no columns of start, stop and label were found. Name them under [[annotations]] "
            'in dataset.toml: columns = { start = "...", stop = "...", label = "..." }'
        )
    frames = []
    for frame in table.blocks(first, len(names), dict.fromkeys(roles.values(), pl.String())):
        frames.append(frame)
        if sum(map(len, frames)) > MAX_INTERVALS:
            raise DataError(f"{source.name} has more than {MAX_INTERVALS:,} intervals.")
    if not frames:
        return {}, {}
    start = pl.col(str(roles["start"])).cast(pl.String).str.strip_chars().fill_null("")
    timed = pl.any_horizontal(
        pl.col(str(roles[role])).cast(pl.String).str.contains(r"\d") for role in ("start", "stop") if role in roles
    )
    # Audacity puts a label's frequencies on a line of their own, after a backslash.
    frame = pl.concat(frames).filter(timed & (start != "\\"))
    above = {role: row[1] for row in table.head[: first - 1] if len(row) > 1 for role in _roles(row[:1], None)}
    cells = {role: Cells(frame[str(index)], frame[LINE], source.name, names[index]) for role, index in roles.items()}
    return cells if frame.height else {}, {
        role: above[role] for role in ("observation", "observed_on") if role in above
    }


def _roles(names: list[str], rules: Annotations | None) -> dict[str, int]:
    patterns: dict[str, tuple[str, ...]] = dict(_NAMES)
    for stated, column in rules.columns.items() if rules else ():
        patterns[stated] = (re.escape(split_unit(column)[0]),)
    return {role: found[0] for role, wanted in patterns.items() if (found := named(names, wanted))}


def _header(head: list[list[str]], rules: Annotations | None) -> int | None:
    for index, row in enumerate(head):
        roles = _roles(row, rules).keys()
        if {"start", "label"} <= roles and {"stop", "duration", "status"} & roles:
            return index
    return None


def _is_label_track(head: list[list[str]]) -> bool:
    rows = [row for row in head if sum(map(bool, row)) >= 3 and row[0] != "\\"]
    return bool(rows) and all(map(_is_interval, rows))


def _is_interval(row: list[str]) -> bool:
    """A label after two cells, of which one may be faulty."""
    return any(row[2:3]) and not any(row[3:]) and any(is_number(cell) or is_written_time(cell) for cell in row[:2])


def _names(cells: Cells | None, rows: int, otherwise: str) -> pl.Series:
    if cells is None:
        return pl.repeat(clean_name(otherwise), rows, eager=True)
    index, names = cells.distinct(MAX_INTERVALS)
    return pl.Series(names).gather(index)


def _times(cells: dict[str, Cells], rules: Time) -> tuple[Array, Array, Clock]:
    start_unit = rules.unit or split_unit(cells["start"].column)[1]
    reader = TimeReader(rules, start_unit)
    start = reader.seconds(cells["start"], cells.get("date"))
    if "stop" in cells:
        stop = reader.seconds(cells["stop"], cells.get("stop_date", cells.get("date")))
        if reader.clock is Clock.TIME_OF_DAY or (reader.clock.dated and "date" in cells):
            stop = stop + DAY * (start - stop > DAY / 2)  # past midnight
    elif "duration" in cells:
        unit = split_unit(cells["duration"].column)[1] or (None if reader.clock.dated else start_unit)
        stop = start + TimeReader(Time(), unit).seconds(cells["duration"])
    else:
        stop = np.full(len(start), np.nan)
    if (
        not start_unit
        and reader.clock is Clock.ELAPSED
        and ((start > SPREADSHEET_DAYS_AT_1970) & (stop < start + 1)).all()
    ):
        raise DataError(
            f"{cells['start'].file}: times such as {start[0]:.3f} look like spreadsheet dates. "
            'Under [[annotations]], give time = { unit = "days" }, or "s" if they are seconds.'
        )
    return start, stop, reader.clock


def _pair_events(events: pl.DataFrame, file: str) -> pl.DataFrame:
    """Give each START of a BORIS event table the time of its STOP."""
    stops = np.full(len(events), np.nan)
    running: dict[tuple[str, ...], list[int]] = {}
    for index, event in enumerate(events.iter_rows(named=True)):
        begun = running.setdefault((event["observation"], event["subject"], event["label"]), [])
        if event["status"] == "START":
            begun.append(index)
        elif event["status"] == "STOP" and begun:
            stops[begun.pop(0)] = event["start"]
        elif event["status"] != "POINT":
            why = "has no START before it" if event["status"] == "STOP" else "is not START, STOP or POINT"
            raise DataError(f"{file}, line {event[LINE]}: {event['status']!r} of {event['label']!r} {why}.")
    return events.with_columns(stop=stops).filter(pl.col("status") != "STOP")
