"""Where a recording's table starts, and which of its columns is which."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import groupby, pairwise

from aar.dataset.audit import listed
from aar.dataset.description import Column, Columns, toml
from aar.dataset.labels import FLAG_PREFIX
from aar.dataset.reading.cells import is_number
from aar.dataset.reading.times import is_written_time
from aar.dataset.sources import Source, names_gyroscope
from aar.dataset.units import ACCELERATIONS, TURNING_RATES, is_unit, unit_key
from aar.errors import DataError
from aar.sensor import ACCELEROMETER, GYROSCOPE

# Patterns for names in lower case without punctuation. An earlier pattern wins.
ANIMAL_NAMES = (
    "animal",
    "(animal|cow|calf|goat|sheep|ewe|lamb|horse|pig|dog|bird|subject|individual)(id|no|nr|number|name)?",
    "(id(animal|cow|goat)|(collar|tag|eartag|device|logger|sensor)(id|no|nr|number)?)",
    "id",
)
LABEL_NAMES = ("labels?", "behaviou?rs?(label|name)?", "activity(label|name)?|class|annotation")
_TIME_NAMES = ("(unix|epoch|utc|local|date|sample|elapsed|seconds)*(time(stamp)?|epoch|elapsed|seconds|millis).*|ts?",)
_SENSOR_NAMES = {
    "a": "a|acc|acce|accl|accel|acceleration|accelerometer",
    "g": "g|gyr|gyro|gyroscope|angularvelocity|rotationrate",
}


class AmbiguousColumnsError(DataError):
    """Several columns could play one role."""

    def __init__(self, file: str, choices: dict[str, list[str]]) -> None:
        self.choices = choices
        lines = [f"{role} = {toml(names[0])}  # or {listed(names[1:])}" for role, names in choices.items()]
        super().__init__("\n".join([f"{file}: choose between these columns in dataset.toml:", "[columns]", *lines]))


@dataclass(frozen=True)
class TableLayout:
    first: int  # the first row of samples
    names: list[str]
    units: list[str | None]
    roles: dict[str, int]  # animal, date, time and the channels
    labels: list[int]
    has_header: bool

    @cached_property
    def channels(self) -> tuple[str, ...]:
        return tuple(channel for channel in ACCELEROMETER + GYROSCOPE if channel in self.roles)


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
    names = head[header] if header is not None else [f"{n + 1}" for n in range(max(map(_width, rows)))]
    units = _units(names, head[header + 1 : first] if header is not None else [])
    columns = [[row[index] for row in rows if index < len(row) and row[index]] for index in range(len(names))]
    if header is not None:
        found = _by_name(names, units, columns, source)
    else:
        found = {} if stated.ax or stated.gx else _by_position(columns, source)
    roles, labels = _settle(found, names, source, stated)
    layout = TableLayout(first, names, units, roles, labels, header is not None)
    if not layout.channels:
        raise DataError(_no_channels(source, names if header is not None else rows[0]))
    return layout


@cache
def split_unit(name: str) -> tuple[str, str | None]:
    """A column's name in lower case without punctuation, and the unit that it states."""
    text, unit = unicodedata.normalize("NFKC", name).casefold(), None
    if found := re.fullmatch(r"(.+?)[(\[](.*)[)\]]", text):
        text, unit = found[1], unit_key(found[2]) if is_unit(found[2]) else None
    elif mark := next((m for m in re.finditer(r"( in |[ _./])", text[:80]) if is_unit(text[m.end() :])), None):
        text, unit = text[: mark.start()], unit_key(text[mark.end() :])
    return re.sub(r"[\W_]", "", text), unit


def named(names: Sequence[str], patterns: Sequence[str]) -> list[int]:
    """The columns that match the first pattern that any matches."""
    keys = [split_unit(name)[0] for name in names]
    matches = ([index for index, key in enumerate(keys) if re.fullmatch(pattern, key)] for pattern in patterns)
    return next(filter(None, matches), [])


def position(column: Column, names: Sequence[str], file: str) -> int:
    """Where the column that dataset.toml asks for stands."""
    found = _positions(column, names)
    if len(found) != 1:
        raise DataError(f"{file} has {len(found) or 'no'} columns {column!r}. Its columns are {listed(names, 40)}.")
    return found[0]


def _positions(column: Column, names: Sequence[str]) -> list[int]:
    if isinstance(column, int):
        return [column - 1] if column <= len(names) else []
    exact = [index for index, name in enumerate(names) if name == column.strip()]
    return exact or named(names, [re.escape(split_unit(column)[0])])


def _names_channels(row: list[str], source: Source, stated: Columns) -> bool:
    if all(map(is_number, row[-3:])):
        return False
    wanted = [column for role in source.only if isinstance(column := getattr(stated, role), str)]
    return any(_positions(column, row) for column in wanted) or sum(_axis(cell) is not None for cell in row) >= 3


def _unknown_header(head: list[list[str]], first: int) -> int | None:
    above = next((index for index in reversed(range(first)) if any(head[index])), None)
    return above if above is not None and sum(map(bool, head[above])) >= max(3, _width(head[first]) - 1) else None


def _has_values(row: list[str]) -> bool:
    return any(is_number(cell) or is_written_time(cell) for cell in row)


def _width(row: list[str]) -> int:
    return max((index + 1 for index, cell in enumerate(row) if cell), default=0)


def _units(names: list[str], below: list[list[str]]) -> list[str | None]:
    """From each name, which may be no more than one, as millis is; or from a row of units under the header."""
    cells = [[row[index] for row in below if index < len(row)] for index in range(len(names))]
    return [
        split_unit(name)[1] or next((unit_key(cell) for cell in (name, *column) if is_unit(cell)), None)
        for name, column in zip(names, cells, strict=True)
    ]


@cache
def _axis(name: str) -> tuple[int, str, str] | None:
    """How plainly `name` names an axis (0 is plainest), its sensor ("a", "g" or none), and the axis."""
    words = re.split(r"[ _.:]+", name, maxsplit=1)
    for rank, key in enumerate(split_unit(text)[0].replace("axis", "") for text in (name, words[-1])):
        for sensor, spelled in _SENSOR_NAMES.items():
            if found := re.fullmatch(f"(?:raw)?(?:(?:{spelled})([xyz])|([xyz])(?:{spelled}))(?:raw)?", key):
                return rank, sensor, found[1] or found[2]
        if rank == 0 and key in ("x", "y", "z"):
            return 2, "", key
    return None


def _by_name(
    names: list[str], units: list[str | None], columns: list[list[str]], source: Source
) -> dict[str, list[int]]:
    ranked: dict[str, list[tuple[int, int]]] = {}
    for index, name in enumerate(names):
        if axis := _axis(name):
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
    found["label"] = [] if flags else named(names, LABEL_NAMES)
    found["labels"] = flags or named(names, [".*(behav|label).*(?<!num)(?<!id)(?<!code)"])
    dates = named(names, ["date|day"])
    times = named(names, _TIME_NAMES) or [index for index in dates if ":" in "".join(columns[index])]
    found["time"] = sorted(times, key=lambda index: _clock_rank(columns[index]))[:1]
    found["date"] = [index for index in dates if columns[index] and is_written_time(columns[index][0])][:1]
    return found


def _clock_rank(cells: list[str]) -> tuple[bool, int, bool]:
    """Of several clocks, take one that does not go round as milliseconds do, then the finest, then one with dates."""
    dated = bool(cells) and re.match(r"\d{10}|\d+[-/.]\d+[-/.]", cells[0]) is not None
    return len(list(groupby(cells))) > 1.5 * len(set(cells)), -len(set(cells)), not dated


def _by_position(columns: list[list[str]], source: Source) -> dict[str, list[int]]:
    """Three or six axes, perhaps after a time or a date and a time, and perhaps before a label; or a tidy table."""
    kinds = "".join(_kind(cells, could_count=index < 2) for index, cells in enumerate(columns))
    axes = "(?P<axes>[nic]{3}|[nic]{6})"
    found = re.fullmatch(f"(?:(?P<date>t)?(?P<time>[tc]))?{axes}(?P<label>[wi])?", kinds) or re.fullmatch(
        f"(?P<animal>[wi])(?P<time>[tc])(?P<label>[wi]){axes}", kinds
    )
    if not found:
        return {}
    roles = {role: [found.start(role)] for role, kind in found.groupdict().items() if kind and role != "axes"}
    channels = GYROSCOPE if len(found["axes"]) == 3 and names_gyroscope(source.name) else ACCELEROMETER + GYROSCOPE
    return roles | {channel: [index] for channel, index in zip(channels, range(*found.span("axes")), strict=False)}


def _kind(cells: list[str], could_count: bool) -> str:
    """t for written times, w for words, c for numbers that count up, i for integers, n for other numbers."""
    if not cells or sum(map(is_number, cells)) < len(cells) / 2:
        return "t" if cells and is_written_time(cells[0]) else "w"
    if could_count:
        numbers = [float(cell.replace(",", ".")) for cell in cells if re.fullmatch(r"\d+[.,]?\d*([eE][-+]?\d+)?", cell)]
        steps = [later - earlier for earlier, later in pairwise(numbers)]
        if len(numbers) > 0.9 * len(cells) and sum(s > 0 for s in steps) > 10 * sum(s < 0 for s in steps):
            return "c"
    return "i" if all(cell.lstrip("-").isdigit() for cell in cells) else "n"


def _settle(
    found: dict[str, list[int]], names: list[str], source: Source, stated: Columns
) -> tuple[dict[str, int], list[int]]:
    """Let dataset.toml and the path overrule what the names suggest, and refuse what stays unclear."""
    several = found.pop("labels", [])
    wanted = [role for role in ("animal", "label") if role not in source.fields] + ["date", "time", *source.only]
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
        "Name them under [columns] in a dataset.toml, by name or by position (ax = 2). If the file is no recording, "
        "list it there under exclude or [[annotations]]. `aar-data init FOLDER` drafts a dataset.toml."
    )
