"""Columns that turn LightGBM's zero-as-missing and categorical splits into ordinary ones."""

import numpy as np

from aar.arrays import Array
from aar.io.record import Record

ZERO = np.float32(1e-35)  # LightGBM takes anything up to this size for zero


class Recoding(Record):
    """The columns that trees see after the vector's own: the vector again with NaN for zero, then one for each set."""

    set_features: Array  # int32 [sets]: the column is 0 if this feature's whole part is in the set, else 1
    set_starts: Array  # int32 [sets + 1]: where each set lies in `set_words`
    set_words: Array  # uint32: bit i of a set is category i

    def set_bits(self) -> Array:
        """`set_words` as one uint8 a bit."""
        return np.unpackbits(self.set_words.astype("<u4").view(np.uint8), bitorder="little")

    def extend(self, vectors: Array) -> Array:
        """Append the columns to float32 `vectors`."""
        gapped = np.where(np.abs(vectors) <= ZERO, np.float32(np.nan), vectors)
        categories = vectors[:, self.set_features]
        known = (categories > -1) & (categories < 32 * np.diff(self.set_starts))
        bits = 32 * self.set_starts[:-1] + np.where(known, categories, 0).astype(np.int64)
        inside = known & (self.set_bits()[bits] == 1)
        return np.concatenate([vectors, gapped, ~inside], axis=1, dtype=np.float32)
