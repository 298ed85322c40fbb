"""Drafts a commented dataset.toml from the first rows of a folder's files."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from aar.dataset.audit import Audit, listed
from aar.dataset.cleaning.health import STRONGEST_G, unit_line
from aar.dataset.cleaning.pairing import by_sensor
from aar.dataset.description import FILE_NAME, Columns, Description, Time, toml
from aar.dataset.formats import TABLE_SUFFIXES, plain_name
from aar.dataset.names import Spellings
from aar.dataset.reading.columns import AmbiguousColumnsError, TableLayout, find_layout
from aar.dataset.reading.intervals import holds_intervals
from aar.dataset.reading.rows import read_rows
from aar.dataset.reading.tables import open_table
from aar.dataset.sources import Source, list_files
from aar.errors import DataError
from aar.io.files import atomic_file


@dataclass
class _Findings:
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
        if plain_name(Path(name)).suffix.lower() not in TABLE_SUFFIXES:
            continue
        head: list[list[str]] = []
        try:
            head = open_table(folder / name, name, Description()).head
            found.recordings[name] = find_layout(head, Source(folder / name, name, {}), Columns())
        except AmbiguousColumnsError as unclear:
            found.recordings[name] = unclear
        except DataError as error:
            if holds_intervals(head):
                found.annotations.append(name)
            else:
                found.unreadable[name] = str(error)
    return found


def _files(found: _Findings) -> list[str]:
    names = list(found.recordings or found.unreadable)
    layout = next(iter(found.recordings.values()), None)
    lines = ["# Describes the recordings in this folder. Check it with `aar-data inspect .`", ""]
    lines += _comment(f"Recordings: {listed(names, 3)}")
    lines += ["# The pattern chooses files. {animal} and {label} read those from the path; * is any other text."]
    example = toml(_likely_pattern(names))
    if isinstance(layout, TableLayout) and "animal" in layout.roles:
        lines += [f"# files = {example}"]
    else:
        lines += [
            "# TO DO: check this guess and switch it on. Training must know which files are from one animal.",
            f"# files = {example}",
        ]
    if found.recordings and found.unreadable:
        lines += ["", "# TO DO: these could not be read as recordings."]
        lines += [line for why in list(found.unreadable.values())[:5] for line in _comment(why.split(". ")[0])]
        return [*lines, f"exclude = {toml(['./' + name for name in found.unreadable])}"]
    return [*lines, '# exclude = ["calibration/*"]']


def _likely_pattern(names: list[str]) -> str:
    """Of the parts between underscores, the label repeats the folder's name, and the animal recurs across files."""
    paths = [plain_name(Path(name)) for name in names]
    parts = list(zip(*(path.stem.split("_") for path in paths), strict=False))
    pattern = ["*"] * len(parts)
    for index, words in enumerate(parts):
        if 2 * sum(word == path.parent.name for word, path in zip(words, paths, strict=True)) > len(paths):
            pattern[index] = "{label}"
    varying = [index for index, words in enumerate(parts) if pattern[index] == "*" and len(set(words)) > 1]
    pattern[min(varying, key=lambda index: len(set(parts[index])) == len(paths), default=0)] = "{animal}"
    return "_".join(pattern) + ".*"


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
    titles = [toml(name) if layout.has_header else name for name in layout.names]
    lines += ["# These were recognised, and need no line:"]
    lines += [f"# {role} = {titles[index]}" for role, index in layout.roles.items()]
    if layout.labels:
        lines += [f"# label = [{', '.join(titles[index] for index in layout.labels)}]"]
    unused = [title for index, title in enumerate(titles) if index not in [*layout.roles.values(), *layout.labels]]
    return lines + ([f"# Not used: {listed(unused, 30)}"] if unused else [])


def _units(folder: Path, found: _Findings) -> list[str]:
    stated = '# accelerometer = "g"  # g, mg or m/s2; for raw counts, counts_per_g = 2048'
    gravity = _gravity(folder, found)
    if gravity > STRONGEST_G:
        stated = f"# Gravity reads {gravity:.3g} in these files.\n{unit_line(gravity)}"
    return ["[units]", stated, '# gyroscope = "deg/s"  # deg/s or rad/s; for raw counts, counts_per_dps = 16.4']


def _gravity(folder: Path, found: _Findings) -> float:
    """The usual magnitude of acceleration in a few of the files, or 1 if none can be read yet."""
    names = [
        name for name, layout in found.recordings.items() if isinstance(layout, TableLayout) and "ax" in layout.roles
    ]
    lenient, audit, readings = Description(time=Time(rate_hz=1.0, dates="day-first")), Audit(), []
    for name in names[:: len(names) // 5 + 1]:
        with suppress(DataError, StopIteration):
            rows = next(read_rows(Source(folder / name, name, {}), lenient, Spellings(audit), audit))
            readings += [np.median(np.linalg.norm(part.values[:, :3], axis=1)) for part in by_sensor(rows, audit)[:1]]
    return float(np.sort(readings)[(len(readings) - 1) // 2]) if readings else 1.0


def _time(found: _Findings) -> list[str]:
    untimed = any(
        isinstance(layout, TableLayout) and "time" not in layout.roles for layout in found.recordings.values()
    )
    return [
        "[time]",
        "# rate_hz = 25  # " + ("TO DO: there is no time column" if untimed else "for files without a time column"),
        '# dates = "day-first"  # or "month-first", for dates such as 01/02/2024',
        '# unit = "ms"  # for numbers that are neither seconds nor Unix time',
    ]


def _annotations(found: _Findings) -> list[str]:
    if not found.annotations:
        return ["# [[annotations]]  # BORIS, Audacity or start/stop tables", '# files = "labels/{animal}.tsv"']
    stems = {plain_name(Path(name)).stem.casefold() for name in found.recordings}
    patterns = dict.fromkeys(_annotation_pattern(name, stems) for name in found.annotations)
    return [
        "[[annotations]]",
        f"files = {toml(list(patterns))}",
        "# TO DO: times without a date count from the start of the recording, unless you say when they were zero.",
        '# start = 2024-05-17T10:00:00  # or "observation date", for BORIS',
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
