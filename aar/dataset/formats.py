"""The kinds of file that hold tables, by the endings of their names."""

from pathlib import Path

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *PARQUET, *WORKBOOKS)
_COMPRESSED = (".gz", ".bz2", ".xz", ".zst", ".zip")


def plain_name(path: Path) -> Path:
    """`path` as it was before it was compressed."""
    return path.with_suffix("") if path.suffix.lower() in _COMPRESSED else path
