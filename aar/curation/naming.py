"""Guesses where the animal and the label stand in the paths of recordings."""

import re
from itertools import groupby, pairwise
from pathlib import Path

from aar.dataset.formats import plain_name
from aar.dataset.patterns import match_path

_WHEN = re.compile(
    r"(19|20)\d\d-?[01]\d-?[0-3]\d.*|\d\d[-.]\d\d[-.](20)?\d\d|(day|part|session|trial|rep|week)-?\d+", re.I
)
_EACH_FILE = "{animal}.*"


def likely_pattern(names: list[str], needs_label: bool) -> str:
    """The label repeats the folder's name or is words alone. The animal varies, is no date, and recurs across files."""
    folders = [Path(name).parent.name for name in names]
    stems = [plain_name(Path(name)).stem for name in names]
    separator = next((mark for mark in "_ -" if all(mark in stem for stem in stems)), "_")
    rows = [stem.split(separator) for stem in stems]
    numbered = not any(map(_is_words, stems))  # or else words may be names of animals as well as labels
    words = [len(set(column)) > 1 and all(map(_is_words, column)) for column in zip(*rows, strict=False)]
    if phrases := numbered and (len(set(map(len, rows))) > 1 or (True, True) in pairwise(words)):
        rows = [_with_phrases(row, separator) for row in rows]
    columns = [list(column) for column in zip(*rows, strict=False)]
    varying = [
        at for at, column in enumerate(columns) if len(set(column)) > 1 and not all(map(_WHEN.fullmatch, column))
    ]
    echoes = [at for at, column in enumerate(columns) if 2 * sum(map(_alike, column, folders)) > len(names)]
    others = [at for at in varying if at not in echoes]
    folder, fields = "", {}
    if len(set(folders)) > 1 and all(folders):
        if not any(map(_is_words, folders)) and not all(map(_WHEN.fullmatch, folders)):
            return "{animal}/*"
        folder = "{label}/" * (needs_label and all(map(_is_words, folders)) and (phrases or not echoes))
    worded = [at for at in others if all(map(_is_words, columns[at]))]
    if needs_label and not folder and (label := echoes or worded * (len(others) > len(worded))):
        fields[label[0]] = "{label}"
    if not (others := [at for at in others if at not in fields]):
        return folder + _EACH_FILE if not fields else _EACH_FILE
    animal = min(others, key=lambda at: (len(set(columns[at])) == len(names), at in worded))
    fields[animal] = "{animal}"
    pattern = folder + separator.join(fields.get(at, "*") for at in range(len(columns))) + ".*"
    if phrases:  # a plain field would end at the first separator
        pattern = pattern.replace("{label}" + separator, "{label:w}" + separator)
    found = [(match_path([pattern], name) or {}).get("animal") for name in names]
    return pattern if found == columns[animal] else folder + _EACH_FILE


def _with_phrases(parts: list[str], separator: str) -> list[str]:
    """Neighbouring words as one part."""
    return [each for words, run in groupby(parts, _is_words) for each in ([separator.join(run)] if words else run)]


def _is_words(text: str) -> bool:
    return not any(map(str.isdigit, text))


def _alike(one: str, other: str) -> bool:
    return re.sub(r"[\W_]", "", one).casefold() == re.sub(r"[\W_]", "", other).casefold()
