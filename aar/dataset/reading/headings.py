"""What a column's name says: its role, its axis and its unit."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from aar.dataset.audit import listed
from aar.dataset.description import Column
from aar.dataset.units import is_unit, unit_key
from aar.errors import DataError

_ID = "(local)?(id|identifier|no|nr|number|name)"
_KINDS = (
    "animal|individual|subject|participant|volunteer|cow|calf|heifer|bull|steer|goat|sheep|ewe|lamb|horse"
    "|pig|sow|dog|cat|deer|bird|hen|chicken|seal|fish"
)
# Patterns for names in lower case without punctuation. An earlier pattern wins.
ANIMAL_NAMES = (
    "animal",
    f"(?!cat$|seal$)({_KINDS})({_ID})?",
    f"id({_KINDS})|(collar|tag|eartag|device|logger|sensor)({_ID})?|(ring|band){_ID}",
    f"(user|person|deployment)({_ID})?|({_KINDS}|tag|collar)(num|code)",
    "id",
)
VAGUE_LABEL_NAMES = "activity|class"  # which loggers also use for what they measure or guess themselves
LABEL_NAMES = ("labels?", "behaviou?rs?(label|name)?", f"activity(label|name)|annotation|{VAGUE_LABEL_NAMES}")
TIME_NAMES = ("(unix|epoch|utc|local|date|sample|elapsed|seconds)*(time(stamp)?|epoch|elapsed|seconds|millis).*|ts?",)
DELAY = "(seconds into the burst)"  # the name of a column that is added to the time

_SENSOR_NAMES = {
    "a": "a|acc|acce|accl|accel|acceleration|accelerometer|accelerationraw",
    "g": "g|gyr|gyro|gyroscope|angularvelocity|rotationrate",
}


@lru_cache(maxsize=4096)
def split_unit(name: str) -> tuple[str, str | None]:
    """A column's name in lower case without punctuation or remarks, and the unit that it states."""
    text, unit = unicodedata.normalize("NFKC", name).casefold(), None
    if found := re.fullmatch(r"(.*?\w.*?)([(\[,].*)", text[:400], re.DOTALL):
        text, unit = found[1], next((unit_key(part) for part in re.split(r"[][(),]", found[2]) if is_unit(part)), None)
    if not unit and (
        mark := next((m for m in re.finditer(r"( in |[ _./])", text[:80]) if is_unit(text[m.end() :])), None)
    ):
        text, unit = text[: mark.start()], unit_key(text[mark.end() :])
    return re.sub(r"[\W_]", "", text), unit


def named(names: Sequence[str], patterns: Sequence[str]) -> list[int]:
    """The columns that match the first pattern that any matches."""
    keys = [split_unit(name)[0] for name in names]
    matches = ([index for index, key in enumerate(keys) if re.fullmatch(pattern, key)] for pattern in patterns)
    return next(filter(None, matches), [])


def position(column: Column, names: Sequence[str], file: str) -> int:
    """Where the column that dataset.toml asks for stands."""
    found = positions(column, names)
    if len(found) != 1:
        raise DataError(f"{file} has {len(found) or 'no'} columns {column!r}. Its columns are {listed(names, 40)}.")
    return found[0]


def positions(column: Column, names: Sequence[str]) -> list[int]:
    if isinstance(column, int):
        return [column - 1] if column <= len(names) else []
    exact = [index for index, name in enumerate(names) if name == column.strip()]
    return exact or named(names, [re.escape(split_unit(column)[0])])


@lru_cache(maxsize=4096)
def axis_named(name: str) -> tuple[int, str, str] | None:
    """How plainly `name` names an axis (0 is plainest), its sensor ("a", "g" or none), and the axis."""
    name = re.sub(r"(?i)^ch\W*\d+\W+", "", name)  # the number of a logger's channel
    words = re.split(r"[ _.:]+", name, maxsplit=1)
    for rank, key in enumerate(split_unit(text)[0].replace("axis", "") for text in (name, words[-1])):
        for sensor, spelled in _SENSOR_NAMES.items():
            if found := re.fullmatch(f"(?:raw)?(?:(?:{spelled})([xyz])|([xyz])(?:{spelled}))(?:raw)?", key):
                return rank, sensor, found[1] or found[2]
        if rank == 0 and key in ("x", "y", "z"):
            return 2, "", key
    return None
