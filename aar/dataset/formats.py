"""The kinds of file that hold tables, by the endings of their names."""

from pathlib import Path

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
DEVICE_FILES = (".cwa", ".bin", ".gt3x")  # Axivity, GENEActiv and ActiGraph
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *PARQUET, *WORKBOOKS, *DEVICE_FILES)
OFTEN_NO_TABLE = (".txt", ".bin")  # beside other tables, these are more often notes and firmware
_COMPRESSED = (".gz", ".bz2", ".xz", ".zst", ".zip")


def plain_name(path: Path) -> Path:
    """`path` as it was before it was compressed."""
    return path.with_suffix("") if path.suffix.lower() in _COMPRESSED else path


def is_table(name: str) -> bool:
    return plain_name(Path(name)).suffix.lower() in TABLE_SUFFIXES
