"""Tables in memory, from polars or pandas."""

from typing import Any, Protocol

import numpy as np
import polars as pl

from aar.errors import DataError


class Frame(Protocol):
    """A polars or pandas DataFrame. pandas need not be installed."""

    @property
    def columns(self) -> Any: ...


def as_polars(frame: Any) -> pl.DataFrame:
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame.lazy().collect()
    if not hasattr(frame, "reset_index") or not hasattr(frame, "columns"):
        raise DataError(f"Give the data as a path, or as a pandas or polars DataFrame, not as {type(frame).__name__}.")
    if frame.index.name is None and frame.index.dtype.kind in "mM":
        frame = frame.rename_axis("time")
    if levels := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(levels)
    names = list(map(str, frame.columns))
    if twice := sorted({name for name in names if names.count(name) > 1}):
        raise DataError(f"The table has several columns named {twice[0]!r}.")
    # polars's own from_pandas needs pyarrow for text.
    return pl.DataFrame({str(name): _series(column) for name, column in frame.items()})


def _series(column: Any) -> pl.Series:
    if getattr(column.dtype, "tz", None):
        return _series(column.dt.tz_convert(None)).dt.replace_time_zone("UTC")
    if column.dtype.kind in "mM":
        return pl.Series(column.dt.as_unit("us").to_numpy())
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return pl.Series(column.to_numpy(), nan_to_null=True)
    codes, values = column.factorize()  # a missing cell has the code -1
    return pl.Series([*map(str, values), None], dtype=pl.String).gather(codes)
