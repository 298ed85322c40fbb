"""What a column's cells say of it, whatever its name."""

import re
from itertools import groupby, pairwise

import numpy as np

from aar.arrays import Array
from aar.dataset.description import toml
from aar.dataset.reading.cells import Cells, is_number
from aar.dataset.reading.times import is_written_time
from aar.errors import DataError

_LOGGER_STATES = re.compile(r"(?i)(\W*((in)?act(ive)?|dry|wet|on|off|true|false|yes|no|high|low|(in)?valid))+\W*")


def kind_of(cells: list[str], could_count: bool = False) -> str:
    """t for written times, w for words, c for numbers that count up, i for integers, n for other numbers."""
    if not cells or sum(map(is_number, cells)) < len(cells) / 2:
        return "t" if cells and is_written_time(cells[0]) else "w"
    if could_count:
        numbers = [float(cell.replace(",", ".")) for cell in cells if re.fullmatch(r"\d+[.,]?\d*([eE][-+]?\d+)?", cell)]
        steps = [later - earlier for earlier, later in pairwise(numbers)]
        if len(numbers) > 0.9 * len(cells) and sum(s > 0 for s in steps) > 10 * sum(s < 0 for s in steps):
            return "c"
    return "i" if all(cell.lstrip("-").isdigit() for cell in cells) else "n"


def counts_rows(cells: list[str], name: str) -> bool:
    """Whether the cells are 0, 1, 2 and so on, which a column of seconds is only at 1 Hz."""
    pattern = r"\d{1,8}(\.0*)?" if re.search("step|index|idx|count|frame|tick|n[or]$|num", name) else r"\d{1,8}"
    if len(cells) < 3 or not all(re.fullmatch(pattern, cell) for cell in cells) or re.search("sec|elapsed", name):
        return False
    return bool(np.mean(np.diff(np.sort(np.array(cells, float))) == 1) > 0.8)


def holds_behaviours(cells: list[str]) -> bool:
    """Or else numbers or flags, such as a logger's own measure of activity."""
    return not cells or not all(is_number(cell) or _LOGGER_STATES.fullmatch(cell[:40]) for cell in set(cells))


def could_be_gyroscope(columns: list[list[str]]) -> bool | None:
    """Whether three unnamed columns read as a gyroscope does; None if they may as well be another sensor's.

    Each axis of a gyroscope has noise, which a button or a thermometer hardly has. It reads both ways around zero,
    unlike a light meter, and has no steady length, unlike a magnetometer.
    """
    rows = [
        row
        for row in zip(*columns, strict=False)
        if all(re.fullmatch(r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?", c) for c in row)
    ]
    if len(rows) < 2:
        return None
    values = np.array([[float(cell.replace(",", ".")) for cell in row] for row in rows])
    if (np.diff(values, axis=0) != 0).mean(axis=0).min() < 0.02:
        return None if values.min() < 0 else False
    lengths = np.linalg.norm(values, axis=1)
    return True if values.min() < 0 and (lengths.mean() < 20 or lengths.std() > 0.15 * lengths.mean()) else None


def clock_rank(cells: list[str]) -> tuple[bool, int, bool]:
    """Of several clocks, take one that does not go round as milliseconds do, then the finest, then one with dates."""
    dated = bool(cells) and re.match(r"\d{10}|\d+[-/.]\d+[-/.]", cells[0]) is not None
    return len(list(groupby(cells))) > 1.5 * len(set(cells)), -len(set(cells)), not dated


def could_name(cells: list[str]) -> bool:
    """Whether the cells are words or whole numbers that repeat, as an animal's name does."""
    return bool(cells) and kind_of(cells) in "wi" and 2 * len(set(cells)) <= len(cells)


def refuse_unnamed_animals(time: Array, columns: list[Cells]) -> None:
    """Stop if time runs on within each value of a column, but not between its values: each is a logger of its own."""
    if not columns:
        return
    steps = np.diff(time)
    if not (steps <= 0).any():
        return
    for cells in columns:
        # Where rows share a stamp, small numbers more likely count the samples or milliseconds within it.
        may_take_turns = not (cells.numbers()[0] < 100).any()
        for stalls in [steps < 0] + [steps <= 0] * may_take_turns:
            changed = cells.values.ne_missing(cells.values.shift()).to_numpy()[1:]
            if changed.any() and stalls[changed].mean() > 0.45 and stalls[~changed].sum() <= 0.02 * (~changed).sum():
                raise DataError(
                    f"{cells.file}: time starts anew with each value of column {cells.column}, as for several animals. "
                    f"If they are, give animal = {toml(cells.column)} under [columns] in a dataset.toml. "
                    "If the file is of one animal, put {animal} in the files pattern there."
                )
