"""A blind, stratified sample of the model's labels for a person to check against video, and the agreement."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl
from pydantic import BaseModel
from scipy.stats import binomtest

from aar.dataset.audit import listed
from aar.dataset.description import Description
from aar.dataset.names import clean_name
from aar.dataset.reading.tables import LINE, open_table
from aar.errors import DataError, StoreError
from aar.io.sheets import write_sheet

FORMAT = 1
SHEET, KEY = "review.csv", "review-key.json"


class _Key(BaseModel):
    format: int = FORMAT
    classes: list[str]
    labels: dict[str, str]  # the model's, by the sheet's id


class Agreement(BaseModel):
    """With Wilson's 95% interval."""

    agreed: int
    reviewed: int
    share: float
    low: float
    high: float


class Review(BaseModel):
    overall: Agreement  # of the sample, which weighs the behaviours alike
    behaviours: dict[str, Agreement]  # by the model's label
    unreviewed: int


def write_review(windows: pl.DataFrame, classes: Sequence[str], each: int, seed: int, folder: Path) -> int:
    """Draw `each` of every label. The sheet keeps the order of the recordings, and hides the model's labels."""
    drawn = windows.with_columns(turn=pl.int_range(pl.len()).shuffle(seed))
    drawn = drawn.filter(pl.col("turn").rank().over("label") <= each).with_row_index("id", 1)
    write_sheet(drawn.drop("label", "turn").with_columns(seen=None), folder / SHEET)
    key = _Key(classes=list(classes), labels={str(id): label for id, label in drawn["id", "label"].iter_rows()})
    (folder / KEY).write_text(key.model_dump_json(), encoding="utf-8")
    return len(drawn)


def check_review(sheet: Path) -> Review:
    """Compare a filled-in sheet, or the one in a folder, with the key beside it."""
    sheet = sheet / SHEET if sheet.is_dir() else sheet
    if not sheet.exists():
        raise DataError(f"{sheet} does not exist")
    key = _read_key(sheet.with_name(KEY))
    if not (seen := _read_answers(sheet, key)):
        raise DataError(f"{sheet}: the column seen is empty; write there what the video shows for each row")
    verdicts = {name: [seen[id] == name for id in seen if key.labels[id] == name] for name in key.classes}
    return Review(
        overall=agreement([verdict for each in verdicts.values() for verdict in each]),
        behaviours={name: agreement(each) for name, each in verdicts.items() if each},
        unreviewed=len(key.labels) - len(seen),
    )


def agreement(verdicts: Sequence[bool]) -> Agreement:
    agreed, reviewed = sum(verdicts), len(verdicts)
    low, high = binomtest(agreed, reviewed).proportion_ci(method="wilson")
    return Agreement(agreed=agreed, reviewed=reviewed, share=agreed / reviewed, low=low, high=high)


def _read_key(path: Path) -> _Key:
    try:
        key = _Key.model_validate_json(path.read_bytes())
    except (OSError, ValueError) as error:
        raise StoreError(f"{path} is missing or damaged; keep the sheet in the folder that it came in") from error
    if key.format > FORMAT:
        raise StoreError(f"{path} has format {key.format}; upgrade aar-edge to open it")
    return key


def _read_answers(sheet: Path, key: _Key) -> dict[str, str]:
    """The behaviour that was seen, by id."""
    classes, answers = {name.casefold(): name for name in key.classes}, {}
    for line, id, seen in _filled_rows(sheet):
        if id not in key.labels or id in answers:
            raise DataError(f"{sheet}, line {line}: the id {id!r} is not one of this sample's, or comes twice")
        if seen.casefold() not in classes:
            raise DataError(f"{sheet}, line {line}: {seen!r} is not one of {listed(key.classes, 20)}")
        answers[id] = classes[seen.casefold()]
    return answers


def _filled_rows(sheet: Path) -> Iterator[tuple[int, str, str]]:
    table = open_table(sheet, str(sheet), Description())
    rows = ([name.casefold() for name in row] for row in table.head)
    first, header = next(((i + 1, row) for i, row in enumerate(rows) if {"id", "seen"} <= set(row)), (0, []))
    if not header:
        raise DataError(f"{sheet} needs the columns id and seen")
    columns = [header.index("id"), header.index("seen")]
    for block in table.blocks(first, len(header), dict.fromkeys(columns, pl.String())):
        for line, *cells in block.select(LINE, *map(str, columns)).iter_rows():
            id, seen = (clean_name("" if cell is None else str(cell)) for cell in cells)
            if seen:
                yield line, id, seen
