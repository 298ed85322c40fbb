"""Drafts a commented dataset.toml from the first rows of a folder's files."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from aar.curation.naming import likely_pattern
from aar.dataset.audit import Audit, listed
from aar.dataset.cleaning.health import MAX_GRAVITY_G, is_unsigned, unit_line
from aar.dataset.cleaning.pairing import by_sensor
from aar.dataset.description import FILE_NAME, Columns, Description, Time, toml
from aar.dataset.formats import is_table, plain_name
from aar.dataset.names import Spellings
from aar.dataset.patterns import match_path
from aar.dataset.reading.bursts import unpack_bursts
from aar.dataset.reading.columns import AmbiguousColumnsError, TableLayout, find_layout
from aar.dataset.reading.interval_columns import holds_intervals
from aar.dataset.reading.rows import read_rows
from aar.dataset.reading.stamps import Stamps
from aar.dataset.reading.tables import open_table
from aar.dataset.sources import Source, list_files
from aar.errors import DataError
from aar.io.files import atomic_file


@dataclass
class _Findings:
    rate_unknown: bool = False
    annotations: list[str] = field(default_factory=list)
    unreadable: dict[str, str] = field(default_factory=dict)  # why, by file
    recordings: dict[str, TableLayout | AmbiguousColumnsError] = field(default_factory=dict)


def write_draft(folder: Path) -> Path:
    """Write `folder`/dataset.toml. Lines that only the user can settle are left as comments."""
    if not folder.is_dir():
        raise DataError(f"{folder} is not a folder.")
    path = folder / FILE_NAME
    if path.exists():
        raise DataError(f"{path} exists already. Edit it, or move it away first.")
    found = _look_through(folder)
    if not found.recordings and not found.unreadable:
        raise DataError(f"{folder} holds no recordings: no table has columns of acceleration.")
    sections = [
        _files(found),
        _columns(found),
        _units(folder, found),
        _time(found),
        _LABELS,
        _annotations(found),
        _REST,
    ]
    with atomic_file(path) as scratch:
        scratch.write_text("\n\n".join("\n".join(section) for section in sections) + "\n", encoding="utf-8")
    return path


def _look_through(folder: Path) -> _Findings:
    found = _Findings()
    for name in list_files(folder):
        if not is_table(name):
            continue
        head: list[list[str]] = []
        try:
            head = unpack_bursts(open_table(folder / name, name, Description()), name).head
            found.recordings[name] = layout = find_layout(head, Source(folder / name, name, {}), Columns())
            found.rate_unknown |= _needs_rate(layout, head)
        except AmbiguousColumnsError as unclear:
            found.recordings[name] = unclear
        except DataError as error:
            if holds_intervals(head):
                found.annotations.append(name)
            else:
                found.unreadable[name] = str(error)
    return found


def _needs_rate(layout: TableLayout, head: list[list[str]]) -> bool:
    try:
        Stamps(layout, head, Time(), "")
    except DataError:
        return True
    return False


def _files(found: _Findings) -> list[str]:
    names = list(found.recordings or found.unreadable)
    layout = next(iter(found.recordings.values()), None)
    lines = ["# Describes the recordings in this folder. Check it with `aar-data inspect .`", ""]
    lines += _comment(f"Recordings: {listed(names, 3)}")
    lines += ["# The pattern chooses files. {animal} and {label} read those from the path; * is any other text."]
    labelled = bool(found.annotations) or (isinstance(layout, TableLayout) and bool(layout.labels))
    pattern = likely_pattern(names, needs_label=not labelled)
    example = toml(pattern)
    if isinstance(layout, TableLayout) and "animal" in layout.roles:
        lines += [f"# files = {example}"]
    else:
        lines += [
            "# TO DO: check this guess and switch it on. Training must know which files are from one animal.",
            f"# files = {example}",
        ]
        matches = [match_path([pattern], name) or {} for name in names]
        for kind in ("animal", "label"):
            if values := sorted({match[kind] for match in matches if kind in match}):
                lines += _comment(f"It gives {len(values)} {kind}{'s' * (len(values) > 1)}: {listed(values, 12)}")
    if found.recordings and found.unreadable:
        lines += ["", "# TO DO: these could not be read as recordings."]
        lines += [line for why in list(found.unreadable.values())[:5] for line in _comment(why.split(". ")[0])]
        return [*lines, f"exclude = {toml(['./' + name for name in found.unreadable])}"]
    return [*lines, '# exclude = ["calibration/*"]']


def _columns(found: _Findings) -> list[str]:
    layout = next(iter(found.recordings.values()), None)
    lines = [
        "[columns]",
        '# By name, or by position from 1. Several label columns may hold at once: label = ["a", "b"]',
    ]
    if layout is None:
        why = next(iter(found.unreadable.values())).split(". ")[0]
        return [*lines, *_comment(f"TO DO: {why}"), *(f'# {role} = "..."' for role in ("time", "ax", "ay", "az"))]
    if isinstance(layout, AmbiguousColumnsError):
        lines += ["# TO DO: choose one line of each kind."]
        return lines + [f"# {role} = {toml(name)}" for role, names in layout.choices.items() for name in names]
    titles = [toml(name) if layout.header is not None else name for name in layout.names]
    lines += ["# These were recognised, and need no line:"]
    lines += [f"# {role} = {titles[index]}" for role, index in layout.roles.items() if role in Columns.model_fields]
    if layout.labels:
        lines += [f"# label = [{', '.join(titles[index] for index in layout.labels)}]"]
    unused = [titles[index] for index in layout.unused]
    return lines + ([f"# Not used: {listed(unused, 30)}"] if unused else [])


def _units(folder: Path, found: _Findings) -> list[str]:
    stated = '# accelerometer = "g"  # g, mg or m/s2; for raw counts, counts_per_g and perhaps zero'
    gravity, least = _gravity(folder, found)
    if gravity > MAX_GRAVITY_G and is_unsigned(least, gravity):
        stated = "# TO DO: these look like raw counts around a zero in mid-range.\n# zero = ...\n# counts_per_g = ..."
    elif gravity > MAX_GRAVITY_G:
        stated = f"# Gravity reads {gravity:.3g} in these files.\n{unit_line(gravity)}"
    return ["[units]", stated, '# gyroscope = "deg/s"  # deg/s or rad/s; for raw counts, counts_per_dps']


def _gravity(folder: Path, found: _Findings) -> tuple[float, float]:
    """The usual magnitude of acceleration in a few of the files, and the least reading; 1 if none can be read yet."""
    names = [
        name for name, layout in found.recordings.items() if isinstance(layout, TableLayout) and "ax" in layout.roles
    ]
    time = Time(rate_hz=1.0 if found.rate_unknown else None, dates="day-first")
    lenient, audit, readings = Description(time=time), Audit(), []
    for name in names[:: len(names) // 5 + 1]:
        with suppress(DataError, StopIteration):
            rows = next(read_rows(Source(folder / name, name, {}), lenient, Spellings(audit), audit))
            for values in (part.values[:, :3] for part in by_sensor(rows, audit)[:1]):
                readings.append((float(np.median(np.linalg.norm(values, axis=1))), float(values.min())))
    return sorted(readings)[(len(readings) - 1) // 2] if readings else (1.0, 0.0)


def _time(found: _Findings) -> list[str]:
    return [
        "[time]",
        "# rate_hz = ...  # "
        + ("TO DO: the files do not tell their rate" if found.rate_unknown else "for files without a time column"),
        '# dates = "..."  # day-first or month-first, for dates such as 01/02/2024',
        '# unit = "..."  # ms, us, ns, min, h or days, for numbers that are neither seconds nor Unix time',
        '# zone = "..."  # Continent/City, if the logger follows summer time',
    ]


def _annotations(found: _Findings) -> list[str]:
    if not found.annotations:
        return ["# [[annotations]]  # BORIS, ELAN, Audacity or start/stop tables", '# files = "labels/{animal}.tsv"']
    stems = {plain_name(Path(name)).stem.casefold() for name in found.recordings}
    patterns = dict.fromkeys(_annotation_pattern(name, stems) for name in found.annotations)
    return [
        "[[annotations]]",
        f"files = {toml(list(patterns))}",
        "# TO DO: times without a date count from the start of the recording, unless you say when they were zero.",
        '# start = YYYY-MM-DDThh:mm:ss  # or, for BORIS, start = "observation date"',
        "# offset = 0.0  # seconds to add to the annotations' times",
        '# subjects = { "subject1" = "cow-12" }  # where the annotations name an animal otherwise',
    ]


def _annotation_pattern(name: str, stems: set[str]) -> str:
    """`name`, with {recording} in place of the recording that it is named after."""
    for stem in sorted(stems, key=len, reverse=True):
        pattern, count = re.subn(
            rf"(?i)(?<![a-z0-9]){re.escape(stem)}(?![a-z0-9])(?=[^/]*\.[^/]*$)", "{recording}", name, count=1
        )
        if count:
            return pattern
    return name


def _comment(text: str) -> list[str]:
    return ["# " + re.sub(r"[\x00-\x1f\x7f]", " ", text)]


_LABELS = [
    "[labels]",
    '# map = { Standing = "resting", Lying = "resting" }',
    '# keep = ["grazing", "resting"]  # after the map',
    '# unlabelled = ["BLN"]  # marks time that nobody labelled',
    '# rest = "other"  # the class of unannotated time and of labels that are not kept',
]
_REST = [
    "[windows]",
    "# shortest_bout = 180  # seconds",
    "# majority = true  # a window may span labels",
    "# balance = true  # train on as many windows of each class",
]
