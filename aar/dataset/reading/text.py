"""Text files: their packing, encoding, separator and lines."""

import bz2
import gzip
import io
import lzma
import math
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

import zstandard

from aar.errors import DataError

MAX_LINE = 1 << 16  # characters
WESTERN = "cp1252"
_ENCODINGS = ["utf_8", "utf_16", WESTERN]  # what spreadsheets save; an earlier one wins where the bytes allow several
_MAX_QUOTED_LINES = 300
_SAMPLE_BYTES = 1 << 16


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[IO[str]]:
    with _open_bytes(path) as file:
        yield io.TextIOWrapper(file, encoding)


@lru_cache(maxsize=1024)
def encoding_of(path: Path, version: tuple[int, int]) -> str:
    """Told from the first bytes that are not ASCII. `version` changes when the file does."""
    with _open_bytes(path) as file:
        blocks = iter(partial(file.read, _SAMPLE_BYTES), b"")
        if not (sample := next((block for block in blocks if not block.isascii()), None)):
            return "utf_8"
        while sample[-1] >= 0x80 and len(sample) < 2 * _SAMPLE_BYTES and (more := file.read(2)):
            sample += more  # to the end of a character
    from charset_normalizer import from_bytes

    matches = from_bytes(sample, threshold=math.inf, cp_isolation=_ENCODINGS)
    return min(
        (name for match in matches for name in match.could_be_from_charset), key=_ENCODINGS.index, default="utf_8"
    )


def without_cut_line(text: str, separator: str) -> str:
    """The end of a file, without its last line if the logger stopped while writing that."""
    text = text.rstrip("\0")
    *earlier, last = text[-MAX_LINE:].rstrip("\n").split("\n")[-21:]
    rows = [line.split(separator) for line in earlier[1:] if line.strip()]
    cells = last.split(separator)
    if not rows or not last.strip():
        return text
    cut = len(cells) < min(map(len, rows))
    if not cut and not text.endswith("\n") and len(cells) == len(rows[-1]):
        ends = [row[-1].strip() for row in rows]
        cut = _is_cut_cell(cells[-1].strip(), ends) or (last.count('"') % 2 == 1 and cells[-1].lstrip().startswith('"'))
    return text[: text.rstrip("\n").rindex("\n") + 1] if cut else text


def _is_cut_cell(cell: str, above: list[str]) -> bool:
    """A number with fewer decimals than any above it, or the start of the word above it."""
    if all(decimals := [re.fullmatch(r"[-+]?\d*[.,](\d+)", each) for each in above]):
        return len(re.sub(r"^[^.,]*[.,]?", "", cell)) < min(len(found[1]) for found in decimals if found)
    return cell != above[-1] and above[-1].startswith(cell) and len(set(above[-3:])) == 1


def find_separator(lines: list[str]) -> str:
    """Commas come last, because they also stand in the numbers of files that the others separate."""
    unquoted = [re.sub(r'"[^"]*"', "", line) for line in lines if line.strip()]
    split_lines = {mark: sum(line.count(mark) >= 2 for line in unquoted) for mark in "\t;|,"}
    most = max(split_lines.values())
    if most * 4 < sum(len(line.split()) >= 3 for line in unquoted):
        return " "
    return next(mark for mark, count in split_lines.items() if count * 2 > most) if most else ","


def unpadded(text: str) -> str:
    return "\n".join([" ".join(line.split()) for line in text.split("\n")])


def read_whole_rows(text: IO[str], characters: int, name: str) -> str:
    """At least so many characters, to the end of a row. A quoted cell may span lines."""
    rows = text.read(characters) + read_line(text, name)
    if '"' in rows and rows.count('"') % 2:
        for line in islice(iter(partial(read_line, text, name), ""), _MAX_QUOTED_LINES):
            rows += line
            if line.count('"') % 2:
                break
    return rows.removeprefix("\ufeff")


def read_line(text: IO[str], name: str) -> str:
    line = text.readline(MAX_LINE)
    if len(line) == MAX_LINE:
        raise DataError(f"{name} has a line of over {MAX_LINE:,} characters; a table has one sample on a line.")
    return line


@contextmanager
def _only_member(path: Path, mode: str) -> Iterator[IO[bytes]]:
    with zipfile.ZipFile(path) as archive:
        members = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
        if len(members) != 1:
            raise DataError(f"{path} holds {len(members)} files. Unpack it, and give the folder.")
        yield archive.open(members[0])


_UNPACKERS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": zstandard.open,
    ".zip": _only_member,
}


def _open_bytes(path: Path) -> Any:
    return _UNPACKERS.get(path.suffix.lower(), open)(path, "rb")
