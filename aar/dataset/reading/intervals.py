"""The intervals in an annotation file."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from aar.arrays import Array
from aar.clocks import DAY, Clock
from aar.dataset.audit import Audit
from aar.dataset.description import Annotations, Description, Time, toml
from aar.dataset.names import Spellings, clean_name
from aar.dataset.reading.cells import TOTALS, Cells
from aar.dataset.reading.headings import split_unit
from aar.dataset.reading.interval_columns import TIER, IntervalColumns, find_interval_columns
from aar.dataset.reading.tables import LINE, open_table
from aar.dataset.reading.times import SPREADSHEET_DAYS_AT_1970, TimeReader
from aar.dataset.sources import Source
from aar.errors import DataError

MAX_INTERVALS = 1_000_000  # in one file
NO_SUBJECT = "No focal subject"

_TEXTS = ("status", "label", "animal", "observation", "observed_on", TIER)


@dataclass(frozen=True)
class Observation:
    """Intervals that share a clock: one BORIS observation, or else a whole file."""

    name: str
    clock: Clock
    intervals: pl.DataFrame  # start, stop, label, subject (empty if none)
    date: Cells  # BORIS's observation date; unparsed, because it is seldom needed
    unit_assumed: bool  # its times are plain numbers, and nothing says that they are seconds


def read_observations(source: Source, rules: Annotations, description: Description, audit: Audit) -> list[Observation]:
    cells, found = _cells(source, rules, audit)
    if not cells:
        audit.note("No intervals in", source.name)
        return []
    times = time_rules(rules, description)
    unit = times.unit or found.unit or split_unit(cells["start"].column)[1]
    start, stop, clock = _times(cells, times, unit)
    unit_assumed = clock is Clock.ELAPSED and not (unit or times.rate_hz or times.format)
    clock = Clock.ELAPSED if found.from_video and clock is Clock.TIME_OF_DAY else clock
    frame = pl.DataFrame(
        {"start": start, "stop": stop, LINE: cells["start"].lines}
        | {role: _names(cells.get(role), len(start), found.above.get(role, "")) for role in _TEXTS}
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
            part["observation"][0],
            clock,
            part,
            Cells(part["observed_on"][:1], part[LINE], source.name, "date"),
            unit_assumed,
        )
        for part in frame.partition_by("observation")
    ]


def time_rules(rules: Annotations, description: Description) -> Time:
    """An annotation file has its own unit and format, but the order of dates and the zone are those of the dataset."""
    own, shared = rules.time, description.time
    return own.model_copy(update={"dates": own.dates or shared.dates, "zone": own.zone or shared.zone})


def _cells(source: Source, rules: Annotations, audit: Audit) -> tuple[dict[str, Cells], IntervalColumns]:
    """The table's columns by role."""
    table = open_table(source.path, source.name, Description(encoding=rules.encoding, sheet=rules.sheet))
    for remark in table.remarks:
        audit.note(remark, source.name)
    stated = {str(role): column for role, column in rules.columns.items()}
    if (found := find_interval_columns(table.head, stated, source.name)) is None:
        raise DataError(
            f"{source.name}: no columns of start, stop and label were found. Name them under [[annotations]] "
            'in dataset.toml: columns = { start = "...", stop = "...", label = "..." }'
        )
    frames = []
    for frame in table.blocks(
        found.first, len(found.names), dict.fromkeys([*found.roles.values(), *found.tiers], pl.String())
    ):
        frames.append(frame)
        if sum(map(len, frames)) * max(len(found.tiers), 1) > MAX_INTERVALS:
            raise DataError(f"{source.name} has more than {MAX_INTERVALS:,} intervals.")
    if not frames:
        return {}, found
    columns = {role: pl.col(str(index)) for role, index in found.roles.items()}
    if found.tiers and "label" not in columns:
        frame = pl.concat(
            pl.concat(frames).select(
                LINE, **columns, label=pl.col(str(tier)).cast(pl.String), tier=pl.lit(found.names[tier])
            )
            for tier in found.tiers
        ).filter(pl.col("label").str.strip_chars() != "")
    else:
        frame = pl.concat(frames).select(LINE, **columns)
    timed = pl.any_horizontal(
        pl.col(role).cast(pl.String).str.contains(r"\d") for role in ("start", "stop") if role in columns
    )
    frame = frame.filter(timed & (pl.col("start").cast(pl.String).str.strip_chars().fill_null("") != "\\"))
    if TIER in frame.columns:
        frame = _chosen_tiers(frame, rules, source.name)
    names = {role: found.names[index] for role, index in found.roles.items()}
    roles = frame.drop(LINE).columns if frame.height else []
    return {role: Cells(frame[role], frame[LINE], source.name, names.get(role, role)) for role in roles}, found


def _chosen_tiers(frame: pl.DataFrame, rules: Annotations, file: str) -> pl.DataFrame:
    """An ELAN tier may be an animal, a behaviour, a kind of behaviour or mere comments. Only the user knows which."""
    spellings = Spellings(Audit())
    usual = {name: spellings.usual(name) for name in frame[TIER].drop_nulls().unique(maintain_order=True)}
    frame, tiers = frame.with_columns(pl.col(TIER).replace(usual)), list(dict.fromkeys(usual.values()))
    wanted = pl.col(TIER).is_in([spellings.usual(name) for name in rules.tiers or ()])
    if rules.tiers is not None and not (frame := frame.filter(wanted)).height:
        raise DataError(f"{file} has none of the tiers {toml(rules.tiers)}, but {toml(tiers)}.")
    meant = {role: pl.col(TIER) for role, column in rules.columns.items() if column == TIER}
    by_animal = frame.group_by("animal" if "animal" in frame.columns else pl.lit(0)).agg(pl.col(TIER).n_unique())
    if rules.tiers is None and not meant and (by_animal[TIER] > 1).any():
        raise DataError(
            f"{file} has the tiers {toml(tiers)}. Under [[annotations]], list those that hold behaviours as "
            f'tiers = [...]. If each tier is an animal, give columns = {{ animal = "{TIER}" }}.'
        )
    return frame.with_columns(**meant)


def _names(cells: Cells | None, rows: int, otherwise: str) -> pl.Series:
    if cells is None:
        return pl.repeat(clean_name(otherwise), rows, eager=True)
    index, names = cells.distinct(MAX_INTERVALS)
    return pl.Series(names).gather(index)


def _times(cells: dict[str, Cells], rules: Time, start_unit: str | None) -> tuple[Array, Array, Clock]:
    if re.search("frame|sample", cells["start"].column, re.IGNORECASE) and not (rules.rate_hz or rules.unit):
        raise DataError(
            f"{cells['start'].file}: column {cells['start'].column} counts frames or samples. "
            "Under [[annotations]], say how many make a second: time = { rate_hz = ... }"
        )
    counts_hz = None if start_unit else rules.rate_hz
    reader = TimeReader(rules, start_unit, counts_hz)
    start = reader.seconds(cells["start"], cells.get("date"))
    if "stop" in cells:
        stop = reader.seconds(cells["stop"], cells.get("stop_date", cells.get("date")))
        if reader.clock is Clock.TIME_OF_DAY or (reader.clock.dated and "date" in cells):
            stop = stop + DAY * (start - stop > DAY / 2)  # past midnight
    elif "duration" in cells:
        unit = split_unit(cells["duration"].column)[1] or (None if reader.clock.dated else start_unit)
        stop = start + TimeReader(Time(), unit, None if unit else counts_hz).seconds(cells["duration"])
    else:
        stop = np.full(len(start), np.nan)
    if (
        not (start_unit or counts_hz)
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
