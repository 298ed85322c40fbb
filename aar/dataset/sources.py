"""Which files a dataset holds, and what their paths say."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeAlias

import polars as pl

from aar.dataset.audit import listed
from aar.dataset.description import FILE_NAME, Annotations, Description, read_description
from aar.dataset.formats import OFTEN_NO_TABLE, TABLE_SUFFIXES, is_table, plain_name
from aar.dataset.frames import Frame, as_polars
from aar.dataset.patterns import match_path
from aar.errors import DataError
from aar.sensor import ACCELEROMETER, GYROSCOPE

MAX_FILES = 100_000
MAX_GIGABYTES = 250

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
    part: int = 0  # an index into `Dataset.parts`

    @property
    def stem(self) -> str:
        return plain_name(self.path).stem


AnnotationFiles: TypeAlias = tuple[tuple[Annotations, Source], ...]


@dataclass(frozen=True)
class Part:
    """Files that are read alike: one of the [[sources]], or else the whole dataset."""

    description: Description
    annotations: AnnotationFiles | None = None  # None: those of the dataset


@dataclass(frozen=True)
class Dataset:
    description: Description
    parts: tuple[Part, ...]
    sources: tuple[Source, ...]
    annotations: AnnotationFiles = ()
    passed_over: tuple[str, ...] = ()
    path: Path | None = None  # as it was given; None for a table in memory

    @property
    def files(self) -> list[Source]:
        halves = [source.gyroscope for source in self.sources if source.gyroscope]
        annotations = [*self.annotations, *(pair for part in self.parts for pair in part.annotations or ())]
        return [*self.sources, *halves, *(source for _, source in annotations)]

    def refuse_as_target(self, target: Path) -> None:
        if target.exists() and any(target.samefile(source.path) for source in self.files if source.frame is None):
            raise DataError(f"{target} is one of the files being read. Write the table somewhere else.")


def open_dataset(data: Data) -> Dataset:
    """Find the files of a table, a folder or a dataset.toml, without reading them."""
    if not isinstance(data, str | os.PathLike):
        return _of_table(Source(Path("table"), "the table", {}, frame=as_polars(data)))
    data = given = Path(data).expanduser()
    if not data.exists():
        raise DataError(f"{data} does not exist.")
    if (data / FILE_NAME).is_file():
        data = data / FILE_NAME
    if data.is_dir():
        dataset = _of_folder(data, Description())
    elif data.suffix.lower() == ".toml":
        description = read_description(data)
        dataset = _of_folder(_folder_in(data.parent, description.folder), description)
    else:
        dataset = _of_table(Source(data, data.name, {}))
    if sum(source.path.stat().st_size for source in dataset.files) > MAX_GIGABYTES * 1e9:
        raise DataError(f"{data} holds more than {MAX_GIGABYTES} GB of recordings. Choose a part of them.")
    return replace(dataset, path=given)


def _of_table(source: Source) -> Dataset:
    return Dataset(Description(), (Part(Description()),), (source,))


def _of_folder(top: Path, description: Description) -> Dataset:
    stated = description.sources or [Description()]
    folders = [_folder_in(top, source.folder) for source in stated]
    paths = {folder: _paths_by_name(folder, top) for folder in {*folders, *[top] * bool(description.annotations)}}
    everything = {name: path for found in paths.values() for name, path in found.items()}
    for rules in (description, *stated):
        for patterns in (rules.exclude, *(rescale.files for rescale in rules.rescale)):
            _select(everything, patterns, top)

    def kept(folder: Path, rules: Description) -> dict[str, Path]:
        return {name: path for name, path in paths.get(folder, {}).items() if match_path(rules.exclude, name) is None}

    def annotations(folder: Path, rules: Description) -> AnnotationFiles:
        files = kept(folder, rules)
        return tuple((rule, file) for rule in rules.annotations for file in _select(files, rule.files, folder))

    parts = [
        Part(rules, annotations(folder, rules) if "annotations" in source.model_fields_set else None)
        for source, folder, rules in zip(stated, folders, map(description.of_source, stated), strict=True)
    ]
    dataset = Dataset(description, tuple(parts), (), annotations(top, description))
    annotation_names = {file.name for file in dataset.files}
    sources: list[Source] = []
    tables: set[str] = set()
    for index, (part, folder) in enumerate(zip(parts, folders, strict=True)):
        files = {name: path for name, path in kept(folder, part.description).items() if name not in annotation_names}
        tables.update(filter(is_table, files))
        sources += [replace(source, part=index) for source in _recordings(files, part.description.files, folder)]
    counts = Counter(source.name for source in sources)
    if twice := [name for name, count in counts.items() if count > 1]:
        raise DataError(f"Several [[sources]] claim {listed(twice)}. Give each its own folder or files.")
    return replace(dataset, sources=_pair_sensors(sources), passed_over=tuple(sorted(tables - set(counts))))


def _paths_by_name(folder: Path, top: Path) -> dict[str, Path]:
    """A name is the path from the dataset's folder, or else from the parent of the source's."""
    place, top = folder.resolve(), top.resolve()
    start = place.relative_to(top if place.is_relative_to(top) else place.parent)
    return {(start / name).as_posix(): folder / name for name in list_files(folder)}


def _recordings(files: dict[str, Path], patterns: Sequence[str], folder: Path) -> list[Source]:
    if patterns:
        return _select({name: path for name, path in files.items() if path.suffix.lower() != ".toml"}, patterns, folder)
    tables = list(filter(is_table, files))
    if not tables:
        raise DataError(f"{folder} holds no recordings: no file ends in {', '.join(TABLE_SUFFIXES)}.")
    likely = [name for name in tables if not name.lower().endswith(OFTEN_NO_TABLE)]
    likely = likely or [name for name in tables if name.lower().endswith(".bin")] or tables
    return [Source(files[name], name, {}) for name in likely]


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


def names_gyroscope(name: str) -> bool:
    return _without(_GYROSCOPE_WORD, name) is not None and _without(_ACCELEROMETER_WORD, name) is None


def _select(files: dict[str, Path], patterns: Sequence[str], folder: Path) -> list[Source]:
    for pattern in patterns:
        if all(match_path([pattern], name) is None for name in files):
            raise DataError(f"No file in {folder} matches {pattern!r}. It holds {listed(files) or 'nothing'}.")
    matches = ((name, match_path(patterns, name)) for name in files)
    return [Source(files[name], name, fields) for name, fields in matches if fields is not None]


def _folder_in(parent: Path, written: str) -> Path:
    for variable in re.findall(r"\$\{?(\w+)", written):
        if not os.environ.get(variable):
            raise DataError(f"{FILE_NAME} looks for its recordings in {written}, but {variable} is not set.")
    folder = parent / os.path.expanduser(os.path.expandvars(written.replace("\\", "/")))  # noqa: PTH111
    if not folder.is_dir():
        raise DataError(f"{FILE_NAME} looks for its recordings in {folder}, which is not a folder.")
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
