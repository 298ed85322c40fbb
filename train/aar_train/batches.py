"""Arrays with an entry for each window. They may be larger than memory, so they are read in batches."""

import tempfile
from collections.abc import Callable, Iterator

import numpy as np

from aar.arrays import Array
from aar.errors import StoreError

_BATCH_VALUES = 1 << 21


def batches(table: Array, indices: Array) -> Iterator[Array]:
    """The entries `indices` of `table`, a few megabytes at a time."""
    size = max(1, _BATCH_VALUES // table[0].size)
    for first in range(0, len(indices), size):
        yield table[indices[first : first + size]]


def apply(function: Callable[[Array], Array], table: Array, indices: Array) -> Array:
    """`function` of the entries `indices` of `table`."""
    return np.concatenate([function(batch) for batch in batches(table, indices)])


def tabulate(function: Callable[[Array], Array], table: Array) -> Array:
    """`function` of every entry of `table`, as float32 in a temporary file that goes when the array does."""
    try:
        with tempfile.TemporaryFile() as file:
            for values in map(function, batches(table, np.arange(len(table)))):
                file.write(values.astype(np.float32).tobytes())  # on a full disk, writing to a map kills the process
            file.flush()
            return np.asarray(np.memmap(file, np.float32, "r", shape=(len(table), *values.shape[1:])))
    except OSError as error:
        raise StoreError(
            f"a table of features cannot be written to {tempfile.gettempdir()}: {error.strerror}. "
            "Make room, or set TMPDIR to another folder"
        ) from error


def moments(table: Array, indices: Array) -> tuple[Array, Array]:
    """Each channel's mean and standard deviation. A constant channel's deviation is 1."""
    origin = table[indices[0], 0].astype(np.float64)
    total, squares = np.zeros_like(origin), np.zeros_like(origin)
    for batch in batches(table, indices):
        shifted = batch.reshape(-1, len(origin)) - origin
        total += shifted.sum(axis=0)
        squares += np.square(shifted).sum(axis=0)
    count = len(indices) * table.shape[1]
    deviation = np.sqrt(np.maximum(squares / count - np.square(total / count), 0))
    return origin + total / count, np.where(deviation > 0, deviation, 1.0)
