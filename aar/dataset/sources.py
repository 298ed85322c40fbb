"""Which files a dataset holds, and what their paths say."""

import os
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import TypeAlias

import polars as pl

from aar.dataset.audit import listed
from aar.dataset.description import FILE_NAME, Annotations, Description, read_description
from aar.dataset.formats import TABLE_SUFFIXES, plain_name
from aar.dataset.frames import Frame, as_polars
from aar.errors import DataError
from aar.sensor import ACCELEROMETER, GYROSCOPE

MAX_FILES = 100_000
MAX_GIGABYTES = 250
MAX_WILDCARDS = 8

Data: TypeAlias = str | os.PathLike[str] | Frame  # a table, a folder or a dataset.toml; or a table in memory

_ACCELEROMETER_WORD = r"acc(?:el(?:erometer|eration)?)?"
_GYROSCOPE_WORD = r"gyr(?:o(?:scope)?)?"


@dataclass(frozen=True)
class Source:
    """One file. `name` is its path inside the dataset, and `fields` what a pattern read from that."""

    path: Path
    name: str
    fields: dict[str, str]
    only: tuple[str, ...] = ACCELEROMETER + GYROSCOPE  # the channels to look for
    gyroscope: "Source | None" = None  # the file with the other half of this recording
    frame: pl.DataFrame | None = field(default=None, compare=False)  # a table in memory, whose `path` is only a name

    @property
    def stem(self) -> str:
        return plain_name(self.path).stem


@dataclass(frozen=True)
class Dataset:
    description: Description
    sources: tuple[Source, ...]
    annotations: tuple[tuple[Annotations, Source], ...] = ()
    passed_over: tuple[str, ...] = ()
    path: Path | None = None  # as it was given; None for a table in memory

    @property
    def files(self) -> list[Source]:
        halves = [source.gyroscope for source in self.sources if source.gyroscope]
        return [*self.sources, *halves, *(source for _, source in self.annotations)]


def open_dataset(data: Data) -> Dataset:
    """Find the files of a table, a folder or a dataset.toml, without reading them."""
    if not isinstance(data, str | os.PathLike):
        return Dataset(Description(), (Source(Path("table"), "the table", {}, frame=as_polars(data)),))
    data = given = Path(data).expanduser()
    if not data.exists():
        raise DataError(f"{data} does not exist.")
    if (data / FILE_NAME).is_file():
        data = data / FILE_NAME
    if data.is_dir():
        dataset = describe_folder(data, Description())
    elif data.suffix.lower() == ".toml":
        description = read_description(data)
        dataset = describe_folder(_folder_of(data, description.folder), description)
    else:
        dataset = Dataset(Description(), (Source(data, data.name, {}),))
    if sum(source.path.stat().st_size for source in dataset.files) > MAX_GIGABYTES * 1e9:
        raise DataError(f"{data} holds more than {MAX_GIGABYTES} GB of recordings. Choose a part of them.")
    return replace(dataset, path=given)


def describe_folder(folder: Path, description: Description) -> Dataset:
    everything = list_files(folder)
    for patterns in (description.exclude, *(rescale.files for rescale in description.rescale)):
        _select(everything, patterns, folder)
    names = [name for name in everything if match_path(description.exclude, name) is None]
    annotations = [(rule, file) for rule in description.annotations for file in _select(names, rule.files, folder)]
    annotation_names = {file.name for _, file in annotations}
    names = [name for name in names if name not in annotation_names and not name.lower().endswith(".toml")]
    tables = [name for name in names if plain_name(Path(name)).suffix.lower() in TABLE_SUFFIXES]
    if description.files:
        sources = _select(names, description.files, folder)
    else:
        # Beside other tables, .txt files are notes more often than recordings.
        likely = [name for name in tables if not name.lower().endswith(".txt")] or tables
        sources = [Source(folder / name, name, {}) for name in likely]
    if not sources:
        raise DataError(f"{folder} holds no recordings: no file ends in {', '.join(TABLE_SUFFIXES)}.")
    passed_over = sorted(set(tables) - {source.name for source in sources})
    return Dataset(description, _pair_sensors(sources), tuple(annotations), tuple(passed_over))


def list_files(folder: Path) -> list[str]:
    """Every file below `folder` but hidden ones and those that Office and macOS leave behind."""
    names: list[str] = []
    visited = set()
    for parent, folders, files in os.walk(folder, followlinks=True, onerror=_refuse):
        visited.add(Path(parent).resolve())
        folders[:] = [name for name in folders if _shown(name) and Path(parent, name).resolve() not in visited]
        names += [Path(parent, name).relative_to(folder).as_posix() for name in files if _shown(name)]
        if len(names) > MAX_FILES:
            raise DataError(f"{folder} holds more than {MAX_FILES:,} files. Choose a folder inside it.")
    return sorted(names)


def match_path(patterns: Sequence[str], name: str) -> dict[str, str] | None:
    """The {fields} of the first pattern that matches the end of the path `name`."""
    for pattern in patterns:
        if found := _expression(pattern).search(unicodedata.normalize("NFC", name)):
            return found.groupdict()
    return None


def names_gyroscope(name: str) -> bool:
    return _without(_GYROSCOPE_WORD, name) is not None and _without(_ACCELEROMETER_WORD, name) is None


@cache
def _expression(pattern: str) -> re.Pattern[str]:
    wildcards = {"**/": "(?:.*/)?", "*": "[^/]*", "?": "[^/]"}
    parts = re.split(r"(\*\*/|\*|\?|\{[A-Za-z]\w*\})", unicodedata.normalize("NFC", pattern).replace("\\", "/"))
    if len(parts) // 2 - parts.count("?") > MAX_WILDCARDS:
        raise DataError(f"The pattern {pattern!r} has more than {MAX_WILDCARDS} wildcards and fields.")
    text = "(?:^|/)"
    for index, part in enumerate(parts):
        name = part[1:-1].lower()
        if index % 2 == 0:
            text += re.escape(part) if index else re.sub(r"^\\\./", "^", re.escape(part))
        else:
            text += wildcards.get(part) or (f"(?P={name})" if f"<{name}>" in text else f"(?P<{name}>[^/]+?)")
    return re.compile(text + "$", re.IGNORECASE)


def _select(names: list[str], patterns: Sequence[str], folder: Path) -> list[Source]:
    for pattern in patterns:
        if all(match_path([pattern], name) is None for name in names):
            raise DataError(f"No file in {folder} matches {pattern!r}. It holds {listed(names) or 'nothing'}.")
    matches = ((name, match_path(patterns, name)) for name in names)
    return [Source(folder / name, name, fields) for name, fields in matches if fields is not None]


def _folder_of(description: Path, written: str) -> Path:
    for variable in re.findall(r"\$\{?(\w+)", written):
        if not os.environ.get(variable):
            raise DataError(f"{description} looks for its recordings in {written}, but {variable} is not set.")
    folder = description.parent / os.path.expanduser(os.path.expandvars(written.replace("\\", "/")))  # noqa: PTH111
    if not folder.is_dir():
        raise DataError(f"{description} looks for its recordings in {folder}, which is not a folder.")
    return folder


def _pair_sensors(sources: list[Source]) -> tuple[Source, ...]:
    """Join files whose paths differ only in the sensor's name and rate."""
    gyroscopes = {_without(_GYROSCOPE_WORD, s.name): s for s in sources if names_gyroscope(s.name)}
    joined = {source.name: source for source in sources}
    for source in sources:
        if other := gyroscopes.pop(_without(_ACCELEROMETER_WORD, source.name), None):
            stem = _without(_ACCELEROMETER_WORD, source.stem)
            fields = source.fields | {"stem": source.stem if stem is None else stem or source.path.parent.name}
            half = replace(joined.pop(other.name), fields=fields, only=GYROSCOPE)
            joined[source.name] = replace(source, fields=fields, only=ACCELEROMETER, gyroscope=half)
    return tuple(joined.values())


def _without(word: str, name: str) -> str | None:
    """`name` without the sensor's `word` and any rate, or None if it lacks the word."""
    rest, count = re.subn(rf"(?:(?<![a-z])|(?=[A-Z]))(?i:{word})(?![a-z])", "", name)
    return re.sub(r"(?i)[\d.]+ ?hz", "", rest).strip(" _-.") if count else None


def _shown(name: str) -> bool:
    return not name.startswith((".", "~$", "__MACOSX"))


def _refuse(error: OSError) -> None:
    raise error
